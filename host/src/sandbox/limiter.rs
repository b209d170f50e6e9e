//! Counts memory over the whole instance. wasmtime's own limiter checks each memory alone.

use std::sync::Arc;

use bytesize::ByteSize;
use wasmtime::ResourceLimiter;

use super::engine::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLES};
use crate::calls::{Halt, RunError};
use crate::config::Limits;
use crate::share::{Account, Charge, Use};

pub(super) struct Limiter {
    limits: Limits,
    bytes: usize,
    table_elements: usize,
    charged: Charge,
}

impl Limiter {
    pub(super) fn new(limits: Limits, account: &Arc<Account>) -> Self {
        Self { limits, bytes: 0, table_elements: 0, charged: account.charge(Use::Sandbox) }
    }

    /// Traps rather than fail the growth, so that the run's error names the limit.
    fn charge(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > self.limits.memory {
            return Err(exceeded(
                "memory",
                format!("needs more than {} of memory", ByteSize(self.limits.memory as u64)),
            ));
        }
        self.charged.try_add(bytes).map_err(Halt::from)?;
        Ok(true)
    }
}

pub(super) fn exceeded(limit: &str, what: String) -> wasmtime::Error {
    Halt::from(RunError::over_limit("sandbox_memory_exceeded", limit, what)).into()
}

impl ResourceLimiter for Limiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.charge(desired.saturating_sub(current))
    }

    /// The host's own shortage must not show as a different path through a resumed run.
    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(Halt::from(RunError::new(
            "sandbox_memory_exceeded",
            format!("the pack's memory cannot grow: {error}"),
        ))
        .into())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let added = desired.saturating_sub(current);
        self.table_elements = self.table_elements.saturating_add(added);
        if self.table_elements > self.limits.table_elements {
            return Err(exceeded(
                "table_elements",
                format!("needs more than {} table elements", self.limits.table_elements),
            ));
        }
        self.charge(added * size_of::<usize>())
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}
