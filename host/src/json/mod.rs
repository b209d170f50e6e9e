//! JSON as the text it came in. Nothing here re-encodes a value that is passed on.

mod fold;
mod scan;
#[cfg(test)]
mod tests;
mod value;

pub use value::Json;
