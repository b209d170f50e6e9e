//! The engine's settings, and the reasons for them.

use wasmtime::component::Component;
use wasmtime::{Config, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::config::Limits;
use crate::error::{Result, error};

/// The native stack that a pack's code may use. Interpreters recurse deeply.
const WASM_STACK_SIZE: usize = 1 << 20;
/// The rest of its fiber, for the host calls that run there.
const HOST_STACK_SIZE: usize = 2 << 20;

pub(super) const MAX_MEMORIES: u32 = 8;
/// Even a small component has a second table, for its import shims.
pub(super) const TABLES_PER_PLACE: u32 = 4;
pub(super) const MAX_TABLES: u32 = MAX_MEMORIES * TABLES_PER_PLACE;
/// A Python pack links each of its native libraries as a core instance.
pub(super) const MAX_CORE_INSTANCES: u32 = 200;
/// Clearing this much by hand is cheaper than faulting it in again.
const KEEP_RESIDENT: usize = 256 << 10;
/// All of this is cleared after each run, however small the table was.
const TABLE_KEEP_RESIDENT: usize = 8 << 10;
/// Likewise, for the top of a stack.
const STACK_KEEP_RESIDENT: usize = 32 << 10;

/// An engine with a pool of this many places, or with none where address space is short;
/// and which of the two it is.
pub(super) fn start(places: u32) -> wasmtime::Result<(Engine, bool)> {
    let (engine, is_pooled) = match Engine::new(config(true).allocation_strategy(pool(places))) {
        Ok(engine) => (engine, true),
        Err(why) => {
            tracing::info!(
                "there is no room for a pool of instances, so each is allocated on demand: {why:#}"
            );
            (Engine::new(&config(false))?, false)
        }
    };
    Ok((engine, is_pooled))
}

pub(super) fn config(is_pooled: bool) -> Config {
    let mut config = Config::new();
    if !is_pooled {
        // Bounds are then checked in code, not by 4 GiB of guard pages for each memory.
        config
            .memory_reservation(0)
            .memory_guard_size(64 << 10)
            .memory_reservation_for_growth(16 << 20);
    }
    config
        .epoch_interruption(true)
        .max_wasm_stack(WASM_STACK_SIZE)
        .async_stack_size(WASM_STACK_SIZE + HOST_STACK_SIZE)
        // Otherwise each stack in the pool stays as deep as it ever was, at no tenant's cost.
        .async_stack_zeroing(is_pooled)
        .wasm_memory64(false)
        // Only native debuggers read it, and LLVM's libunwind takes quadratic time to forget it.
        .native_unwind_info(false)
        // A run must repeat itself when it is resumed, on any machine.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true);
    config
}

fn pool(places: u32) -> InstanceAllocationStrategy {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(places)
        .total_stacks(places)
        .total_memories(places)
        .total_tables(places * TABLES_PER_PLACE)
        .total_core_instances(places * MAX_CORE_INSTANCES)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(Limits::MAX_TABLE_ELEMENTS)
        .max_core_instance_size(8 << 20)
        .max_component_instance_size(16 << 20)
        .linear_memory_keep_resident(KEEP_RESIDENT)
        .table_keep_resident(TABLE_KEEP_RESIDENT)
        .async_stack_keep_resident(STACK_KEEP_RESIDENT);
    InstanceAllocationStrategy::Pooling(pool)
}

/// A component with many memories or tables takes several places, so that it cannot drain the pool.
pub(super) fn places_for(component: &Component) -> Result<u32> {
    match component.resources_required() {
        Some(needs) if needs.num_memories <= MAX_MEMORIES && needs.num_tables <= MAX_TABLES => {
            Ok(needs.num_memories.max(needs.num_tables.div_ceil(TABLES_PER_PLACE)).max(1))
        }
        Some(_) => {
            Err(error!(Pack, "it has more than {MAX_MEMORIES} memories or {MAX_TABLES} tables"))
        }
        None => Err(error!(Pack, "it imports a core module, which the host does not offer")),
    }
}
