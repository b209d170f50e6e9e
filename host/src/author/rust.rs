//! Builds a Rust pack with cargo.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::files::at;
use super::folder::PackFolder;
use super::tool::{BuildProgress, Tool};
use crate::error::{Result, error};

const INSTALL: &str =
    "install Rust with rustup: curl --proto '=https' -sSf https://sh.rustup.rs | sh";
/// Rust's default of 1 MiB triples the cost of a fresh instance.
const STACK_SIZE: u32 = 128 << 10;

/// What a Rust pack is compiled for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Target {
    /// The smallest packs
    #[default]
    #[value(name = "wasm32-unknown-unknown")]
    Unknown,
    /// `println!`, `SystemTime` and `getrandom` work
    #[value(name = "wasm32-wasip2")]
    Wasip2,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Options {
    stack_size: Option<u32>,
}

pub(super) async fn build(
    source: &PackFolder,
    target: Target,
    progress: &dyn BuildProgress,
) -> Result<Vec<u8>> {
    let triple = match target {
        Target::Unknown => "wasm32-unknown-unknown",
        Target::Wasip2 => "wasm32-wasip2",
    };
    let options = read_options(source)?;
    require_target(source, triple, progress).await?;

    let stack = format!(
        "-Clink-arg=-zstack-size={}",
        options.stack_size.unwrap_or(STACK_SIZE).div_ceil(16).saturating_mul(16)
    );
    let cargo = Tool::new("cargo", &source.folder, INSTALL)
        .args(["rustc", "--lib", "--crate-type=cdylib", "--release", "--target", triple])
        .args(["--message-format=json-render-diagnostics", "--", &stack]);
    let messages = cargo.run("Compiling the pack", progress).await?;
    let built = messages
        .lines()
        .rev()
        .find_map(wasm_file)
        .ok_or_else(|| error!(Build, "cargo made no .wasm file"))?;
    let bytes = std::fs::read(&built).map_err(at(Path::new(&built)))?;
    if wasmparser::Parser::is_component(&bytes) {
        return Ok(bytes);
    }
    let encoder = wit_component::ComponentEncoder::default().validate(true).module(&bytes);
    encoder.and_then(|mut encoder| encoder.encode()).map_err(|why| {
        error!(Build, "the module cannot be made a component: {why:#}; if a dependency needs JavaScript or an operating system, try --target wasm32-wasip2")
    })
}

fn read_options(source: &PackFolder) -> Result<Options> {
    let manifest: toml::Value = source.manifest()?;
    let keys = ["package", "metadata", "packhost"];
    let Some(table) = keys.into_iter().try_fold(&manifest, |table, key| table.get(key)) else {
        return Ok(Options::default());
    };
    let options = table.clone().try_into();
    options.map_err(|why| error!(Pack, "Cargo.toml, [package.metadata.packhost]: {why}"))
}

/// The `.wasm` file that one of cargo's JSON messages names.
fn wasm_file(message: &str) -> Option<String> {
    let message: Value = message.parse().ok()?;
    message["filenames"]
        .as_array()?
        .iter()
        .filter_map(Value::as_str)
        .find(|name| name.ends_with(".wasm"))
        .map(Into::into)
}

async fn require_target(
    source: &PackFolder,
    triple: &str,
    progress: &dyn BuildProgress,
) -> Result<()> {
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let ask = Tool::new(rustc, &source.folder, INSTALL).args([
        "--print=target-libdir",
        "--target",
        triple,
    ]);
    let libraries = ask.run("Looking for Rust", progress).await?;
    if Path::new(libraries.trim()).is_dir()
        || std::env::var_os("CARGO_UNSTABLE_BUILD_STD").is_some()
    {
        return Ok(());
    }
    Err(error!(Build, "Rust has no {triple} target; install it: rustup target add {triple}"))
}
