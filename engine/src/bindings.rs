//! The engine's side of its WIT.

wit_bindgen::generate!({ path: "wit", world: "engine", generate_all });

pub(crate) use exports::packhost::pack::nodes;
pub(crate) use packhost::engine::{source, tools};
pub(crate) use packhost::pack::{context, interrupts, mcp, state};
