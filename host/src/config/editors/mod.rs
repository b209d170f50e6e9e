//! The files in which editors and agents keep their MCP servers.
//!
//! Each spells the same few things in its own way. One reader takes every spelling, and asks
//! [`editor::Editor`] only where the same spelling means different things.

mod editor;
mod entry;
mod env_file;
mod excluded_servers;
mod excluded_tools;
mod file;
mod imported;
mod oauth;
mod places;
mod spellings;
mod syntax;
mod values;
mod variables;
mod yaml;

pub(super) use imported::Imported;
pub use imported::SkippedServer;
