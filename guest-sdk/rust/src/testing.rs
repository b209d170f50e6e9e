//! Runs a node under plain `cargo test`, against scripted answers and with no wasm build.
//!
//! ```
//! use packhost_sdk::testing::{FakeHost, text, unavailable};
//! use packhost_sdk::{Context, Result, json};
//!
//! fn search(ctx: &Context, words: &str) -> Result<String> {
//!     Ok(ctx.mcp.call_tool(("tracker", "search", json!({ "text": words })))?.text())
//! }
//!
//! let host = FakeHost::new().on_tool("tracker", "search", [unavailable(), text("two issues")]);
//! assert_eq!(search(&host.context(), "outage").unwrap_err().code(), "upstream_unavailable");
//! assert_eq!(search(&host.context(), "outage").unwrap(), "two issues");
//! assert_eq!(host.calls()[1].arguments, json!({ "text": "outage" }));
//! ```

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use serde::Serialize;
use serde_json::{Value, json};

use crate::bindings::packhost::pack::mcp as wit;
use crate::{
    CallError, Context, Effect, Failure, Health, HealthState, Level, NoSettings, Raw, Retry,
};

/// What a scripted request gets.
pub type Answer = Result<Raw, CallError>;

/// Any result, such as a page of tools or a resource.
///
/// # Panics
///
/// If the value has no JSON form.
pub fn result(value: impl Serialize) -> Answer {
    Ok(Raw::encode(&value).expect("a scripted answer is JSON"))
}

/// A tool's result of one text block.
pub fn text(content: &str) -> Answer {
    result(json!({ "content": [{ "type": "text", "text": content }] }))
}

/// A tool's result with `structuredContent`.
pub fn structured(value: impl Serialize) -> Answer {
    let value = result(value)?;
    let content = json!([{ "type": "text", "text": value.as_str() }]);
    Ok(Raw::from_host(format!(r#"{{"content":{content},"structuredContent":{value}}}"#)))
}

/// A tool's result whose `isError` is true.
pub fn tool_error(message: &str) -> Answer {
    result(json!({ "content": [{ "type": "text", "text": message }], "isError": true }))
}

/// A JSON-RPC error.
pub fn rpc_error(code: i64, message: &str) -> Answer {
    Err(CallError::Mcp(result(json!({ "code": code, "message": message }))?))
}

/// The server could not be reached, and nothing happened.
pub fn unavailable() -> Answer {
    let failure = failure("upstream_unavailable", "the server is down", Effect::None, Retry::Safe);
    Err(CallError::Transport(failure))
}

/// The server needs a login that nobody has made, and nothing happened.
pub fn login_required() -> Answer {
    let failure = failure("login_required", "the server needs a login", Effect::None, Retry::Safe);
    Err(CallError::Refused(failure))
}

/// A write's reply was lost.
pub fn unknown_outcome() -> Answer {
    let code = "ambiguous_external_outcome";
    let failure = failure(code, "the reply was lost", Effect::Unknown, Retry::ReconcileFirst);
    Err(CallError::Transport(failure))
}

fn failure(code: &str, message: &str, effect: Effect, retry: Retry) -> Failure {
    Failure { code: code.into(), message: message.into(), effect, retry, details: None }
}

/// A tool call that a node made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The server.
    pub server_id: String,
    /// The tool.
    pub name: String,
    /// Null if it had none.
    pub arguments: Value,
    /// Its key.
    pub idempotency_key: Option<String>,
}

/// A host that answers from a script, and records what it was asked.
///
/// Answers are given in order, and the last one repeats. A request with no script panics.
/// A sleep advances the clock, and does not wait.
#[derive(Clone, Default)]
pub struct FakeHost(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    scripts: HashMap<String, VecDeque<Answer>>,
    calls: Vec<Call>,
    logs: Vec<(Level, String)>,
    slept_ms: u64,
    seed: u64,
}

impl FakeHost {
    /// A host with nothing scripted.
    pub fn new() -> Self {
        Self::default()
    }

    /// What to pass to a node that has no settings.
    pub fn context(&self) -> Context {
        self.context_with(NoSettings {})
    }

    /// What to pass to a node that has these settings.
    pub fn context_with<S>(&self, settings: S) -> Context<S> {
        Context::new(self.clone(), settings)
    }

    /// Scripts the calls of a tool.
    #[must_use]
    pub fn on_tool(
        self,
        server_id: &str,
        name: &str,
        answers: impl IntoIterator<Item = Answer>,
    ) -> Self {
        self.script(format!("the tool `{name}` of `{server_id}`"), answers)
    }

    /// Scripts the pages of a listing.
    #[must_use]
    pub fn on_list_tools(self, server_id: &str, pages: impl IntoIterator<Item = Answer>) -> Self {
        self.script(format!("the listing of `{server_id}`"), pages)
    }

    /// Scripts the reads of a resource.
    #[must_use]
    pub fn on_resource(
        self,
        server_id: &str,
        uri: &str,
        answers: impl IntoIterator<Item = Answer>,
    ) -> Self {
        self.script(format!("the resource `{uri}` of `{server_id}`"), answers)
    }

    /// Scripts the probes of a server.
    #[must_use]
    pub fn on_health(self, server_id: &str, states: impl IntoIterator<Item = HealthState>) -> Self {
        self.script(format!("the health of `{server_id}`"), states.into_iter().map(result))
    }

    /// The tool calls so far.
    pub fn calls(&self) -> Vec<Call> {
        self.0.borrow().calls.clone()
    }

    /// The log so far.
    pub fn logs(&self) -> Vec<(Level, String)> {
        self.0.borrow().logs.clone()
    }

    fn script(self, subject: String, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.0.borrow_mut().scripts.entry(subject).or_default().extend(answers);
        self
    }

    fn next(&self, subject: String) -> Answer {
        let mut state = self.0.borrow_mut();
        let answers = state.scripts.entry(subject.clone()).or_default();
        let answer = if answers.len() > 1 { answers.pop_front() } else { answers.front().cloned() };
        answer.unwrap_or_else(|| panic!("the test has no answer for {subject}"))
    }
}

/// What the SDK asks of a host.
impl FakeHost {
    pub(crate) fn call_tool(&self, call: &wit::ToolCall) -> Answer {
        let wit::ToolCall { server_id, name, arguments, idempotency_key } = call.clone();
        let subject = format!("the tool `{name}` of `{server_id}`");
        let arguments = arguments.and_then(|text| text.parse().ok()).unwrap_or_default();
        self.0.borrow_mut().calls.push(Call { server_id, name, arguments, idempotency_key });
        self.next(subject)
    }

    pub(crate) fn call_tools(&self, calls: &[wit::ToolCall]) -> Vec<Answer> {
        calls.iter().map(|call| self.call_tool(call)).collect()
    }

    pub(crate) fn list_tools(&self, server_id: &str, _: Option<&str>) -> Answer {
        self.next(format!("the listing of `{server_id}`"))
    }

    pub(crate) fn read_resource(&self, server_id: &str, uri: &str) -> Answer {
        self.next(format!("the resource `{uri}` of `{server_id}`"))
    }

    pub(crate) fn server_health(&self, server_id: &str) -> Result<Health, CallError> {
        let state = self.next(format!("the health of `{server_id}`"))?.parse();
        Ok(Health { state: state.expect("only states are scripted"), discover: None })
    }

    pub(crate) fn run_id(&self) -> String {
        "local/test".into()
    }

    pub(crate) fn now_ms(&self) -> u64 {
        const START_OF_2026: u64 = 1_767_225_600_000;
        START_OF_2026 + self.0.borrow().slept_ms
    }

    pub(crate) fn sleep_ms(&self, ms: u64) {
        self.0.borrow_mut().slept_ms += ms;
    }

    pub(crate) fn random_bytes(&self, count: u32) -> Vec<u8> {
        let seed = &mut self.0.borrow_mut().seed;
        let next = |_| {
            *seed = seed.wrapping_add(1).wrapping_mul(6_364_136_223_846_793_005);
            seed.to_be_bytes()[0]
        };
        (0..count).map(next).collect()
    }

    pub(crate) fn log(&self, level: Level, message: &str) {
        self.0.borrow_mut().logs.push((level, message.into()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_request_can_be_scripted() {
        let pages = [
            json!({ "tools": [{ "name": "a" }], "nextCursor": "" }),
            json!({ "tools": [{ "name": "b" }] }),
        ];
        let host = FakeHost::new()
            .on_tool(
                "s",
                "t",
                [unknown_outcome(), rpc_error(-1, "no"), tool_error("no"), structured(7)],
            )
            .on_list_tools("s", pages.map(result))
            .on_resource("s", "u", [result(json!({ "contents": [{ "text": "hi" }] }))])
            .on_health("s", [HealthState::Unreachable]);
        let ctx = host.context();
        let answers = ctx.mcp.call_tools(vec![("s", "t", json!({})); 5]);
        let seen = answers.into_iter().map(|answer| answer?.error_for_status()?.structured::<u8>());
        let seen: Vec<_> =
            seen.map(|seen| seen.map_or_else(|why| why.code().into(), |n| n.to_string())).collect();
        assert_eq!(seen, ["ambiguous_external_outcome", "mcp_error", "tool_error", "7", "7"]);
        assert_eq!(ctx.mcp.tools("s").map(|tool| tool.unwrap().name()).collect::<String>(), "ab");
        assert_eq!(ctx.mcp.read_resource("s", "u").unwrap().text(), "hi");
        assert_eq!(ctx.mcp.server_health("s").unwrap().state, HealthState::Unreachable);
    }

    #[test]
    fn a_missing_login_is_refused_and_safe_to_retry() {
        let host = FakeHost::new().on_tool("s", "t", [login_required()]);
        let Err(CallError::Refused(why)) = host.context().mcp.call_tool(("s", "t", ())) else {
            panic!("it was not refused");
        };
        assert_eq!((&*why.code, why.retry), ("login_required", Retry::Safe));
    }

    #[test]
    #[should_panic = "no answer for the tool `t` of `s`"]
    fn a_request_with_no_script_fails_the_test() {
        let _ = FakeHost::new().context().mcp.call_tool(("s", "t", ()));
    }
}
