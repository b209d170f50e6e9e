//! The SDK, through its public API.

mod from_run;
mod integers;
mod kit;
mod kit_cases;

use packhost_sdk::{Raw, serde_json};

fn raw(text: &str) -> Raw {
    serde_json::from_str(text).unwrap()
}
