//! [`Slice`]: how long a pack computes before others get a turn.

use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::OwnedSemaphorePermit;
use wasmtime::UpdateDeadline;

use super::ticker::Ticker;
use crate::share::{Cpu, CpuMeter};
use crate::sync::lock;
use crate::time::thread_cpu_time;

/// About what the host itself spends on a call.
const SHORT_POLL: Duration = Duration::from_micros(250);

/// The poll of one instance that is under way. Clones share it.
#[derive(Clone, Default)]
pub(super) struct Slice(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The tenant's turn on a core, held until the pack next yields or waits.
    turn: Option<OwnedSemaphorePermit>,
    /// When the poll began, if the instance's polls have been short on average.
    light_since: Option<Instant>,
}

impl Slice {
    /// The pack yields at a tick, unless it hardly computes and the tick came while it was waiting.
    /// A yield can move it to another core, which costs more than such a pack's own work.
    pub(super) fn at_tick(&self, cpu: &Arc<Cpu>) -> UpdateDeadline {
        if lock(&self.0).light_since.is_some_and(|since| since.elapsed() < SHORT_POLL) {
            return UpdateDeadline::Continue(1);
        }
        let slice = self.clone();
        let cpu = cpu.clone();
        let take_turn = async move {
            let granted = cpu.tick().await;
            lock(&slice.0).turn = granted;
        };
        UpdateDeadline::YieldCustom(1, Box::pin(take_turn))
    }

    /// Charges the work with the CPU time of its polls, so waiting and being descheduled are free.
    /// A pack that computes yields at every tick, which is when this gets to look.
    pub(super) fn within_cpu_time<T>(
        &self,
        limit: Duration,
        meter: &CpuMeter,
        ticker: &Ticker,
        mut work: impl Future<Output = T> + Unpin,
    ) -> impl Future<Output = Option<T>> {
        let mut used = Duration::ZERO;
        let mut allowance = Duration::ZERO;
        std::future::poll_fn(move |context| {
            ticker.want();
            allowance += SHORT_POLL;
            lock(&self.0).light_since = (used < allowance).then(Instant::now);
            let before = thread_cpu_time();
            let polled = work.poll_unpin(context);
            lock(&self.0).turn.take();
            let spent = thread_cpu_time().saturating_sub(before);
            meter.add(spent);
            used += spent;
            if polled.is_pending() && used > limit { Poll::Ready(None) } else { polled.map(Some) }
        })
    }
}
