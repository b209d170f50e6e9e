//! The host's side of the interface `source` in `engine/wit`, by which an engine reads its script.

use std::sync::Arc;

use wasmtime::component::Linker;
use wasmtime::{Result, StoreContextMut};

use super::state::InstanceState;
use crate::json::Json;
use crate::scripts::Script;

type Store<'a> = StoreContextMut<'a, InstanceState>;

pub(super) fn add_to_linker(linker: &mut Linker<InstanceState>) -> Result<()> {
    let mut source = linker.instance("packhost:engine/source@0.1.0")?;
    source.func_wrap("main", |store: Store<'_>, (): ()| Ok((script(&store)?.main.clone(),)))?;
    source.func_wrap("about", |store: Store<'_>, (): ()| {
        Ok((Json::of(&script(&store)?.about).to_string(),))
    })?;
    source.func_wrap("read", |store: Store<'_>, (path,): (String,)| {
        Ok((script(&store)?.files.get(&path).cloned(),))
    })?;
    source.func_wrap("resolve", |store: Store<'_>, (importer, specifier): (String, String)| {
        let imports = script(&store)?.imports.get(&importer);
        Ok((imports.and_then(|imports| imports.get(&specifier)).cloned(),))
    })
}

fn script<'a>(store: &'a Store<'_>) -> Result<&'a Arc<Script>> {
    store
        .data()
        .script
        .as_ref()
        .ok_or_else(|| wasmtime::format_err!("it is an engine with no script"))
}
