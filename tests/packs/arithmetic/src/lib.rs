//! A pack that cannot reach MCP.

use packhost_sdk::{Context, Result, data, node, pack};

pack! { name: "private.test.arithmetic", nodes: [add, parse_number] }

#[data]
struct Terms {
    terms: Vec<i32>,
}

/// Adds numbers.
#[node]
fn add(_: &Context, input: Terms) -> Result<i64> {
    Ok(input.terms.into_iter().map(i64::from).sum())
}

#[node(name = "parse")]
fn parse_number(_: &Context, text: String) -> Result<i64, std::num::ParseIntError> {
    text.parse()
}
