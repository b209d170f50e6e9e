//! What a sandbox costs.

use std::time::Instant;

use packhost::internals::invoke_alone;
use packhost::{Config, Host, Json};
use packhost_tests::pack;
use wasmtime::component::{Component, ComponentType, Lift, Linker};
use wasmtime::{Engine, InstanceAllocationStrategy, PoolingAllocationConfig, Store};

use crate::Bench;
use crate::measure::{ROUNDS, Series, table, time};

const INPUT: &str = r#"{"terms":[1,2]}"#;

#[derive(ComponentType, Lift)]
#[component(record)]
struct NodeError {
    code: String,
    message: String,
    details: Option<String>,
}

async fn host_with_cache(folder: &tempfile::TempDir) -> Host {
    Host::new(Config::from_toml("cache = 'cache'", folder.path()).unwrap()).await.unwrap()
}

/// As wasmtime's guide to fast instantiation has it, with no limits, no WASI and no fiber.
fn bare_wasmtime() -> impl Fn() {
    let mut pool = PoolingAllocationConfig::new();
    pool.linear_memory_keep_resident(256 << 10).table_keep_resident(64 << 10);
    let engine = Engine::new(
        wasmtime::Config::new().allocation_strategy(InstanceAllocationStrategy::Pooling(pool)),
    )
    .unwrap();
    let component = Component::from_file(&engine, pack("arithmetic")).unwrap();
    let mut linker = Linker::<()>::new(&engine);
    let mut context = linker.instance("packhost:pack/context@0.1.0").unwrap();
    context.func_wrap("settings", |_, ()| Ok(("{}",))).unwrap();
    context.func_new("log", |_, _, _, _| Ok(())).unwrap();
    let pre = linker.instantiate_pre(&component).unwrap();
    let nodes = component.get_export_index(None, "packhost:pack/nodes@0.1.0");
    let invoke = component.get_export_index(nodes.as_ref(), "invoke").unwrap();
    move || {
        let mut store = Store::new(&engine, ());
        let instance = pre.instantiate(&mut store).unwrap();
        let function = instance
            .get_typed_func::<(&str, &str), (Result<String, NodeError>,)>(&mut store, invoke)
            .unwrap();
        let (output,) = function.call(&mut store, ("add", INPUT)).unwrap();
        assert_eq!(
            output.map_err(|error| (error.code, error.message, error.details)).unwrap(),
            "3"
        );
    }
}

pub async fn fresh(_: &Bench) {
    let folder = tempfile::tempdir().unwrap();
    let (host, bare, input) =
        (host_with_cache(&folder).await, bare_wasmtime(), Json::new(INPUT).unwrap());
    let (pack, [mut ours, mut theirs]) =
        (host.load_pack_file(pack("arithmetic")).await.unwrap(), <[Series; 2]>::default());
    for _ in 0..ROUNDS {
        ours.round(2000, || async { invoke_alone(&host, &pack, "add", &input).await.unwrap() })
            .await;
        theirs.round(2000, || async { bare() }).await;
    }
    table(
        "A fresh sandbox for a small Rust pack, with no store",
        &[("packhost", &ours), ("bare wasmtime", &theirs)],
    );
    ours.over(&theirs).at_most("times bare wasmtime", 1.5);
}

pub async fn languages(_: &Bench) {
    let (folder, input) = (tempfile::tempdir().unwrap(), Json::new("[]").unwrap());
    let (mut instances, mut loads) = (Vec::new(), Vec::new());
    for (language, name) in [
        ("Rust", "probe"),
        ("Python", "probe-python"),
        ("QuickJS", "probe-quickjs"),
        ("StarlingMonkey", "probe-js"),
    ] {
        let (mut series, mut load_times) = (Series::default(), Vec::new());
        for _ in 0..3 {
            let (host, start) = (host_with_cache(&folder).await, Instant::now());
            let pack = host.load_pack_file(pack(name)).await.unwrap();
            load_times.push(start.elapsed().as_secs_f64());
            series
                .round(300, || async { invoke_alone(&host, &pack, "steps", &input).await.unwrap() })
                .await;
        }
        loads.push(format!(
            "  loading {language} into a new host: {} cold, {} cached",
            time(load_times[0]),
            time(load_times[2])
        ));
        instances.push((language, series));
    }
    table(
        "A fresh instance that runs a node",
        &instances.iter().map(|(language, series)| (*language, series)).collect::<Vec<_>>(),
    );
    println!("{}", loads.join("\n"));
}
