//! What the host keeps for one instance.

use std::collections::HashMap;
use std::sync::Arc;

use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::io::poll::HostPollable;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use super::limiter::Limiter;
use super::log::{Log, Stream};
use super::services::Setup;
use crate::calls::{Answer, Halt, Request, RunError};
use crate::scripts::Script;

pub(super) const NANOS_PER_MS: u64 = 1_000_000;
const MAX_RANDOM_BYTES: u64 = 16 << 20;

pub(super) struct InstanceState {
    pub setup: Setup,
    pub script: Option<Arc<Script>>,
    pub limiter: Limiter,
    pub log: Log,
    pub table: ResourceTable,
    /// The clock when the run began, which is zero on WASI's monotonic clock.
    pub started_at: u64,
    /// For each WASI timer's handle, when it is due on the monotonic clock.
    pub timers: HashMap<u32, u64>,
    /// A named algorithm, since a resumed run must draw the same bytes under any later release.
    random: ChaCha20Rng,
    /// Made on first use: it is slow to make, and most Rust packs never need it.
    wasi: Option<Box<WasiCtx>>,
    has_folders: bool,
}

impl InstanceState {
    pub(super) fn new(setup: Setup, script: Option<Arc<Script>>) -> Self {
        let log = Log::new(setup.services.clone(), setup.limits.log_size);
        let mut table = ResourceTable::new();
        table.set_max_capacity(setup.limits.handles);
        Self {
            limiter: Limiter::new(setup.limits, &setup.account),
            started_at: setup.services.now_ms(),
            timers: HashMap::new(),
            random: ChaCha20Rng::from_seed(setup.seed),
            setup,
            script,
            log,
            table,
            wasi: None,
            has_folders: false,
        }
    }

    /// For a build, which unlike a run may read folders.
    #[cfg(feature = "cli")]
    pub(super) fn reading(
        setup: Setup,
        mounts: &[(std::path::PathBuf, &str)],
    ) -> wasmtime::Result<Self> {
        let state = Self::new(setup, None);
        let mut wasi = granting_nothing(&state.log);
        wasi.allow_blocking_current_thread(true);
        for (folder, seen_as) in mounts {
            wasi.preopened_dir(folder, seen_as, wasmtime_wasi::FsPerms::ReadOnly)?;
        }
        Ok(Self { wasi: Some(wasi.build().into()), has_folders: true, ..state })
    }

    /// As [`Services::step`](super::services::Services::step).
    pub(super) async fn step(
        &mut self,
        requests: Vec<Request>,
        by_name: Vec<usize>,
    ) -> wasmtime::Result<Vec<Answer>> {
        self.log.forget_last_words();
        Ok(self.setup.services.step(requests, by_name).await?)
    }

    pub(super) async fn ask(&mut self, request: Request) -> wasmtime::Result<Answer> {
        self.step(vec![request], Vec::new())
            .await?
            .pop()
            .ok_or_else(|| wasmtime::format_err!("a request went unanswered"))
    }

    pub(super) async fn sleep(&mut self, ms: u64) -> wasmtime::Result<()> {
        if ms > 0 {
            drop(self.ask(Request::Sleep { ms }).await?);
        }
        Ok(())
    }

    pub(super) fn random(&mut self, count: u64) -> wasmtime::Result<Vec<u8>> {
        if count > MAX_RANDOM_BYTES {
            let message =
                format!("the pack asked for {count} random bytes at once; the limit is 16 MiB");
            return Err(Halt::from(RunError::new("sandbox_memory_exceeded", message)).into());
        }
        let mut bytes = vec![0; count as usize];
        self.random.fill_bytes(&mut bytes);
        Ok(bytes)
    }

    pub(super) fn random_u64(&mut self) -> u64 {
        self.random.next_u64()
    }

    pub(super) fn elapsed_ns(&self) -> u64 {
        self.setup.services.now_ms().saturating_sub(self.started_at).saturating_mul(NANOS_PER_MS)
    }

    /// Waits for the read of a file, if that is what this stands for. Only a build has files.
    pub(super) async fn finish_read(
        &mut self,
        pollable: &Resource<DynPollable>,
    ) -> wasmtime::Result<()> {
        if self.has_folders {
            HostPollable::block(&mut self.table, Resource::new_borrow(pollable.rep())).await?;
        }
        Ok(())
    }

    /// With nothing granted, all that is not a timer is always ready.
    pub(super) fn wait_ns(&self, pollable: &Resource<DynPollable>) -> u64 {
        self.timers.get(&pollable.rep()).map_or(0, |due| due.saturating_sub(self.elapsed_ns()))
    }
}

impl WasiView for InstanceState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| granting_nothing(&self.log).build().into());
        WasiCtxView { ctx, table: &mut self.table }
    }
}

/// No folders, variables or arguments are given, and stdin is closed.
fn granting_nothing(log: &Log) -> WasiCtxBuilder {
    let mut wasi = WasiCtx::builder();
    wasi.stdout(log.pipe(Stream::Stdout))
        .stderr(log.pipe(Stream::Stderr))
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false);
    wasi
}
