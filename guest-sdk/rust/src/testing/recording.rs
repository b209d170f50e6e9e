//! The requests of a recorded run, with their answers.

use std::cell::Cell;

use super::Answer;
use super::clock::Clock;
use super::request::Request;
use super::run_file::RecordedRun;
use crate::Raw;

/// One request, and what it got.
pub(super) struct Step {
    pub(super) position: usize,
    pub(super) request: Request,
    pub(super) answer: Answer,
    /// The run's clock afterwards.
    pub(super) ended_ms: u64,
    /// Whether its answer has been given.
    pub(super) is_used: Cell<bool>,
}

/// Gives each recorded answer once. It is empty unless the host was loaded from a run.
#[derive(Default)]
pub(super) struct Recording {
    run: Option<RecordedRun>,
    clock: Clock,
}

impl Recording {
    pub(super) fn new(run: Option<RecordedRun>, clock: Clock) -> Self {
        Self { run, clock }
    }

    pub(super) fn run_id(&self) -> Option<&str> {
        self.run.as_ref().map(|run| run.id.as_str())
    }

    pub(super) fn input(&self) -> Option<&Raw> {
        self.run.as_ref().map(|run| &run.input)
    }

    pub(super) fn steps(&self) -> &[Step] {
        self.run.as_ref().map_or(&[], |run| &run.steps)
    }

    /// Uses up the first step with an equal request, and moves the clock to its end.
    pub(super) fn take(&self, request: &Request) -> Option<Answer> {
        self.take_if(request, |_| true).map(|step| step.answer.clone())
    }

    /// Like [`Recording::take`], but passes over the steps whose answers no longer hold.
    pub(super) fn take_if(
        &self,
        request: &Request,
        still_holds: impl Fn(&Step) -> bool,
    ) -> Option<&Step> {
        let mut unused = self.steps().iter().filter(|step| !step.is_used.get());
        let step = unused.find(|step| request.equals(&step.request) && still_holds(step))?;
        step.is_used.set(true);
        self.clock.advance_to(step.ended_ms);
        Some(step)
    }

    /// Fails the test for a request that has no answer, and shows the nearest recorded one.
    pub(super) fn fail_for(&self, subject: &str, request: &Request) -> ! {
        assert!(self.run.is_some(), "the test has no answer for {subject}");
        let nearness = |step: &&Step| (request.likeness(&step.request), !step.is_used.get());
        let nearest = match self.steps().iter().max_by_key(nearness) {
            Some(step) if step.is_used.get() => {
                format!("{} (its answer has been given)", step.request)
            }
            Some(step) => step.request.to_string(),
            None => "none".into(),
        };
        panic!(
            "the test has no answer for {subject}, and the recording has none; \
             script one with an `on_…` method\
             \n  the request:      {request}\
             \n  nearest recorded: {nearest}"
        );
    }
}
