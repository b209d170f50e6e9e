//! [`Slice`]: how long a pack computes before others get a turn.

use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::OwnedSemaphorePermit;
use wasmtime::UpdateDeadline;

use super::ticker::Ticker;
use crate::share::{CountedInstance, Cpu, CpuMeter};
use crate::sync::lock;
use crate::time::thread_cpu_time;

/// About what the host itself spends on a reply, before the pack has it.
const JUST_BEGUN: Duration = Duration::from_micros(250);

/// The poll of one instance that is under way. Clones share it.
#[derive(Clone)]
pub(super) struct Slice(Arc<Mutex<State>>);

struct State {
    begun: Instant,
    /// The tenant's turn on a core, held until the pack next yields or waits.
    turn: Option<OwnedSemaphorePermit>,
    _instance: CountedInstance,
}

impl Slice {
    pub(super) fn new(cpu: &Cpu) -> Self {
        let state = State { begun: Instant::now(), turn: None, _instance: cpu.count_instance() };
        Self(Arc::new(Mutex::new(state)))
    }

    /// The pack yields at a tick, unless that came while it was waiting and it has no need to queue.
    /// A yield can move it to another core, which costs more than a call does.
    pub(super) fn at_tick(&self, cpu: &Arc<Cpu>) -> UpdateDeadline {
        if lock(&self.0).begun.elapsed() < JUST_BEGUN && cpu.has_tick_for_each_instance() {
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
        std::future::poll_fn(move |context| {
            ticker.want();
            lock(&self.0).begun = Instant::now();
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
