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
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::rc::Rc;

use serde::Serialize;
use serde_json::{Value, json};

use crate::bindings::packhost::pack::{interrupts, mcp as wit, state};
use crate::{
    CallError, Context, Effect, Failure, Health, HealthState, Level, NoSettings, Outcome, Raw,
    Retry,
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
    outcomes: HashMap<String, VecDeque<interrupts::Outcome>>,
    waits: Vec<String>,
    entries: BTreeMap<String, state::Entry>,
    last_version: u64,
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

    /// Scripts `ctx.approve`. [`Outcome::Expired`] moves the clock on by the time limit.
    #[must_use]
    pub fn on_approve(self, outcomes: impl IntoIterator<Item = Outcome>) -> Self {
        self.script_wait("an approval".into(), outcomes)
    }

    /// Scripts `ctx.ask`.
    #[must_use]
    pub fn on_ask<T: Serialize>(self, outcomes: impl IntoIterator<Item = Outcome<T>>) -> Self {
        self.script_wait("a question".into(), outcomes)
    }

    /// Scripts `ctx.wait_for`.
    #[must_use]
    pub fn on_signal<T: Serialize>(
        self,
        name: &str,
        outcomes: impl IntoIterator<Item = Outcome<T>>,
    ) -> Self {
        self.script_wait(format!("the signal `{name}`"), outcomes)
    }

    /// Sets a key of the state, which every context of this host shares.
    ///
    /// # Panics
    ///
    /// If the value has no JSON form.
    #[must_use]
    pub fn with_state(self, key: &str, value: impl Serialize) -> Self {
        self.context().state.set(key, &value).expect("a value of the state is JSON");
        self
    }

    /// The value that a key of the state has now.
    pub fn state(&self, key: &str) -> Option<Value> {
        self.0.borrow().entries.get(key)?.value.parse().ok()
    }

    /// What `ctx.approve` and `ctx.ask` have asked, and the names that `ctx.wait_for` has waited for.
    pub fn waits(&self) -> Vec<String> {
        self.0.borrow().waits.clone()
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

    fn script_wait<T: Serialize>(
        self,
        subject: String,
        outcomes: impl IntoIterator<Item = Outcome<T>>,
    ) -> Self {
        let encode = |outcome| match outcome {
            Outcome::Accepted(content) => interrupts::Outcome::Accepted(json!(content).to_string()),
            Outcome::Declined => interrupts::Outcome::Declined,
            Outcome::Expired => interrupts::Outcome::Expired,
        };
        self.0
            .borrow_mut()
            .outcomes
            .entry(subject)
            .or_default()
            .extend(outcomes.into_iter().map(encode));
        self
    }

    fn next(&self, subject: String) -> Answer {
        take(&mut self.0.borrow_mut().scripts, subject)
    }

    fn next_outcome(&self, subject: String, asked: &str, timeout_ms: Option<u64>) -> Waited {
        const USUAL_TIMEOUT_MS: u64 = 7 * 86_400_000;
        let mut state = self.0.borrow_mut();
        state.waits.push(asked.into());
        let outcome = take(&mut state.outcomes, subject);
        if matches!(outcome, interrupts::Outcome::Expired) {
            state.slept_ms += timeout_ms.unwrap_or(USUAL_TIMEOUT_MS);
        }
        Ok(outcome)
    }
}

type Waited = Result<interrupts::Outcome, CallError>;

/// The last one repeats.
fn take<T: Clone>(scripts: &mut HashMap<String, VecDeque<T>>, subject: String) -> T {
    let answers = scripts.entry(subject.clone()).or_default();
    let answer = if answers.len() > 1 { answers.pop_front() } else { answers.front().cloned() };
    answer.unwrap_or_else(|| panic!("the test has no answer for {subject}"))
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

    pub(crate) fn approve(&self, message: &str, _: &str, timeout_ms: Option<u64>) -> Waited {
        self.next_outcome("an approval".into(), message, timeout_ms)
    }

    pub(crate) fn ask(&self, message: &str, _: &str, timeout_ms: Option<u64>) -> Waited {
        self.next_outcome("a question".into(), message, timeout_ms)
    }

    pub(crate) fn wait_for(&self, name: &str, timeout_ms: Option<u64>) -> Waited {
        self.next_outcome(format!("the signal `{name}`"), name, timeout_ms)
    }

    pub(crate) fn get_state(&self, key: &str) -> Result<Option<state::Entry>, CallError> {
        Ok(self.0.borrow().entries.get(key).cloned())
    }

    pub(crate) fn list_state(
        &self,
        prefix: &str,
        _: Option<&str>,
    ) -> Result<state::Page, CallError> {
        let all = &self.0.borrow().entries;
        let entries = all.values().filter(|entry| entry.key.starts_with(prefix)).cloned().collect();
        Ok(state::Page { entries, has_more: false })
    }

    pub(crate) fn compare_and_set(
        &self,
        key: &str,
        version: u64,
        value: Option<&str>,
    ) -> Result<bool, CallError> {
        let State { entries, last_version, .. } = &mut *self.0.borrow_mut();
        if entries.get(key).map_or(0, |entry| entry.version) != version {
            return Ok(false);
        }
        *last_version += 1;
        entries.remove(key);
        if let Some(value) = value {
            entries.insert(
                key.into(),
                state::Entry { key: key.into(), value: value.into(), version: *last_version },
            );
        }
        Ok(true)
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
    fn decisions_and_signals_can_be_scripted() {
        let host = FakeHost::new()
            .on_approve([Outcome::Accepted(()), Outcome::Expired])
            .on_ask([Outcome::<Value>::Declined])
            .on_signal("paid", [Outcome::Accepted(7)]);
        let ctx = host.context();
        let start = ctx.now_ms();
        assert!(ctx.approve("a", (), None).unwrap().is_accepted());
        assert_eq!(
            ctx.approve("b", (), std::time::Duration::from_secs(5)).unwrap(),
            Outcome::Expired
        );
        assert_eq!(ctx.now_ms() - start, 5000);
        assert_eq!(ctx.ask::<Value>("c", None).unwrap(), Outcome::Declined);
        assert_eq!(ctx.wait_for("paid", None).unwrap().accepted(), Some(7));
        assert_eq!(host.waits(), ["a", "b", "c", "paid"]);
    }

    #[test]
    fn state_is_kept_from_one_run_to_the_next() {
        let host = FakeHost::new().with_state("seen/b", 1).with_state("other", "text");
        let state = host.context().state;
        assert_eq!(state.update("seen/a", |sum| sum.unwrap_or(0) + 6).unwrap(), 6);
        let version = state.entry::<u8>("seen/b").unwrap().unwrap().version;
        assert_eq!(
            [2, 3].map(|value| state.compare_and_set("seen/b", version, &value).unwrap()),
            [true, false]
        );
        assert!(state.get::<u8>("other").unwrap_err().to_string().contains("`other`"));
        state.delete("other").unwrap();
        let listed = host.context().state.list::<u8>("").unwrap();
        assert_eq!(listed.iter().map(|entry| entry.value).collect::<Vec<_>>(), [6, 2]);
        assert_eq!(host.state("seen/b"), Some(json!(2)));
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
