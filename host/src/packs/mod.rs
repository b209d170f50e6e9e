//! Which packs exist, by digest, and what each says about itself.

mod directory;
mod engines;
mod loader;
mod manifest;
mod pack;
mod puller;
mod stored;

pub(crate) use directory::{PackDirectory, Upload, broken_workflows, check_workflows};
pub(crate) use loader::Loader;
pub use manifest::Node;
pub use pack::Pack;
pub(crate) use puller::Puller;
pub use puller::{PullPolicy, Pulled};
pub(crate) use stored::{LoadError, StoredComponents};
