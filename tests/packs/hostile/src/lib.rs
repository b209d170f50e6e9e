//! Misbehaves in each way that the sandbox must contain.

use std::hint::black_box;
use std::time::Duration;

use packhost_sdk::{Context, Error, Result, data, json, node, pack};

pack! { name: "private.test.hostile", servers: ["allowed"], nodes: [misbehave] }

#[data]
#[serde(rename_all = "snake_case")]
enum Way {
    Behave,
    Spin,
    Hoard,
    Recurse,
    Panic,
    FloodLog,
    FloodLogForever,
    Random4Gib,
    SleepForever,
    CallForever,
    HugeBatch,
    HugeOutput,
    HugeArguments,
    Escapes,
    UnlistedServer,
}

#[node]
fn misbehave(ctx: &Context, way: Way) -> Result<String> {
    let mebibyte = "x".repeat(1 << 20);
    match way {
        Way::Behave => {}
        Way::Spin => loop {
            black_box(());
        },
        Way::Hoard => loop {
            black_box(mebibyte.clone().leak());
        },
        Way::Recurse => drop(black_box(recurse(0).to_string())),
        Way::Panic => panic!("the answer was {}", black_box(41)),
        Way::FloodLog => (0..200).for_each(|_| ctx.info(&mebibyte)),
        Way::FloodLogForever => loop {
            ctx.info("");
        },
        Way::Random4Gib => drop(ctx.random_bytes(u32::MAX)),
        // Each is too short to be parked.
        Way::SleepForever => loop {
            ctx.sleep(Duration::from_secs(5));
        },
        Way::CallForever => loop {
            drop(ctx.mcp.server_health("nowhere"));
        },
        Way::HugeBatch => drop(ctx.mcp.call_tools((0..20_000).map(|_| ("nowhere", "t", ())))),
        Way::HugeOutput => return Ok(mebibyte.repeat(2)),
        Way::HugeArguments => {
            drop(ctx.mcp.call_tool(("allowed", "t", json!({ "x": mebibyte })))?)
        }
        Way::Escapes => {
            ctx.info("log \x1b[2J\u{9b}31m\r\x07");
            return Err(Error::new("code\x1b[1m", "message \x1b]0;title\x07"));
        }
        Way::UnlistedServer => drop(ctx.mcp.list_tools("s", None)?),
    }
    Ok("done".into())
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}
