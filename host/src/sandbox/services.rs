//! What a running pack is given, and all that it can reach.

use std::sync::Arc;

use crate::calls::{Answer, Halt, Level, Request};
use crate::config::Limits;
use crate::share::{Account, Cpu, CpuMeter};
use crate::time::Deadline;

/// All that a running pack can reach.
#[async_trait::async_trait]
pub(crate) trait Services: Send + Sync {
    /// Answers one call, or the calls of one batch, in order. The calls in the slots `by_name` may
    /// give their names as identifiers.
    async fn step(&self, requests: Vec<Request>, by_name: Vec<usize>) -> Result<Vec<Answer>, Halt>;

    /// Milliseconds since the Unix epoch. Moves only in `step`.
    fn now_ms(&self) -> u64;

    fn log(&self, level: Level, message: &str);
}

/// What one instance is given.
pub(crate) struct Setup {
    pub services: Arc<dyn Services>,
    pub run_id: String,
    pub settings: String,
    /// Of all its random bytes.
    pub seed: [u8; 32],
    pub limits: Limits,
    pub wall_time: Deadline,
    pub cpu: Arc<Cpu>,
    pub cpu_meter: CpuMeter,
    /// What its memory is charged to.
    pub account: Arc<Account>,
}
