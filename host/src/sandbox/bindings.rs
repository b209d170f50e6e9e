//! The host's side of `wit/`: converts types, and passes each call on.

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use super::State;
use crate::base::call::{self, Answer, Request};
pub(super) use generated::PackPre;
use generated::packhost::pack::{batch, context, mcp};

mod generated {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "pack",
        imports: {
            "packhost:pack/mcp": async | trappable,
            "packhost:pack/batch": async | trappable,
            "packhost:pack/context.sleep-ms": async | trappable,
            default: trappable,
        },
        exports: { default: async },
    });
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    generated::Pack::add_to_linker::<_, HasSelf<State>>(linker, |state| state)
}

type Reply<T = String> = std::result::Result<T, mcp::CallError>;

fn reply(answer: Answer) -> Reply {
    answer.map(|json| json.as_str().to_owned()).map_err(Into::into)
}

impl mcp::Host for State {
    async fn call_tool(&mut self, call: mcp::ToolCall) -> Result<Reply> {
        self.ask(call.into()).await.map(reply)
    }

    async fn list_tools(&mut self, server_id: String, cursor: Option<String>) -> Result<Reply> {
        self.ask(Request::ListTools { server_id, cursor }).await.map(reply)
    }

    async fn read_resource(&mut self, server_id: String, uri: String) -> Result<Reply> {
        self.ask(Request::ReadResource { server_id, uri }).await.map(reply)
    }

    async fn server_health(&mut self, server_id: String) -> Result<Reply<mcp::Health>> {
        Ok(match self.ask(Request::ServerHealth { server_id }).await? {
            Ok(health) => Ok(call::Health::read(&health)
                .ok_or_else(|| wasmtime::format_err!("unreadable health"))?
                .into()),
            Err(error) => Err(error.into()),
        })
    }
}

impl batch::Host for State {
    async fn call_tools(&mut self, calls: Vec<mcp::ToolCall>) -> Result<Vec<Reply>> {
        Ok(self
            .step(calls.into_iter().map(Into::into).collect())
            .await?
            .into_iter()
            .map(reply)
            .collect())
    }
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
