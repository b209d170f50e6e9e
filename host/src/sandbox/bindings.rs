//! The host's side of `wit/`: converts types, and passes each call on.

use std::sync::Arc;

use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Result, StoreContextMut};

use super::State;
use crate::base::call::{self, Answer, Request};
use crate::base::json::Json;
pub(super) use generated::PackPre;
use generated::packhost::pack::{context, mcp};

mod generated {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "pack",
        imports: {
            "packhost:pack/context.sleep-ms": async | trappable,
            default: trappable,
        },
        exports: { default: async },
    });
}

/// The generated traits take a `String`, which would be one more copy of every result.
type Reply<T = Arc<String>> = std::result::Result<T, mcp::CallError>;

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    context::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    let mut calls = linker.instance("packhost:pack/mcp@0.1.0")?;
    calls.func_wrap_async("call-tool", |store, (call,): (mcp::ToolCall,)| {
        Box::new(ask(store, call.into()))
    })?;
    calls.func_wrap_async("list-tools", |store, (server_id, cursor)| {
        Box::new(ask(store, Request::ListTools { server_id, cursor }))
    })?;
    calls.func_wrap_async("read-resource", |store, (server_id, uri)| {
        Box::new(ask(store, Request::ReadResource { server_id, uri }))
    })?;
    calls.func_wrap_async("server-health", |store, (server_id,)| {
        Box::new(probe(store, server_id))
    })?;
    linker
        .instance("packhost:pack/batch@0.1.0")?
        .func_wrap_async("call-tools", |store, (calls,)| Box::new(ask_all(store, calls)))
}

fn reply(answer: Answer) -> Reply {
    answer.map(Json::into_shared).map_err(Into::into)
}

async fn ask(mut store: StoreContextMut<'_, State>, request: Request) -> Result<(Reply,)> {
    Ok((reply(store.data_mut().ask(request).await?),))
}

async fn ask_all(
    mut store: StoreContextMut<'_, State>,
    calls: Vec<mcp::ToolCall>,
) -> Result<(Vec<Reply>,)> {
    let answers = store.data_mut().step(calls.into_iter().map(Into::into).collect()).await?;
    Ok((answers.into_iter().map(reply).collect(),))
}

async fn probe(
    mut store: StoreContextMut<'_, State>,
    server_id: String,
) -> Result<(Reply<mcp::Health>,)> {
    Ok((match store.data_mut().ask(Request::ServerHealth { server_id }).await? {
        Ok(health) => Ok(call::Health::read(&health)
            .ok_or_else(|| wasmtime::format_err!("unreadable health"))?
            .into()),
        Err(error) => Err(error.into()),
    },))
}

impl context::Host for State {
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
            context::Level::Debug => call::Level::Debug,
            context::Level::Info => call::Level::Info,
            context::Level::Warn => call::Level::Warn,
            context::Level::Error => call::Level::Error,
        };
        self.log.line(level, &message);
        Ok(())
    }
}

impl From<mcp::ToolCall> for Request {
    fn from(mcp::ToolCall { server_id, name, arguments, idempotency_key }: mcp::ToolCall) -> Self {
        Self::CallTool(call::ToolCall { server_id, name, arguments, idempotency_key })
    }
}

impl From<call::CallError> for mcp::CallError {
    fn from(error: call::CallError) -> Self {
        match error {
            call::CallError::NotFound(server_id) => Self::NotFound(server_id),
            call::CallError::Mcp(error) => Self::Mcp(error.to_string()),
            call::CallError::Transport(failure) => Self::Transport(failure.into()),
            call::CallError::Refused(failure) => Self::Refused(failure.into()),
        }
    }
}

impl From<call::Failure> for mcp::Failure {
    fn from(failure: call::Failure) -> Self {
        Self {
            code: failure.code,
            message: failure.message,
            effect: match failure.effect {
                call::Effect::None => mcp::Effect::None,
                call::Effect::NotApplied => mcp::Effect::NotApplied,
                call::Effect::Applied => mcp::Effect::Applied,
                call::Effect::Unknown => mcp::Effect::Unknown,
            },
            retry: match failure.retry {
                call::Retry::Safe => mcp::Retry::Safe,
                call::Retry::Never => mcp::Retry::Never,
                call::Retry::ReconcileFirst => mcp::Retry::ReconcileFirst,
            },
            details: Some(failure.details.to_string()),
        }
    }
}

impl From<call::Health> for mcp::Health {
    fn from(health: call::Health) -> Self {
        let state = match health.state {
            call::HealthState::Reachable => mcp::HealthState::Reachable,
            call::HealthState::Unreachable => mcp::HealthState::Unreachable,
            call::HealthState::Incompatible => mcp::HealthState::Incompatible,
        };
        Self { state, discover: health.discover.map(|discover| discover.to_string()) }
    }
}
