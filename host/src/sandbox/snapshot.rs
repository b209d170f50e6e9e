//! Calls a component once, and writes its memory as it then is into a new component.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use wasmtime::Store;
use wasmtime::component::{Instance, Lift, WasmList};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use super::Sandbox;
use super::bindings::Pack;
use super::services::Setup;
use super::state::InstanceState;
use crate::error::{Error, Result, error};
use crate::hash::ContentDigest;
use crate::json::Json;

/// What a component is to do before its snapshot is taken.
pub(crate) struct Preparation {
    pub component: Bytes,
    /// Folders that it may read, each with the path at which it sees them.
    pub mounts: Vec<(PathBuf, &'static str)>,
    /// What its `invoke` is given.
    pub input: Json,
}

/// Blocks its thread. Fails with the component's own words if its `invoke` does.
pub(crate) async fn take_snapshot(
    sandbox: Arc<Sandbox>,
    preparation: Preparation,
    setup: Setup,
) -> Result<Vec<u8>> {
    let wizer = Wizer::new();
    let (layout, instrumented) =
        wizer.instrument_component(&preparation.component).map_err(stopped)?;
    let digest = ContentDigest::of(&instrumented).to_string();
    let program = sandbox.load(instrumented.into(), digest, None).await?;

    let wall_time = setup.wall_time.clone();
    let state = InstanceState::reading(setup, &preparation.mounts).map_err(stopped)?;
    let mut store = Store::new(program.pre.engine(), state);
    store.set_hostcall_fuel(usize::MAX);
    store.epoch_deadline_async_yield_and_update(1);
    store.set_epoch_deadline(1);
    let prepare = async {
        let instance = program.pre.instance_pre().instantiate_async(&mut store).await?;
        let pack = Pack::new(&mut store, &instance)?;
        let nodes = pack.packhost_pack_nodes();
        let outcome = nodes.call_invoke(&mut store, "", preparation.input.as_str()).await?;
        wasmtime::Result::<_>::Ok(outcome.map(|_| instance))
    };
    let prepared = wall_time.bound(prepare).await;
    store.data().log.finish();
    let instance = prepared
        .ok_or_else(|| {
            error!(Build, "the pack's top level does not end; move that work to a node")
        })?
        .map_err(stopped)?
        .map_err(|failure| error!(Build, "the pack cannot be loaded: {}", failure.message))?;

    let mut reader = InstanceReader { store, instance, failure: None };
    let snapshot = wizer.snapshot_component(&layout, &mut reader).await.map_err(stopped)?;
    reader.failure.map_or(Ok(snapshot), |why| Err(stopped(why)))
}

fn stopped(why: wasmtime::Error) -> Error {
    error!(Build, "the pack stopped while it was being loaded: {}", why.root_cause())
}

/// Calls the functions that Wizer has added. It takes no error from them, so one is kept here.
struct InstanceReader {
    store: Store<InstanceState>,
    instance: Instance,
    failure: Option<wasmtime::Error>,
}

impl InstanceReader {
    async fn call<T: Lift + 'static>(&mut self, interface: &str, name: &str) -> Option<T> {
        let Self { store, instance, failure } = self;
        let call = async {
            let interface = instance.get_export_index(&mut *store, None, interface);
            let index = instance.get_export_index(&mut *store, interface.as_ref(), name);
            let index = index.ok_or_else(|| wasmtime::format_err!("it has no `{name}`"))?;
            let function = instance.get_typed_func::<(), (T,)>(&mut *store, index)?;
            function.call_async(&mut *store, ()).await
        };
        call.await.map(|(value,)| value).map_err(|why| *failure = Some(why)).ok()
    }
}

impl ComponentInstanceState for InstanceReader {
    async fn call_func_ret_list_u8(
        &mut self,
        interface: &str,
        name: &str,
        contents: impl FnOnce(&[u8]) + Send,
    ) {
        let list = self.call::<WasmList<u8>>(interface, name).await;
        contents(list.map_or(&[], |list| list.as_le_slice(&self.store)));
    }

    async fn call_func_ret_s32(&mut self, interface: &str, name: &str) -> i32 {
        self.call(interface, name).await.unwrap_or_default()
    }

    async fn call_func_ret_s64(&mut self, interface: &str, name: &str) -> i64 {
        self.call(interface, name).await.unwrap_or_default()
    }

    async fn call_func_ret_f32(&mut self, interface: &str, name: &str) -> u32 {
        self.call(interface, name).await.map_or(0, f32::to_bits)
    }

    async fn call_func_ret_f64(&mut self, interface: &str, name: &str) -> u64 {
        self.call(interface, name).await.map_or(0, f64::to_bits)
    }
}
