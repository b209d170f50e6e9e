//! What the operator decided about tools: tiers, pins and the catalog.

mod binding;
mod catalog;
mod compact;
mod descriptor;
mod listing_cache;
mod lock_file;
mod names;
mod node;
mod pin;
mod pins;
mod probe;
mod suggest;
mod upstream;

pub(crate) use binding::{Binding, BindingProblem};
pub(crate) use catalog::{Catalog, catalog, granted_tools, mcp_tool_id, node_catalog};
pub(crate) use compact::project;
pub use descriptor::{Annotations, CompactToolDescriptor, ToolDescriptor, ToolSource};
pub(crate) use listing_cache::Patience;
pub(crate) use lock_file::{LockFile, LockedPack};
pub(crate) use names::{KnownNames, listing_with};
pub(crate) use node::NodeTool;
pub(crate) use pin::{PinnedTool, check_result};
pub use pins::PinReport;
pub(crate) use pins::{Pins, pin_server};
pub(crate) use probe::ServerProblem;
pub use suggest::TierSuggestion;
pub(crate) use suggest::suggest_tiers;
pub(crate) use upstream::{LoginSources, Upstream, Upstreams};
