//! WASI 0.2, granting nothing. Its clocks, timers and random bytes are replaced with the
//! run's own, so that a resumed run repeats itself.

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::io::poll;
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use super::state::{InstanceState, NANOS_PER_MS};

pub(super) fn add_to_linker(linker: &mut Linker<InstanceState>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    wall_clock::add_to_linker::<_, HasSelf<InstanceState>>(linker, |state| state)?;
    monotonic_clock::add_to_linker::<_, HasSelf<InstanceState>>(linker, |state| state)?;
    poll::add_to_linker::<_, HasSelf<InstanceState>>(linker, |state| state)?;
    random::add_to_linker::<_, HasSelf<InstanceState>>(linker, |state| state)?;
    insecure::add_to_linker::<_, HasSelf<InstanceState>>(linker, |state| state)?;
    insecure_seed::add_to_linker::<_, HasSelf<InstanceState>>(linker, |state| state)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl wall_clock::Host for InstanceState {
    fn now(&mut self) -> Result<wall_clock::Datetime> {
        let ms = self.setup.services.now_ms();
        Ok(wall_clock::Datetime {
            seconds: ms / 1000,
            nanoseconds: (ms % 1000 * NANOS_PER_MS) as u32,
        })
    }

    fn resolution(&mut self) -> Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime { seconds: 0, nanoseconds: NANOS_PER_MS as u32 })
    }
}

/// Gives a timer a handle. When it is due is in [`InstanceState::timers`].
struct Timer;

#[async_trait::async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {}
}

impl monotonic_clock::Host for InstanceState {
    fn now(&mut self) -> Result<u64> {
        Ok(self.elapsed_ns())
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(NANOS_PER_MS)
    }

    fn subscribe_instant(&mut self, due: u64) -> Result<Resource<DynPollable>> {
        let timer = self.table.push(Timer)?;
        let pollable = subscribe(&mut self.table, timer)?;
        self.timers.insert(pollable.rep(), due);
        Ok(pollable)
    }

    fn subscribe_duration(&mut self, duration: u64) -> Result<Resource<DynPollable>> {
        self.subscribe_instant(self.elapsed_ns().saturating_add(duration))
    }
}

impl poll::Host for InstanceState {
    async fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> Result<Vec<u32>> {
        for pollable in &pollables {
            self.finish_read(pollable).await?;
        }
        let soonest = pollables.iter().map(|pollable| self.wait_ns(pollable)).min();
        let soonest = soonest.ok_or_else(|| wasmtime::format_err!("polled an empty list"))?;
        self.sleep(soonest.div_ceil(NANOS_PER_MS)).await?;
        let ready = (0..).zip(&pollables).filter(|(_, pollable)| self.wait_ns(pollable) == 0);
        Ok(ready.map(|(index, _)| index).collect())
    }
}

impl poll::HostPollable for InstanceState {
    async fn ready(&mut self, pollable: Resource<DynPollable>) -> Result<bool> {
        self.finish_read(&pollable).await?;
        Ok(self.wait_ns(&pollable) == 0)
    }

    async fn block(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        self.finish_read(&pollable).await?;
        self.sleep(self.wait_ns(&pollable).div_ceil(NANOS_PER_MS)).await
    }

    fn drop(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        self.timers.remove(&pollable.rep());
        poll::HostPollable::drop(&mut self.table, pollable)
    }
}

impl random::Host for InstanceState {
    fn get_random_bytes(&mut self, count: u64) -> Result<Vec<u8>> {
        self.random(count)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        Ok(self.random_u64())
    }
}

impl insecure::Host for InstanceState {
    fn get_insecure_random_bytes(&mut self, count: u64) -> Result<Vec<u8>> {
        self.random(count)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        Ok(self.random_u64())
    }
}

impl insecure_seed::Host for InstanceState {
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok((self.random_u64(), self.random_u64()))
    }
}
