//! All that a node can reach: the WIT's imports in a component, and a script in a test.
//!
//! This is chosen when compiling, not by a trait object, so that a pack imports only what it uses.

#[cfg(not(target_arch = "wasm32"))]
pub(crate) use crate::testing::FakeRun as Host;
#[cfg(target_arch = "wasm32")]
pub(crate) use component::Host;

#[cfg(target_arch = "wasm32")]
mod component {
    use crate::bindings::packhost::pack::{batch, context, interrupts, mcp, state};
    use crate::{CallError, Health, HealthState, Level, Raw};

    type Answer = Result<Raw, CallError>;

    type Waited = Result<interrupts::Outcome, CallError>;

    fn answer(reply: Result<String, mcp::CallError>) -> Answer {
        Ok(Raw::from_host(reply?))
    }

    #[derive(Clone, Default)]
    pub(crate) struct Host {}

    impl Host {
        pub(crate) fn call_tool(&self, call: &mcp::ToolCall) -> Answer {
            answer(mcp::call_tool(call))
        }

        pub(crate) fn call_tools(&self, calls: &[mcp::ToolCall]) -> Vec<Answer> {
            batch::call_tools(calls).into_iter().map(answer).collect()
        }

        pub(crate) fn list_tools(&self, server_id: &str, cursor: Option<&str>) -> Answer {
            answer(mcp::list_tools(server_id, cursor))
        }

        pub(crate) fn read_resource(&self, server_id: &str, uri: &str) -> Answer {
            answer(mcp::read_resource(server_id, uri))
        }

        pub(crate) fn server_health(&self, server_id: &str) -> Result<Health, CallError> {
            let health = mcp::server_health(server_id)?;
            let state = match health.state {
                mcp::HealthState::Reachable => HealthState::Reachable,
                mcp::HealthState::Unreachable => HealthState::Unreachable,
                mcp::HealthState::Incompatible => HealthState::Incompatible,
            };
            Ok(Health { state, discover: health.discover.map(Raw::from_host) })
        }

        pub(crate) fn approve(
            &self,
            message: &str,
            details: &str,
            timeout_ms: Option<u64>,
        ) -> Waited {
            Ok(interrupts::approve(message, Some(details), timeout_ms)?)
        }

        pub(crate) fn ask(&self, message: &str, schema: &str, timeout_ms: Option<u64>) -> Waited {
            Ok(interrupts::ask(message, schema, timeout_ms)?)
        }

        pub(crate) fn wait_for(&self, name: &str, timeout_ms: Option<u64>) -> Waited {
            Ok(interrupts::wait_for(name, timeout_ms)?)
        }

        pub(crate) fn get_state(&self, key: &str) -> Result<Option<state::Entry>, CallError> {
            Ok(state::get(key)?)
        }

        pub(crate) fn list_state(
            &self,
            prefix: &str,
            after: Option<&str>,
        ) -> Result<state::Page, CallError> {
            Ok(state::list_entries(prefix, after)?)
        }

        pub(crate) fn compare_and_set(
            &self,
            key: &str,
            version: u64,
            value: Option<&str>,
        ) -> Result<bool, CallError> {
            Ok(state::compare_and_set(key, version, value)?.is_some())
        }

        pub(crate) fn run_id(&self) -> String {
            context::run_id()
        }

        pub(crate) fn now_ms(&self) -> u64 {
            context::now_ms()
        }

        pub(crate) fn sleep_ms(&self, ms: u64) {
            context::sleep_ms(ms);
        }

        pub(crate) fn random_bytes(&self, count: u32) -> Vec<u8> {
            context::random_bytes(count)
        }

        pub(crate) fn log(&self, level: Level, message: &str) {
            let level = match level {
                Level::Debug => context::Level::Debug,
                Level::Info => context::Level::Info,
                Level::Warn => context::Level::Warn,
                Level::Error => context::Level::Error,
            };
            context::log(level, message);
        }
    }
}
