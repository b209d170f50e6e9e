//! JSON Schema validation that is safe for schemas and values from strangers.

mod budget;
mod compiled;
#[cfg(test)]
mod tests;
mod violation;
mod walk;

pub(crate) use compiled::Schema;
pub(crate) use violation::Violation;
pub(crate) use walk::for_each_child;
