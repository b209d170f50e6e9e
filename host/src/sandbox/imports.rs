//! Says why a file is not a pack, in terms that its author can act on.

use std::fmt::Write;

use wasmtime::Engine;
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

use super::split::MEMORY_IMPORT;
use crate::error::{Error, Result, error};
use crate::text::shorten;

const PACK_VERSION: &str = "0.1.0";
const NODES: &str = "packhost:pack/nodes";
const MCP_INTERFACES: [&str; 3] =
    ["packhost:pack/mcp", "packhost:pack/batch", "packhost:engine/tools"];
const STATE: &str = "packhost:pack/state";
const OTHER_INTERFACES: [&str; 4] =
    ["packhost:pack/context", "packhost:pack/interrupts", STATE, "packhost:engine/source"];
const WASI_PACKAGES: [&str; 6] =
    ["wasi:cli/", "wasi:clocks/", "wasi:filesystem/", "wasi:io/", "wasi:random/", "wasi:sockets/"];
const MAX_LISTED: usize = 50;

pub(super) fn check_header(bytes: &[u8]) -> Result<()> {
    let problem = match bytes {
        _ if wasmparser::Parser::is_component(bytes) => return Ok(()),
        _ if wasmparser::Parser::is_core_wasm(bytes) => {
            "it is a core WebAssembly module, not a component; build it for wasm32-wasip2, or convert it with \
             `wasm-tools component new`"
        }
        [] => "it is empty; build the pack again",
        [0x7f, b'E', b'L', b'F', ..] => {
            "it is native code, not a WebAssembly component; build the pack for WebAssembly"
        }
        _ if str::from_utf8(bytes).is_ok() => {
            "it is a text file, not a WebAssembly component; give the .wasm file that the pack builds, or a script whose name ends in .js or .ts"
        }
        _ => "it is not a WebAssembly component; give the .wasm file that the pack builds",
    };
    Err(error!(Pack, "{problem}"))
}

/// What a component imports and exports.
pub(super) struct Surface {
    /// Each with whether it has anything to call, rather than only types.
    imports: Vec<(String, bool)>,
    exports: Vec<String>,
}

impl Surface {
    pub(super) fn of(component: &Component, engine: &Engine) -> Self {
        let is_callable = |item: &ComponentItem| match item {
            ComponentItem::ComponentInstance(instance) => instance
                .exports(engine)
                .any(|(_, export)| !matches!(export.ty, ComponentItem::Type(_))),
            other => !matches!(other, ComponentItem::Type(_)),
        };
        let surface = component.component_type();
        // An import may go by any name and say what it `implements`.
        let imports = surface.imports(engine).filter(|(name, _)| *name != MEMORY_IMPORT);
        let imports = imports.map(|(name, import)| {
            (import.implements.unwrap_or(name).to_owned(), is_callable(&import.ty))
        });
        Self {
            imports: imports.collect(),
            exports: surface.exports(engine).map(|(name, _)| name.to_owned()).collect(),
        }
    }

    /// Whether it can call a server or change its state.
    pub(super) fn has_effects(&self) -> bool {
        let has_effects = |interface| MCP_INTERFACES.contains(&interface) || interface == STATE;
        self.imports.iter().any(|(name, is_callable)| *is_callable && has_effects(split(name).0))
    }

    pub(super) fn into_imports(self) -> Vec<String> {
        self.imports.into_iter().map(|(name, _)| name).collect()
    }

    /// wasmtime stops at the first mismatch; this lists them all.
    pub(super) fn explain(&self, link_error: &wasmtime::Error) -> Error {
        let mut problems = String::new();
        let called = self.imports.iter().filter(|(_, is_callable)| *is_callable);
        let unmet = called.filter_map(|(name, _)| Some((name, why_unmet(name)?)));
        for (name, why) in unmet.take(MAX_LISTED) {
            let _ = write!(problems, "\n  it imports {}: {why}", shorten(name, 200));
        }
        if !self.exports.iter().any(|name| is_nodes_export(name)) {
            let exports =
                if self.exports.is_empty() { "nothing".into() } else { self.exports.join(", ") };
            let _ = write!(
                problems,
                "\n  it exports {}, and not {NODES}@{PACK_VERSION}",
                shorten(&exports, 500)
            );
        }
        if problems.is_empty() {
            problems = format!("\n  {link_error:#}");
        }
        error!(
            Pack,
            "it is not a component of the world packhost:pack/pack@{PACK_VERSION}; build it against this release's WIT or SDK{problems}"
        )
    }
}

fn split(name: &str) -> (&str, &str) {
    name.split_once('@').unwrap_or((name, ""))
}

/// `None` if the host offers the import in a version that fits.
fn why_unmet(import: &str) -> Option<String> {
    let (interface, version) = split(import);
    match offered(interface) {
        Some(offer) if has_minor_version_of(version, offer) && !version.contains('-') => None,
        Some(offer) => Some(format!("the host offers {offer}")),
        None => Some("the host offers no version of it".into()),
    }
}

fn is_nodes_export(export: &str) -> bool {
    let (interface, version) = split(export);
    interface == NODES && has_minor_version_of(version, PACK_VERSION)
}

/// Whether they differ only after the last dot of `ours`, as `0.1.3` does from `0.1.0`.
fn has_minor_version_of(version: &str, ours: &str) -> bool {
    version.starts_with(ours.trim_end_matches(|c| c != '.'))
}

fn offered(interface: &str) -> Option<&'static str> {
    if MCP_INTERFACES.contains(&interface) || OTHER_INTERFACES.contains(&interface) {
        Some(PACK_VERSION)
    } else {
        WASI_PACKAGES.iter().any(|package| interface.starts_with(package)).then_some("0.2.x")
    }
}
