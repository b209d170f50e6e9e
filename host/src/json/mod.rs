//! JSON as the text it came in. Nothing here re-encodes a value that is passed on.

mod difference;
mod fold;
mod repair;
mod scan;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use difference::difference;
pub(crate) use fold::{Node, lossy};
pub(crate) use repair::repair;
pub use value::Json;
pub(crate) use value::Picked;
