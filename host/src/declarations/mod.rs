//! Types for a tenant's tools, from their JSON Schemas. A server's text is untrusted, and stays
//! inside comments and strings.

mod language;
mod names;
mod outline;
mod pairs;
mod python;
mod reader;
mod shape;
mod signature;
#[cfg(test)]
mod tests;
mod typescript;

pub use language::TypeLanguage;
pub(crate) use outline::{Member, Outline};
pub(crate) use pairs::read_pairs;
pub(crate) use signature::{ServerTool, server_tools};
pub(crate) use typescript::describe;
