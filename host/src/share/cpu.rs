//! [`Cpu`]: keeps a tenant's heavy work off the async threads, and to a few threads at once.
//!
//! Nobody has to say which work is heavy. Each poll of a tenant's futures is timed, and after a
//! slow one all of them are polled on blocking threads for a while.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::sync::lock;

const SLOW_POLL: Duration = Duration::from_millis(15);
/// How long after a slow poll the tenant's work counts as heavy.
const HEAVY_TIME: Duration = Duration::from_secs(2);
/// JSON of this size may take a slow poll to check.
const HEAVY_SIZE: usize = 1 << 20;

pub(crate) struct Cpu {
    last_heavy: Mutex<Option<Instant>>,
    threads: Arc<Semaphore>,
    /// A write has a deadline, and so does not queue behind the tenant's other work.
    threads_for_writes: Arc<Semaphore>,
    /// One for each core, so that the tenant's packs cannot starve other tenants, however many compute.
    ticks: Arc<Semaphore>,
    large_checks: Semaphore,
    cores: usize,
    /// Each of the tenant's instances holds a clone.
    instances: Arc<()>,
}

/// Counts as one of a tenant's instances, until it is dropped.
pub(crate) struct CountedInstance {
    _count: Arc<()>,
}

impl Cpu {
    pub(super) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let one_for_each_core = || Arc::new(Semaphore::new(cores));
        Self {
            last_heavy: Mutex::default(),
            threads: one_for_each_core(),
            threads_for_writes: Semaphore::new(cores.div_ceil(2)).into(),
            ticks: one_for_each_core(),
            large_checks: Semaphore::new(1),
            cores,
            instances: Arc::default(),
        }
    }

    /// Does the work on the tenant's share. If this is dropped, the work may go on for one poll.
    pub(crate) fn run<F>(self: &Arc<Self>, work: F) -> impl Future<Output = F::Output> + use<F>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.clone().run_on(self.threads.clone(), Box::pin(work.in_current_span()))
    }

    /// Like [`Cpu::run`], for work that a write's outcome may wait on.
    pub(crate) fn run_write<F>(
        self: &Arc<Self>,
        work: F,
    ) -> impl Future<Output = F::Output> + use<F>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.clone().run_on(self.threads_for_writes.clone(), Box::pin(work.in_current_span()))
    }

    /// Does work that may take long on one of the tenant's threads.
    pub(crate) async fn run_heavy<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let turn = self.threads.clone().acquire_owned().await;
        let work = move || {
            let _turn = turn;
            work()
        };
        rethrow(tokio::task::spawn_blocking(work).await).await
    }

    /// Says that this many bytes are about to be worked on, so that not even the first slow poll
    /// is on an async thread.
    pub(crate) async fn expect(&self, bytes: usize) {
        if bytes >= HEAVY_SIZE {
            *lock(&self.last_heavy) = Some(Instant::now());
            tokio::task::yield_now().await;
        }
    }

    /// Checks a value against a schema. That decodes it, which takes many times its size, so a
    /// tenant's large values take turns.
    pub(crate) async fn check<T>(&self, bytes: usize, check: impl Future<Output = T>) -> T {
        let _turn = match bytes >= HEAVY_SIZE / 16 {
            true => self.large_checks.acquire().await.ok(),
            false => None,
        };
        check.await
    }

    pub(crate) fn count_instance(&self) -> CountedInstance {
        CountedInstance { _count: self.instances.clone() }
    }

    /// Whether the tenant has so few instances that none would wait for a [`Cpu::tick`].
    pub(crate) fn has_tick_for_each_instance(&self) -> bool {
        Arc::strong_count(&self.instances) - 1 <= self.cores
    }

    /// A permit for a pack to compute for one more tick.
    pub(crate) async fn tick(&self) -> Option<OwnedSemaphorePermit> {
        let turn = self.ticks.clone().acquire_owned().await.ok();
        // Only an empty run queue makes tokio look at its sockets, and a turn handed on refills it.
        tokio::task::yield_now().await;
        turn
    }

    async fn run_on<T: Send + 'static>(
        self: Arc<Self>,
        threads: Arc<Semaphore>,
        mut work: Work<T>,
    ) -> T {
        loop {
            let while_light = std::future::poll_fn(|context| match self.is_heavy() {
                true => Poll::Ready(None),
                false => self.timed_poll(&mut work, context).map(Some),
            });
            if let Some(output) = while_light.await {
                return output;
            }
            let woken = Arc::new(Woken::default());
            let away = self.clone().poll_away(threads.clone(), work, woken.clone().into());
            // In a task, so that a turn is never held by a future that itself waits for one.
            match rethrow(AbortOnDropHandle::new(tokio::spawn(away)).await).await {
                (_, Poll::Ready(output)) => return output,
                (unfinished, Poll::Pending) => work = unfinished,
            }
            woken.0.notified().await;
        }
    }

    /// Polls once, on a blocking thread.
    async fn poll_away<T: Send + 'static>(
        self: Arc<Self>,
        threads: Arc<Semaphore>,
        mut work: Work<T>,
        waker: Waker,
    ) -> (Work<T>, Poll<T>) {
        let turn = threads.acquire_owned().await;
        let poll = move || {
            let _turn = turn;
            // `block_on` gives the poll a budget, without which a flood would never let it end.
            let polled = Handle::current()
                .block_on(async { self.timed_poll(&mut work, &mut Context::from_waker(&waker)) });
            (work, polled)
        };
        rethrow(tokio::task::spawn_blocking(poll).await).await
    }

    fn timed_poll<T>(&self, work: &mut Work<T>, context: &mut Context<'_>) -> Poll<T> {
        let start = Instant::now();
        let polled = work.as_mut().poll(context);
        if start.elapsed() >= SLOW_POLL {
            *lock(&self.last_heavy) = Some(Instant::now());
        }
        polled
    }

    fn is_heavy(&self) -> bool {
        let mut last_heavy = lock(&self.last_heavy);
        last_heavy.take_if(|when| when.elapsed() >= HEAVY_TIME);
        last_heavy.is_some()
    }
}

type Work<T> = Pin<Box<dyn Future<Output = T> + Send>>;

#[derive(Default)]
struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// Passes a panic on. A task is cancelled only when the runtime ends, and then its caller is too.
async fn rethrow<T>(joined: Result<T, tokio::task::JoinError>) -> T {
    match joined.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instances_queue_for_ticks_once_there_are_more_than_cores() {
        let cpu = Cpu::new();
        let mut instances: Vec<_> = (0..=cpu.cores).map(|_| cpu.count_instance()).collect();
        assert!(!cpu.has_tick_for_each_instance());
        instances.pop();
        assert!(cpu.has_tick_for_each_instance());
    }

    #[tokio::test]
    async fn after_a_slow_poll_only_that_tenants_work_leaves_the_async_thread() {
        let [busy, quiet] = [(); 2].map(|()| Arc::new(Cpu::new()));
        let async_thread = std::thread::current().id();
        let where_polled = || async {
            tokio::time::sleep(Duration::from_millis(1)).await;
            std::thread::current().id()
        };
        busy.run(async { std::thread::sleep(SLOW_POLL) }).await;

        let nested = busy.clone();
        let inside = busy.run(async move { nested.run(where_polled()).await });
        assert_ne!(inside.await, async_thread);
        assert_eq!(quiet.run(async { std::thread::current().id() }).await, async_thread);
    }
}
