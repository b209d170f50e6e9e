//! The SDK, through its public API.

mod integers;

use packhost_sdk::{Raw, serde_json};

fn raw(text: &str) -> Raw {
    serde_json::from_str(text).unwrap()
}
