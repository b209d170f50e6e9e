//! JavaScript and TypeScript source as a pack: the engine, with the source in a custom section.
//!
//! The host never parses the source. That is the engine's work, inside a sandbox.

mod component;
mod engine;
mod identifier;
mod script;

pub(crate) use component::{Component, StoredForm};
pub(crate) use engine::Engine;
pub(crate) use identifier::identifier_of;
pub use script::Script;
pub(crate) use script::{About, SCRIPT_INVALID, SCRIPT_THREW, SUBMITTED_NODE, SUBMITTED_PACK};
