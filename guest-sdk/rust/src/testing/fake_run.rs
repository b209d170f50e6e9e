//! What the SDK asks of a host, as one run of a test sees it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Answer;
use super::clock::Clock;
use super::ledger::Batch;
use super::recording::Recording;
use super::request::Request;
use super::run_file::RecordedRun;
use super::scripts::{Scripts, subject};
use super::state::FakeState;
use super::tools::FakeTools;
use super::waits::{FakeWaits, Waited};
use crate::bindings::packhost::pack::{mcp, state};
use crate::{CallError, Health, Level};

/// The parts of a test's host, which all of its runs share.
pub(super) struct Shared {
    pub(super) recording: Rc<Recording>,
    pub(super) tools: FakeTools,
    /// For listings, resources and health.
    pub(super) reads: Scripts<Answer>,
    pub(super) waits: FakeWaits,
    pub(super) state: RefCell<FakeState>,
    pub(super) logs: RefCell<Vec<(Level, String)>>,
    clock: Clock,
    seed: Cell<u64>,
    run_count: Cell<u64>,
}

impl Default for Shared {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Shared {
    pub(super) fn new(run: Option<RecordedRun>) -> Self {
        let clock = run.as_ref().map(|run| Clock::starting_at(run.started_ms)).unwrap_or_default();
        let recording = Rc::new(Recording::new(run, clock.clone()));
        Self {
            tools: FakeTools::new(recording.clone()),
            reads: Scripts::default(),
            waits: FakeWaits::new(recording.clone(), clock.clone()),
            state: RefCell::new(FakeState::new(recording.clone())),
            logs: RefCell::default(),
            recording,
            clock,
            seed: Cell::new(0),
            run_count: Cell::new(0),
        }
    }
}

/// One run. A test may use several in turns.
#[derive(Clone, Default)]
pub(crate) struct FakeRun {
    shared: Rc<Shared>,
    number: u64,
}

impl FakeRun {
    pub(super) fn start(shared: Rc<Shared>) -> Self {
        shared.run_count.update(|count| count + 1);
        Self { number: shared.run_count.get(), shared }
    }

    pub(crate) fn call_tool(&self, call: &mcp::ToolCall) -> Answer {
        self.shared.tools.call(call, &mut Batch::of_run(self.number))
    }

    pub(crate) fn call_tools(&self, calls: &[mcp::ToolCall]) -> Vec<Answer> {
        let mut batch = Batch::of_run(self.number);
        calls.iter().map(|call| self.shared.tools.call(call, &mut batch)).collect()
    }

    pub(crate) fn list_tools(&self, server_id: &str, cursor: Option<&str>) -> Answer {
        let request = Request::new("listTools").with("serverId", server_id).with("cursor", cursor);
        self.read(&subject::listing(server_id), &request)
    }

    pub(crate) fn read_resource(&self, server_id: &str, uri: &str) -> Answer {
        let request = Request::new("readResource").with("serverId", server_id).with("uri", uri);
        self.read(&subject::resource(server_id, uri), &request)
    }

    pub(crate) fn server_health(&self, server_id: &str) -> Result<Health, CallError> {
        let request = Request::new("serverHealth").with("serverId", server_id);
        let health = self.read(&subject::health(server_id), &request)?;
        let state = health.field("state").expect("a recorded probe has a state");
        Ok(Health { state, discover: health.member("discover") })
    }

    pub(crate) fn approve(&self, message: &str, details: &str, timeout_ms: Option<u64>) -> Waited {
        self.shared.waits.approve(message, details, timeout_ms)
    }

    pub(crate) fn ask(&self, message: &str, schema: &str, timeout_ms: Option<u64>) -> Waited {
        self.shared.waits.ask(message, schema, timeout_ms)
    }

    pub(crate) fn wait_for(&self, name: &str, timeout_ms: Option<u64>) -> Waited {
        self.shared.waits.wait_for(name, timeout_ms)
    }

    pub(crate) fn get_state(&self, key: &str) -> Result<Option<state::Entry>, CallError> {
        self.shared.state.borrow_mut().get(key)
    }

    pub(crate) fn list_state(
        &self,
        prefix: &str,
        after: Option<&str>,
    ) -> Result<state::Page, CallError> {
        self.shared.state.borrow_mut().list(prefix, after)
    }

    pub(crate) fn compare_and_set(
        &self,
        key: &str,
        version: u64,
        value: Option<&str>,
    ) -> Result<bool, CallError> {
        self.shared.state.borrow_mut().compare_and_set(key, version, value)
    }

    /// A key that is built from the run's id must differ from run to run, as on a real host.
    pub(crate) fn run_id(&self) -> String {
        match self.shared.recording.run_id() {
            Some(recorded) => recorded.into(),
            None if self.number > 1 => format!("local/test-{}", self.number),
            None => "local/test".into(),
        }
    }

    pub(crate) fn now_ms(&self) -> u64 {
        self.shared.clock.now_ms()
    }

    pub(crate) fn sleep_ms(&self, ms: u64) {
        self.shared.clock.advance_by(ms);
        // A recorded sleep may have ended later than it was due.
        self.shared.recording.take(&Request::new("sleep").with("ms", ms));
    }

    pub(crate) fn random_bytes(&self, count: u32) -> Vec<u8> {
        let seed = &self.shared.seed;
        let next = |_| {
            seed.update(|seed| seed.wrapping_add(1).wrapping_mul(6_364_136_223_846_793_005));
            seed.get().to_be_bytes()[0]
        };
        (0..count).map(next).collect()
    }

    pub(crate) fn log(&self, level: Level, message: &str) {
        self.shared.logs.borrow_mut().push((level, message.into()));
    }

    fn read(&self, subject: &str, request: &Request) -> Answer {
        let Shared { recording, reads, .. } = &*self.shared;
        let answer = recording.take(request).or_else(|| reads.take(subject));
        answer.unwrap_or_else(|| recording.fail_for(subject, request))
    }
}
