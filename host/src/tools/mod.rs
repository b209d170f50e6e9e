//! What the operator decided about tools: tiers, pins and the catalog.

mod binding;
mod catalog;
mod compact;
mod descriptor;
mod lock;
mod pin;
mod upstream;

pub(crate) use binding::BindingProblem;
pub(crate) use catalog::{NodeTool, catalog, mcp_tool_id, node_tool};
pub use compact::CompactToolDescriptor;
pub use descriptor::{Annotations, ToolDescriptor, ToolSource};
pub use lock::PinReport;
pub(crate) use lock::{Lock, pin_server};
pub(crate) use pin::{PinnedTool, check_result};
pub(crate) use upstream::{Upstream, Upstreams};
