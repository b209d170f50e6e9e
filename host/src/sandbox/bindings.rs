//! The host's side of `wit/`: converts types, and passes each call on.

use std::sync::Arc;

use generated::packhost::pack::{context, interrupts, mcp, state};
use serde::de::DeserializeOwned;
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Result, StoreContextMut};

use super::state::InstanceState;
use crate::calls;
use crate::calls::{
    Answer, Awaited, InterruptOutcome, InterruptRequest, Request, StateEntry, StatePage,
    StateRequest,
};
use crate::json::Json;

mod generated {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "pack",
        imports: {
            "packhost:pack/context.sleep-ms": async | trappable,
            "packhost:pack/interrupts": async | trappable,
            "packhost:pack/state": async | trappable,
            default: trappable,
        },
        exports: { default: async },
    });
}

/// A pack that is linked, and ready to be instantiated.
pub(super) type PackPre<T> = generated::PackPre<T>;

#[cfg(feature = "cli")]
pub(super) use generated::Pack;
pub(super) use generated::exports::packhost::pack::nodes::NodeError;

/// The generated traits take a `String`, which would be one more copy of every result.
type WitAnswer<T = Arc<String>> = std::result::Result<T, mcp::CallError>;

pub(super) fn add_to_linker(linker: &mut Linker<InstanceState>) -> Result<()> {
    context::add_to_linker::<_, HasSelf<InstanceState>>(linker, |state| state)?;
    interrupts::add_to_linker::<_, HasSelf<InstanceState>>(linker, |state| state)?;
    state::add_to_linker::<_, HasSelf<InstanceState>>(linker, |state| state)?;
    let mut mcp = linker.instance("packhost:pack/mcp@0.1.0")?;
    mcp.func_wrap_async("call-tool", |store, (call,): (mcp::ToolCall,)| {
        Box::new(ask(store, call.into()))
    })?;
    mcp.func_wrap_async("list-tools", |store, (server_id, cursor)| {
        Box::new(ask(store, Request::ListTools { server_id, cursor }))
    })?;
    mcp.func_wrap_async("read-resource", |store, (server_id, uri)| {
        Box::new(ask(store, Request::ReadResource { server_id, uri }))
    })?;
    mcp.func_wrap_async("server-health", |store, (server_id,)| Box::new(probe(store, server_id)))?;
    linker
        .instance("packhost:pack/batch@0.1.0")?
        .func_wrap_async("call-tools", |store, (calls,)| Box::new(ask_all(store, calls)))?;
    linker
        .instance("packhost:engine/tools@0.1.0")?
        .func_wrap_async("call-tools", |store, (calls,)| Box::new(ask_all_by_name(store, calls)))
}

fn to_wit(answer: Answer) -> WitAnswer {
    answer.map(Json::into_shared).map_err(Into::into)
}

async fn ask(
    mut store: StoreContextMut<'_, InstanceState>,
    request: Request,
) -> Result<(WitAnswer,)> {
    Ok((to_wit(store.data_mut().ask(request).await?),))
}

async fn ask_all(
    mut store: StoreContextMut<'_, InstanceState>,
    calls: Vec<mcp::ToolCall>,
) -> Result<(Vec<WitAnswer>,)> {
    let requests = calls.into_iter().map(Into::into).collect();
    let answers = store.data_mut().step(requests, Vec::new()).await?;
    Ok((answers.into_iter().map(to_wit).collect(),))
}

async fn ask_all_by_name(
    mut store: StoreContextMut<'_, InstanceState>,
    calls: Vec<(mcp::ToolCall, bool)>,
) -> Result<(Vec<WitAnswer>,)> {
    let by_name = (0..calls.len()).filter(|slot| calls[*slot].1).collect();
    let requests = calls.into_iter().map(|(call, _)| call.into()).collect();
    let answers = store.data_mut().step(requests, by_name).await?;
    Ok((answers.into_iter().map(to_wit).collect(),))
}

async fn probe(
    mut store: StoreContextMut<'_, InstanceState>,
    server_id: String,
) -> Result<(WitAnswer<mcp::Health>,)> {
    let answer = match store.data_mut().ask(Request::ServerHealth { server_id }).await? {
        Ok(json) => {
            let health = calls::Health::read(&json);
            Ok(health.ok_or_else(|| wasmtime::format_err!("unreadable health"))?.into())
        }
        Err(error) => Err(error.into()),
    };
    Ok((answer,))
}

impl context::Host for InstanceState {
    fn run_id(&mut self) -> Result<String> {
        Ok(self.setup.run_id.clone())
    }

    fn settings(&mut self) -> Result<String> {
        Ok(self.setup.settings.clone())
    }

    fn now_ms(&mut self) -> Result<u64> {
        Ok(self.setup.services.now_ms())
    }

    async fn sleep_ms(&mut self, ms: u64) -> Result<()> {
        self.sleep(ms).await
    }

    fn random_bytes(&mut self, count: u32) -> Result<Vec<u8>> {
        self.random(count.into())
    }

    fn log(&mut self, level: context::Level, message: String) -> Result<()> {
        let level = match level {
            context::Level::Debug => calls::Level::Debug,
            context::Level::Info => calls::Level::Info,
            context::Level::Warn => calls::Level::Warn,
            context::Level::Error => calls::Level::Error,
        };
        self.log.line(level, &message);
        Ok(())
    }
}

impl interrupts::Host for InstanceState {
    async fn approve(
        &mut self,
        message: String,
        details: Option<String>,
        timeout_ms: Option<u64>,
    ) -> Result<WitAnswer<interrupts::Outcome>> {
        interrupt(self, Awaited::Approval { message, details }, timeout_ms).await
    }

    async fn ask(
        &mut self,
        message: String,
        schema: String,
        timeout_ms: Option<u64>,
    ) -> Result<WitAnswer<interrupts::Outcome>> {
        interrupt(self, Awaited::Answer { message, schema }, timeout_ms).await
    }

    async fn wait_for(
        &mut self,
        name: String,
        timeout_ms: Option<u64>,
    ) -> Result<WitAnswer<interrupts::Outcome>> {
        interrupt(self, Awaited::Signal { name }, timeout_ms).await
    }
}

async fn interrupt(
    instance: &mut InstanceState,
    awaited: Awaited,
    timeout_ms: Option<u64>,
) -> Result<WitAnswer<interrupts::Outcome>> {
    let request = Request::Interrupt(InterruptRequest { awaited, timeout_ms });
    Ok(ask_for(instance, request).await?.map(|outcome| match outcome {
        InterruptOutcome::Accepted(content) => interrupts::Outcome::Accepted(content.to_string()),
        InterruptOutcome::Declined => interrupts::Outcome::Declined,
        InterruptOutcome::Expired => interrupts::Outcome::Expired,
    }))
}

impl state::Host for InstanceState {
    async fn get(&mut self, key: String) -> Result<WitAnswer<Option<state::Entry>>> {
        let found = ask_for::<Option<StateEntry>>(self, Request::State(StateRequest::Get { key }));
        Ok(found.await?.map(|entry| entry.map(Into::into)))
    }

    async fn list_entries(
        &mut self,
        prefix: String,
        after: Option<String>,
    ) -> Result<WitAnswer<state::Page>> {
        let page = ask_for(self, Request::State(StateRequest::List { prefix, after })).await?;
        Ok(page.map(|StatePage { entries, has_more }| state::Page {
            entries: entries.into_iter().map(Into::into).collect(),
            has_more,
        }))
    }

    async fn compare_and_set(
        &mut self,
        key: String,
        version: u64,
        value: Option<String>,
    ) -> Result<WitAnswer<Option<u64>>> {
        ask_for(self, Request::State(StateRequest::CompareAndSet { key, version, value })).await
    }
}

/// For a request whose answer is the host's own JSON.
async fn ask_for<T: DeserializeOwned>(
    instance: &mut InstanceState,
    request: Request,
) -> Result<WitAnswer<T>> {
    Ok(match instance.ask(request).await? {
        Ok(answer) => Ok(answer.parse()?),
        Err(refusal) => Err(refusal.into()),
    })
}

impl From<StateEntry> for state::Entry {
    fn from(StateEntry { key, value, version }: StateEntry) -> Self {
        Self { key, value: value.to_string(), version }
    }
}

impl From<mcp::ToolCall> for Request {
    fn from(mcp::ToolCall { server_id, name, arguments, idempotency_key }: mcp::ToolCall) -> Self {
        Self::CallTool(calls::ToolCall { server_id, name, arguments, idempotency_key })
    }
}

impl From<calls::CallError> for mcp::CallError {
    fn from(error: calls::CallError) -> Self {
        match error {
            calls::CallError::NotFound(server_id) => Self::NotFound(server_id),
            calls::CallError::Mcp(error) => Self::Mcp(error.to_string()),
            calls::CallError::Transport(failure) => Self::Transport(failure.into()),
            calls::CallError::Refused(failure) => Self::Refused(failure.into()),
        }
    }
}

impl From<calls::Failure> for mcp::Failure {
    fn from(failure: calls::Failure) -> Self {
        Self {
            code: failure.code,
            message: failure.message,
            effect: match failure.effect {
                calls::Effect::None => mcp::Effect::None,
                calls::Effect::NotApplied => mcp::Effect::NotApplied,
                calls::Effect::Applied => mcp::Effect::Applied,
                calls::Effect::Unknown => mcp::Effect::Unknown,
            },
            retry: match failure.retry {
                calls::Retry::Safe => mcp::Retry::Safe,
                calls::Retry::Never => mcp::Retry::Never,
                calls::Retry::ReconcileFirst => mcp::Retry::ReconcileFirst,
            },
            details: Some(failure.details.to_string()),
        }
    }
}

impl From<calls::Health> for mcp::Health {
    fn from(health: calls::Health) -> Self {
        let state = match health.state {
            calls::HealthState::Reachable => mcp::HealthState::Reachable,
            calls::HealthState::Unreachable => mcp::HealthState::Unreachable,
            calls::HealthState::Incompatible => mcp::HealthState::Incompatible,
        };
        Self { state, discover: health.discover.map(|discover| discover.to_string()) }
    }
}
