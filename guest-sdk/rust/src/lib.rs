//! Write packhost packs in Rust.
//!
//! A node is an ordinary function. Its types give the schemas, and `?` works on any error.
//!
//! ```
//! use packhost_sdk::{Context, Result, data, json, node, pack};
//!
//! #[data]
//! struct Query {
//!     text: String,
//! }
//!
//! /// Searches the tracker.
//! #[node]
//! fn search(ctx: &Context, query: Query) -> Result<String> {
//!     let found = ctx.mcp.call_tool(("tracker", "search", json!({ "text": query.text })))?;
//!     Ok(found.text())
//! }
//!
//! pack! { name: "community.acme.search", nodes: [search] }
//! ```

#![deny(missing_docs)]

mod call;
mod context;
mod decode;
mod error;
mod host;
mod mcp;
mod outcome;
mod pack;
mod raw;
mod results;
mod schema;
mod state;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
pub mod v1;

pub use call::ToolCall;
pub use context::{Context, Level, NoSettings};
pub use error::{CallError, Effect, Error, Failure, Result, Retry};
pub use mcp::{Mcp, Tools};
pub use outcome::Outcome;
pub use packhost_sdk_macros::{data, node};
pub use raw::Raw;
pub use results::{
    Content, Health, HealthState, Resource, ResourceContents, Tool, ToolPage, ToolResult,
};
pub use serde_json::{Value, json};
pub use state::{State, StateEntry};
pub use {schemars, serde, serde_json};

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "pack",
        pub_export_macro: true,
        default_bindings_module: "::packhost_sdk::bindings",
    });
}

#[doc(hidden)]
pub use pack::{Node, Pack};
