//! QuickJS as a pack, which runs the script that the host holds for it.
//!
//! This crate compiles source and passes calls on. All that a script sees is in `js/`.

mod bindings;
mod clock;
mod collation;
mod compile;
mod fence;
mod modules;
mod natives;
mod place;
mod positions;
mod problem;
mod snippet;

use std::cell::OnceCell;

use rquickjs::{CatchResultExt, Context, Ctx, Function, Module, Object, Persistent, Runtime};

use self::bindings::context::{Level, log};
use self::bindings::nodes::{Guest, NodeError};
use self::modules::{Files, SDK};

/// `js/`, the SDK and the web APIs, bundled.
const PRELUDE: &str = include_str!(env!("PRELUDE"));
/// Calls spend this before they spend the host's own stack, so their overflow is an exception.
const STACK_SIZE: usize = 224 << 10;
/// A collection touches every page of the snapshot, so a short script should need none.
const BYTES_BEFORE_COLLECTING: usize = 8 << 20;

/// What the snapshot holds.
struct Engine {
    context: Context,
    /// What the prelude hands over: `describe` and `invoke`.
    entries: Persistent<Object<'static>>,
}

thread_local! {
    static ENGINE: OnceCell<Engine> = const { OnceCell::new() };
}

/// Wizer calls this while the engine is built, and keeps the memory that it leaves.
// SAFETY: no other symbol has this name.
#[unsafe(export_name = "wizer.initialize")]
extern "C" fn initialize() {
    // A panic's message becomes the run's error.
    std::panic::set_hook(Box::new(|panic| log(Level::Error, &format!("the engine {panic}"))));
    let runtime = Runtime::new().expect("a runtime");
    runtime.set_max_stack_size(STACK_SIZE);
    runtime.set_loader(Files, Files);
    let context = Context::full(&runtime).expect("a context");
    let entries = context.with(|js| {
        let entries = load_prelude(&js).catch(&js).expect("the prelude loads");
        Persistent::save(&js, entries)
    });

    let tracked = entries.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |js, promise, why, handled| {
        // This fails only if the stack is full, and the overflow is then reported instead.
        let _ = tracked
            .clone()
            .restore(&js)
            .and_then(|entries| entries.get::<_, Function>("trackRejection"))
            .and_then(|track| track.call::<_, ()>((promise, why, handled)))
            .catch(&js);
    })));

    runtime.run_gc();
    let used = runtime.memory_usage().malloc_size as usize;
    runtime.set_gc_threshold(used + BYTES_BEFORE_COLLECTING);
    ENGINE.with(|engine| drop(engine.set(Engine { context, entries })));
    clock::follow_the_run();
}

/// The prelude finds the natives in a global, and adds its entry points to them.
fn load_prelude<'js>(js: &Ctx<'js>) -> rquickjs::Result<Object<'js>> {
    let natives = natives::object(js)?;
    js.globals().set("natives", natives.clone())?;
    Module::evaluate(js.clone(), SDK, PRELUDE)?.finish::<()>()?;
    js.globals().remove("natives")?;
    natives.get("entries")
}

/// Calls an entry point, which gives `{output}` or `{code, message, details}`.
fn enter(entry: &str, node: String, input: String) -> Result<String, NodeError> {
    let call = |js: &Ctx<'_>, engine: &Engine| -> rquickjs::Result<Result<String, NodeError>> {
        let entry: Function = engine.entries.clone().restore(js)?.get(entry)?;
        let ended: Object = entry.call((node, input))?;
        Ok(match ended.get::<_, Option<String>>("output")? {
            Some(output) => Ok(output),
            None => Err(NodeError {
                code: ended.get("code")?,
                message: ended.get("message")?,
                details: ended.get("details")?,
            }),
        })
    };
    ENGINE.with(|engine| {
        let engine = engine.get().expect("the engine was snapshotted");
        engine.context.with(|js| {
            call(&js, engine).catch(&js).unwrap_or_else(|why| {
                Err(NodeError {
                    code: "node_failed".into(),
                    message: why.to_string(),
                    details: None,
                })
            })
        })
    })
}

struct Nodes;

impl Guest for Nodes {
    fn describe() -> String {
        enter("describe", String::new(), String::new()).unwrap_or_else(|why| {
            log(Level::Error, &why.message);
            std::process::abort()
        })
    }

    fn invoke(node: String, input: String) -> Result<String, NodeError> {
        enter("invoke", node, input)
    }
}

bindings::export!(Nodes with_types_in bindings);
