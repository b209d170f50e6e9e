//! The work of the benchmarks.

use packhost_sdk::{Context, Result, data, json, node, pack};

pack! { name: "private.test.bench", nodes: [calls, fan_out, spin] }

#[data]
struct Work {
    tool: String,
    count: usize,
    /// Of the result's text.
    size: usize,
    delay_ms: u64,
}

impl Work {
    fn call(&self) -> (&str, &str, packhost_sdk::Value) {
        ("s", &self.tool, json!({ "size": self.size, "delay_ms": self.delay_ms }))
    }
}

/// Makes the calls in turn, and says so once it has the last result.
#[node]
fn calls(ctx: &Context, work: Work) -> Result<usize> {
    let mut bytes = 0;
    for _ in 0..work.count {
        bytes += ctx.mcp.call_tool(work.call())?.raw().as_str().len();
    }
    if work.size >= 1 << 20 {
        ctx.info("received");
    }
    Ok(bytes)
}

#[node]
fn fan_out(ctx: &Context, work: Work) -> Result<usize> {
    let answers = ctx.mcp.call_tools((0..work.count).map(|_| work.call()));
    answers.into_iter().map(|answer| Ok(answer?.raw().as_str().len())).sum()
}

#[node]
fn spin(_: &Context, _: Work) -> Result<()> {
    loop {
        std::hint::black_box(());
    }
}
