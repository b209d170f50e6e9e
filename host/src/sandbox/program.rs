//! Runs one export in a fresh instance, and turns whatever ends it into an outcome.

use std::sync::Arc;

use humantime::format_duration;
use tokio::sync::Semaphore;
use wasmtime::component::ResourceTableError;
use wasmtime::{Store, Trap};

use super::bindings::{NodeError, PackPre};
use super::services::Setup;
use super::slice::Slice;
use super::state::InstanceState;
use super::ticker::Ticker;
use crate::calls::{Halt, RunError};
use crate::error::error;
use crate::json::Json;
use crate::scripts::Script;
use crate::text::shorten;

const MAX_CODE_SIZE: usize = 128;
const MAX_MESSAGE_SIZE: usize = 16 << 10;

/// What the pack itself returned, not yet checked.
type Returned = Result<String, NodeError>;

/// A component that is compiled and linked, ready for a fresh instance at each run.
#[derive(Clone)]
pub(crate) struct Program {
    pub(super) pre: PackPre<InstanceState>,
    pub(super) ticker: Ticker,
    pub(super) room: Arc<Semaphore>,
    /// How many places in the pool one instance takes.
    pub places: u32,
    pub imports: Arc<[String]>,
    pub has_effects: bool,
    /// What it runs, if it is an engine.
    pub script: Option<Arc<Script>>,
}

impl Program {
    /// The text that `describe` returns.
    pub(crate) async fn describe(&self, setup: Setup) -> Result<Json, Halt> {
        self.run(setup, None).await
    }

    /// A node's output. Its own error is a [`Halt::Failed`], like any fault.
    pub(crate) async fn invoke(
        &self,
        setup: Setup,
        node: &str,
        input: &Json,
    ) -> Result<Json, Halt> {
        self.run(setup, Some((node, input.as_str()))).await
    }

    async fn run(&self, setup: Setup, invocation: Option<(&str, &str)>) -> Result<Json, Halt> {
        let limits = setup.limits;
        let meter = setup.cpu_meter.clone();
        let wall_time = setup.wall_time.clone();
        let timeout = |key, spent| RunError::over_limit("sandbox_timeout", key, spent);
        let too_long = || {
            timeout("wall_time", format!("ran for more than {}", format_duration(limits.wall_time)))
        };
        let room = wall_time.excluding(self.room.acquire_many(self.places)).await;
        let _room = room.map_err(|why| error!(Internal, "{why}"))?;

        let mut store =
            Store::new(self.pre.engine(), InstanceState::new(setup, self.script.clone()));
        store.limiter(|state| &mut state.limiter);
        // What one call copies out of the pack. Only aliased pointers could make that more than its memory.
        store.set_hostcall_fuel(limits.memory);
        store.set_max_component_handles(limits.handles);
        store.set_epoch_deadline(1);
        let slice = Slice::new(&store.data().setup.cpu);
        let ticked = slice.clone();
        store.epoch_deadline_callback(move |store| Ok(ticked.at_tick(&store.data().setup.cpu)));

        let call = Box::pin(self.call(&mut store, invocation));
        let call = slice.within_cpu_time(limits.cpu_time, &meter, &self.ticker, call);
        let ended = wall_time.bound(call).await;
        let last_words = store.data().log.finish();
        drop(store);
        let too_much = || {
            timeout(
                "cpu_time",
                format!("used more than {} of CPU time", format_duration(limits.cpu_time)),
            )
        };
        let returned = ended
            .ok_or_else(too_long)?
            .ok_or_else(too_much)?
            .map_err(|trap| fault(trap, &last_words))?;
        Ok(accept(returned, limits.output_size)?)
    }

    async fn call(
        &self,
        store: &mut Store<InstanceState>,
        invocation: Option<(&str, &str)>,
    ) -> wasmtime::Result<Returned> {
        let pack = self.pre.instantiate_async(&mut *store).await?;
        let nodes = pack.packhost_pack_nodes();
        Ok(match invocation {
            None => Ok(nodes.call_describe(store).await?),
            Some((node, input)) => nodes.call_invoke(store, node, input).await?,
        })
    }
}

fn fault(error: wasmtime::Error, last_words: &str) -> Halt {
    if let Some(halt) = error.downcast_ref::<Halt>() {
        return halt.clone();
    }
    if let Some(ResourceTableError::Full) = error.downcast_ref() {
        return RunError::over_limit(
            "sandbox_memory_exceeded",
            "handles",
            "holds too many handles",
        )
        .into();
    }
    let message = match (error.downcast_ref::<Trap>(), last_words) {
        (Some(Trap::StackOverflow), _) => "the pack overflowed its stack".into(),
        // A Rust pack's own stack lies at the start of its memory, and grows down and out of it.
        (Some(Trap::MemoryOutOfBounds), "") => {
            "the pack reached outside its memory; it may have overflowed its stack".into()
        }
        (_, "") => format!("the pack stopped: {}", error.root_cause()),
        // StarlingMonkey's words for an event loop that ran dry.
        (_, words) if words.contains("event loop error, but no exception is pending") => {
            "the node awaits a promise that nothing will ever settle".into()
        }
        (Some(Trap::UnreachableCodeReached), words) => words.to_owned(),
        (_, words) => format!("the pack stopped: {}; it last said: {words}", error.root_cause()),
    };
    RunError::new("sandbox_invocation_error", message).into()
}

/// Checks what the pack returned, which may be anything.
fn accept(returned: Returned, max_size: usize) -> Result<Json, RunError> {
    let json = |text: String, what: &str| {
        if text.len() > max_size {
            return Err(RunError::over_limit(
                "sandbox_invocation_error",
                "output_size",
                format!("returned {} bytes", text.len()),
            ));
        }
        Json::new(text).map_err(|why| {
            RunError::new("sandbox_invocation_error", format!("the pack's {what} is {why}"))
        })
    };
    match returned {
        Ok(output) => json(output, "output"),
        Err(NodeError { code, message, details }) => Err(RunError {
            code: if code.is_empty() {
                "node_failed".into()
            } else {
                shorten(&code, MAX_CODE_SIZE).into()
            },
            message: shorten(&message, MAX_MESSAGE_SIZE).into(),
            details: details.map(|details| json(details, "error's `details`")).transpose()?,
        }),
    }
}
