//! The limits of one run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::units::{Count, Size, TimeSpan};

/// What one run may use. Fixed when the run is started, and stored with it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, PartialEq)]
#[serde(default)]
pub(crate) struct Limits {
    /// Bytes of linear memory and tables, summed over the instance.
    pub memory: usize,
    pub cpu_time: Duration,
    pub wall_time: Duration,
    /// MCP calls, sleeps, and calls of `interrupts` and `state`.
    pub calls: usize,
    /// Bytes of one call's arguments.
    pub arguments_size: usize,
    /// Bytes of the node's input, and of its output or error.
    pub output_size: usize,
    pub log_size: usize,
    /// Bytes of all the run's requests and answers together.
    pub journal_size: usize,
    pub table_elements: usize,
    pub handles: usize,
    /// From its start, for its sleeps, its own waits and its tasks.
    pub lifetime: Duration,
    /// Long sleeps and waits of its own, after each of which it is executed again.
    pub parks: usize,
    /// Of its pack's state.
    pub state_keys: usize,
    /// Bytes of the keys and values of its pack's state.
    pub state_size: usize,
    /// This and the rest are for a tenant as a whole, on each host.
    pub concurrent_runs: usize,
    pub queued_runs: usize,
    pub requests_per_second: usize,
    pub open_requests: usize,
    pub stored_packs: usize,
    pub schedules: usize,
    /// Over all hosts. `None` is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored_bytes: Option<usize>,
}

impl Limits {
    /// The most that `table_elements` can be, since pooled tables are reserved in advance.
    pub(crate) const MAX_TABLE_ELEMENTS: usize = 200_000;

    /// The key of a limit that is higher here than in `ceiling`.
    pub(super) fn first_above(&self, ceiling: &Self) -> Option<&'static str> {
        // No `..`, so that a new limit does not compile until it is compared here.
        let Self {
            memory,
            cpu_time,
            wall_time,
            calls,
            arguments_size,
            output_size,
            log_size,
            journal_size,
            table_elements,
            handles,
            concurrent_runs,
            queued_runs,
            requests_per_second,
            open_requests,
            stored_packs,
            lifetime,
            parks,
            state_keys,
            state_size,
            schedules,
            stored_bytes,
        } = *self;
        let raised = [
            ("memory", memory > ceiling.memory),
            ("cpu_time", cpu_time > ceiling.cpu_time),
            ("wall_time", wall_time > ceiling.wall_time),
            ("calls", calls > ceiling.calls),
            ("arguments_size", arguments_size > ceiling.arguments_size),
            ("output_size", output_size > ceiling.output_size),
            ("log_size", log_size > ceiling.log_size),
            ("journal_size", journal_size > ceiling.journal_size),
            ("table_elements", table_elements > ceiling.table_elements),
            ("handles", handles > ceiling.handles),
            ("concurrent_runs", concurrent_runs > ceiling.concurrent_runs),
            ("queued_runs", queued_runs > ceiling.queued_runs),
            ("requests_per_second", requests_per_second > ceiling.requests_per_second),
            ("open_requests", open_requests > ceiling.open_requests),
            ("stored_packs", stored_packs > ceiling.stored_packs),
            ("lifetime", lifetime > ceiling.lifetime),
            ("parks", parks > ceiling.parks),
            ("state_keys", state_keys > ceiling.state_keys),
            ("state_size", state_size > ceiling.state_size),
            ("schedules", schedules > ceiling.schedules),
            (
                "stored_bytes",
                ceiling.stored_bytes.is_some_and(|most| stored_bytes.is_none_or(|own| own > most)),
            ),
        ];
        raised.into_iter().find(|(_, is_raised)| *is_raised).map(|(key, _)| key)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 128 << 20,
            cpu_time: Duration::from_secs(10),
            wall_time: Duration::from_secs(300),
            calls: 10_000,
            arguments_size: 16 << 20,
            output_size: 32 << 20,
            log_size: 1 << 20,
            journal_size: 512 << 20,
            table_elements: 100_000,
            handles: 10_000,
            concurrent_runs: 64,
            queued_runs: 1000,
            requests_per_second: 1000,
            open_requests: 256,
            stored_packs: 32,
            lifetime: Duration::from_secs(30 * 86_400),
            parks: 2000,
            state_keys: 10_000,
            state_size: 64 << 20,
            schedules: 1000,
            stored_bytes: None,
        }
    }
}

/// A `[limits]` table.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Limits")]
#[serde(deny_unknown_fields, expecting = "a table of limits")]
pub(super) struct LimitsEntry {
    memory: Option<Size>,
    cpu_time: Option<TimeSpan>,
    wall_time: Option<TimeSpan>,
    calls: Option<Count<100_000_000>>,
    arguments_size: Option<Size>,
    output_size: Option<Size>,
    log_size: Option<Size>,
    journal_size: Option<Size>,
    table_elements: Option<Count<{ Limits::MAX_TABLE_ELEMENTS }>>,
    handles: Option<Count<1_000_000>>,
    concurrent_runs: Option<Count<1_000_000>>,
    queued_runs: Option<Count<1_000_000>>,
    requests_per_second: Option<Count<1_000_000>>,
    open_requests: Option<Count<1_000_000>>,
    stored_packs: Option<Count<1_000_000>>,
    lifetime: Option<TimeSpan>,
    parks: Option<Count<100_000_000>>,
    state_keys: Option<Count<100_000_000>>,
    state_size: Option<Size>,
    schedules: Option<Count<1_000_000>>,
    stored_bytes: Option<Size>,
}

impl LimitsEntry {
    pub(super) fn over(&self, base: Limits) -> Limits {
        Limits {
            memory: self.memory.map_or(base.memory, |set| set.0),
            cpu_time: self.cpu_time.map_or(base.cpu_time, |set| set.0),
            wall_time: self.wall_time.map_or(base.wall_time, |set| set.0),
            calls: self.calls.map_or(base.calls, |set| set.0),
            arguments_size: self.arguments_size.map_or(base.arguments_size, |set| set.0),
            output_size: self.output_size.map_or(base.output_size, |set| set.0),
            log_size: self.log_size.map_or(base.log_size, |set| set.0),
            journal_size: self.journal_size.map_or(base.journal_size, |set| set.0),
            table_elements: self.table_elements.map_or(base.table_elements, |set| set.0),
            handles: self.handles.map_or(base.handles, |set| set.0),
            concurrent_runs: self.concurrent_runs.map_or(base.concurrent_runs, |set| set.0),
            queued_runs: self.queued_runs.map_or(base.queued_runs, |set| set.0),
            requests_per_second: self
                .requests_per_second
                .map_or(base.requests_per_second, |set| set.0),
            open_requests: self.open_requests.map_or(base.open_requests, |set| set.0),
            stored_packs: self.stored_packs.map_or(base.stored_packs, |set| set.0),
            lifetime: self.lifetime.map_or(base.lifetime, |set| set.0),
            parks: self.parks.map_or(base.parks, |set| set.0),
            state_keys: self.state_keys.map_or(base.state_keys, |set| set.0),
            state_size: self.state_size.map_or(base.state_size, |set| set.0),
            schedules: self.schedules.map_or(base.schedules, |set| set.0),
            stored_bytes: self.stored_bytes.map(|set| set.0).or(base.stored_bytes),
        }
    }
}
