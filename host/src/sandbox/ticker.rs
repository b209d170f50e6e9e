//! Advances the engine's epoch, which is what makes a pack that computes yield.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::thread::Thread;
use std::time::Duration;

use wasmtime::Engine;

/// How long a pack runs before others get a turn. A quiet tenant's run waits about five of these
/// beside a busy one.
const TICK: Duration = Duration::from_millis(1);
const TICKS_UNTIL_IDLE: usize = 100;
/// So that an idle host does not wake a thousand times a second.
const IDLE_TICK: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct Ticker {
    is_wanted: Arc<AtomicBool>,
    thread: Thread,
}

impl Ticker {
    pub(super) fn start(engine: &Engine) -> std::io::Result<Self> {
        // Weak, so that the thread ends with the engine.
        let engine = engine.weak();
        let is_wanted = Arc::new(AtomicBool::new(false));
        let wanted = is_wanted.clone();
        let tick = move || engine.upgrade().map(|engine| engine.increment_epoch());
        let thread = thread::Builder::new().name("epoch".into()).spawn(move || -> Option<()> {
            loop {
                tick()?;
                if !wanted.swap(false, Ordering::Relaxed) {
                    thread::park_timeout(IDLE_TICK);
                    continue;
                }
                for _ in 0..TICKS_UNTIL_IDLE {
                    thread::sleep(TICK);
                    tick()?;
                }
            }
        })?;
        Ok(Self { is_wanted, thread: thread.thread().clone() })
    }

    /// A pack is about to compute.
    pub(super) fn want(&self) {
        if !self.is_wanted.load(Ordering::Relaxed) && !self.is_wanted.swap(true, Ordering::Relaxed)
        {
            self.thread.unpark();
        }
    }
}
