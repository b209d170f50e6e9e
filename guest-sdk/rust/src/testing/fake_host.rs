//! The host that a test gives a node.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fake_run::{FakeRun, Shared};
use super::run_file::read_run;
use super::scripts::subject;
use super::{Answer, Call, result};
use crate::pack::decode;
use crate::{Context, Error, HealthState, Level, NoSettings, Outcome, Raw, Result};

/// A host that answers from a script, and records what it was asked.
///
/// Answers are given in order, and the last one repeats. A request with no script panics.
/// A sleep advances the clock, and does not wait.
///
/// It refuses what a real host refuses, and treats every tool as a write: a repeated key gets its
/// first answer, other arguments are a mismatch, and an unknown write stays unknown. A call that is
/// refused, or gets its key's stored answer, uses none of the script.
#[derive(Clone, Default)]
pub struct FakeHost(Rc<Shared>);

impl FakeHost {
    /// A host with nothing scripted.
    pub fn new() -> Self {
        Self::default()
    }

    /// A host that replays a file written by `packhost runs RUN --json > FILE`.
    ///
    /// It has the run's input, id and clock, and gives each recorded answer once, to an equal
    /// request. Other requests go to the scripts, and to a state that holds what the run read.
    /// Settings and random bytes are not recorded.
    ///
    /// # Panics
    ///
    /// If the file cannot be read, or is not a run.
    #[track_caller]
    pub fn from_run(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        match read_run(path) {
            Ok(run) => Self(Rc::new(Shared::new(Some(run)))),
            Err(why) => panic!(
                "{} is not a recorded run ({why}); write one with `packhost runs RUN --json > FILE`",
                path.display()
            ),
        }
    }

    /// The recorded run's input, as the node's own type or as a [`Raw`].
    ///
    /// # Panics
    ///
    /// If the host is not from [`FakeHost::from_run`], or the input is not a `T`.
    #[track_caller]
    pub fn input<T: DeserializeOwned>(&self) -> T {
        let input = self.0.recording.input();
        let input = input.expect("only a host from `FakeHost::from_run` has an input");
        input.parse().expect("the recorded input does not fit this type")
    }

    /// What to pass to a node that has no settings. Each is a new run, with the same keys and state.
    pub fn context(&self) -> Context {
        self.context_with(NoSettings {})
    }

    /// Like [`FakeHost::context`], for a node that has these settings.
    pub fn context_with<S>(&self, settings: S) -> Context<S> {
        Context::new(FakeRun::start(self.0.clone()), settings)
    }

    /// Runs a node as its pack would, in a new run. The input goes through JSON, so it may be the
    /// node's own type, a [`Value`] or a [`Raw`].
    pub fn run<S, I, O, E>(
        &self,
        node: impl FnOnce(&Context<S>, I) -> Result<O, E>,
        input: impl Serialize,
    ) -> Result<O>
    where
        S: DeserializeOwned,
        I: DeserializeOwned,
        O: Serialize,
        E: Into<Error>,
    {
        self.run_with(node, input, json!({}))
    }

    /// Like [`FakeHost::run`], with settings, which go through JSON too.
    pub fn run_with<S, I, O, E>(
        &self,
        node: impl FnOnce(&Context<S>, I) -> Result<O, E>,
        input: impl Serialize,
        settings: impl Serialize,
    ) -> Result<O>
    where
        S: DeserializeOwned,
        I: DeserializeOwned,
        O: Serialize,
        E: Into<Error>,
    {
        let settings = decode("settings", Raw::encode(&settings)?.as_str())?;
        let input = decode("input", Raw::encode(&input)?.as_str())?;
        let output = node(&self.context_with(settings), input).map_err(Into::into)?;
        // An output with no JSON form would fail the run.
        Raw::encode(&output)?;
        Ok(output)
    }

    /// Scripts the calls of a tool.
    #[must_use]
    pub fn on_tool(
        self,
        server_id: &str,
        name: &str,
        answers: impl IntoIterator<Item = Answer>,
    ) -> Self {
        for answer in answers {
            self.0.tools.script(server_id, name, Rc::new(move |_| answer.clone()));
        }
        self
    }

    /// Adds one answer to a tool's script, as a function of the call's arguments. Like any other,
    /// it repeats if it is the last. The call panics if its arguments are not an `A`.
    ///
    /// ```
    /// # use packhost_sdk::testing::{FakeHost, text};
    /// # use packhost_sdk::{Value, json};
    /// let host = FakeHost::new()
    ///     .on_tool_with("tracker", "get", |arguments: Value| text(&format!("#{}", arguments["id"])));
    /// let issue = host.context().mcp.call_tool(("tracker", "get", json!({ "id": 7 })))?;
    /// assert_eq!(issue.text(), "#7");
    /// # Ok::<(), packhost_sdk::CallError>(())
    /// ```
    #[must_use]
    pub fn on_tool_with<A: DeserializeOwned>(
        self,
        server_id: &str,
        name: &str,
        answer: impl FnMut(A) -> Answer + 'static,
    ) -> Self {
        let answer = RefCell::new(answer);
        let subject = subject::tool(server_id, name);
        let respond = move |arguments: Raw| match arguments.parse() {
            Ok(decoded) => answer.borrow_mut()(decoded),
            Err(why) => panic!("the function for {subject} does not take {arguments}: {why}"),
        };
        self.0.tools.script(server_id, name, Rc::new(respond));
        self
    }

    /// Scripts the pages of a listing.
    #[must_use]
    pub fn on_list_tools(self, server_id: &str, pages: impl IntoIterator<Item = Answer>) -> Self {
        self.0.reads.add(subject::listing(server_id), pages);
        self
    }

    /// Scripts the reads of a resource.
    #[must_use]
    pub fn on_resource(
        self,
        server_id: &str,
        uri: &str,
        answers: impl IntoIterator<Item = Answer>,
    ) -> Self {
        self.0.reads.add(subject::resource(server_id, uri), answers);
        self
    }

    /// Scripts the probes of a server.
    #[must_use]
    pub fn on_health(self, server_id: &str, states: impl IntoIterator<Item = HealthState>) -> Self {
        let answers = states.into_iter().map(|state| result(json!({ "state": state })));
        self.0.reads.add(subject::health(server_id), answers);
        self
    }

    /// Scripts `ctx.approve`. [`Outcome::Expired`] moves the clock on by the time limit.
    #[must_use]
    pub fn on_approve(self, outcomes: impl IntoIterator<Item = Outcome>) -> Self {
        self.0.waits.script(subject::APPROVAL.into(), outcomes);
        self
    }

    /// Scripts `ctx.ask`.
    #[must_use]
    pub fn on_ask<T: Serialize>(self, outcomes: impl IntoIterator<Item = Outcome<T>>) -> Self {
        self.0.waits.script(subject::QUESTION.into(), outcomes);
        self
    }

    /// Scripts `ctx.wait_for`.
    #[must_use]
    pub fn on_signal<T: Serialize>(
        self,
        name: &str,
        outcomes: impl IntoIterator<Item = Outcome<T>>,
    ) -> Self {
        self.0.waits.script(subject::signal(name), outcomes);
        self
    }

    /// Sets a key of the state, which every context of this host shares.
    ///
    /// # Panics
    ///
    /// If the value has no JSON form, or a host would refuse it or its key.
    #[must_use]
    pub fn with_state(self, key: &str, value: impl Serialize) -> Self {
        let value = Raw::encode(&value).expect("a value of the state is JSON");
        let stored = self.0.state.borrow_mut().put(key, Some(value.as_str()));
        stored.expect("a host would refuse this state");
        self
    }

    /// The value that a key of the state has now.
    pub fn state(&self, key: &str) -> Option<Value> {
        self.0.state.borrow().peek(key)?.parse().ok()
    }

    /// What `ctx.approve` and `ctx.ask` have asked, and the names that `ctx.wait_for` has waited for.
    pub fn waits(&self) -> Vec<String> {
        self.0.waits.asked()
    }

    /// The tool calls so far.
    pub fn calls(&self) -> Vec<Call> {
        self.0.tools.calls()
    }

    /// Those of [`FakeHost::calls`] that reached the pretended server.
    pub fn sent(&self) -> Vec<Call> {
        self.0.tools.sent()
    }

    /// The log so far.
    pub fn logs(&self) -> Vec<(Level, String)> {
        self.0.logs.borrow().clone()
    }
}
