//! What a script costs, from its source to its result.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use packhost_tests::{Database, Project, Running, Serving, binary, eventually, in_repository};
use serde_json::json;

use crate::api::{Api, unused_address};
use crate::calls::typescript;
use crate::measure::{LONG_ROUNDS, ROUNDS, Series, table, time};
use crate::{Bench, peer_program};

/// Makes each script differ from all before it, so that nothing can be cached.
static NUMBER: AtomicU64 = AtomicU64::new(0);

/// A script with one call on `tools`, and its output.
fn fresh_source(tools: &str) -> (String, u64) {
    let number = NUMBER.fetch_add(1, Ordering::Relaxed);
    (
        format!(
            "const text = await {tools}.read({{ size: 200 }});\nreturn text.length + {number};"
        ),
        200 + number,
    )
}

async fn submit(api: &Api, tools: &str) {
    let (code, output) = fresh_source(tools);
    let answer = api.clone().send("/scripts".into(), Some(json!({ "code": code }))).await;
    assert_eq!(answer["output"], output, "{answer}");
}

/// Gives the process, and its address.
fn start_workerd(bench: &Bench, project: &Project) -> (Running, String) {
    let installed = in_repository(".tools/bench/node_modules");
    let library = installed
        .join("@cloudflare/codemode/dist")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path());
    let scripts = library.filter(|path| path.extension().is_some_and(|it| it == "js"));
    let mut files: Vec<_> = scripts
        .map(|path| (path.file_name().unwrap().to_str().unwrap().to_owned(), path))
        .collect();
    files.insert(0, ("worker.js".into(), in_repository("tests/peers/bench/worker.js")));
    files.push(("acorn".into(), installed.join("acorn/dist/acorn.mjs")));
    let module = |(name, path): &(String, _)| {
        std::fs::copy(path, project.path(name)).unwrap();
        format!("(name = {name:?}, esModule = embed {name:?})")
    };
    let modules = files.iter().map(module).collect::<Vec<_>>().join(", ");
    let address = unused_address().to_string();
    let server = bench.url.trim_start_matches("http://").trim_end_matches("/mcp");
    project.write(
        "config.capnp",
        format!(
            r#"using Workerd = import "/workerd/workerd.capnp";
            const config :Workerd.Config = (
              sockets = [(name = "http", address = "{address}", http = (), service = "main")],
              services = [
                (name = "server", external = (address = "{server}", http = ())),
                (name = "main", worker = (compatibilityDate = "2026-06-01", modules = [{modules}],
                  bindings = [(name = "LOADER", workerLoader = ()), (name = "SERVER", service = "server")]))]);"#
        ),
    );
    let mut workerd = project.command(peer_program("@cloudflare", "workerd"));
    let workerd = Running::start(workerd.args(["serve", "config.capnp", "--experimental"]));
    eventually("workerd listens", || std::net::TcpStream::connect(&address).is_ok());
    (workerd, address)
}

pub async fn script(bench: &Bench) {
    const COUNT: usize = 20;
    let database = Database::sqlite();
    let project = bench.project(&database, "");
    let host = Serving::start(&project);
    let (_workerd, address) = start_workerd(bench, &project);
    let (ours, theirs) = (Api::new(&host, &host.key), Api::at(&address));
    let mut monty = Command::new(in_repository(".tools/bench/python/bin/python"));
    monty.arg(in_repository("tests/peers/bench_monty.py")).args([&bench.url, "300"]);

    Series::default().round(50, || submit(&ours, "tools.s")).await;
    Series::default().round(50, || submit(&theirs, "codemode")).await;
    let mut series = <[Series; 3]>::default();
    // Many short rounds, since the ratio is close to its target.
    for round in 0..5 * ROUNDS {
        series[0].round(COUNT, || submit(&ours, "tools.s")).await;
        series[1].round(COUNT, || submit(&theirs, "codemode")).await;
        if round % ROUNDS == 0 {
            series[2].script(&mut monty);
        }
    }
    let names = ["packhost, over HTTP", "workerd, over HTTP", "Monty, with no HTTP"];
    table(
        "A fresh script with one call, source to result",
        &names.into_iter().zip(&series).collect::<Vec<_>>(),
    );
    series[0].over(&series[1]).at_most("times workerd", 0.5);
}

pub async fn eval(bench: &Bench) {
    let database = Database::sqlite();
    let project = bench.project(&database, "cache = 'empty'");
    let finish = |command: &mut Command| {
        assert!(command.output().unwrap().status.success());
        std::future::ready(())
    };
    let eval =
        || finish(project.command(binary("packhost")).args(["eval", &fresh_source("tools.s").0]));
    let [mut first, mut evals, mut saves, mut node] = <[Series; 4]>::default();
    first.round(1, eval).await;

    project.write("script.ts", "0");
    let mut watch = project.command(binary("packhost"));
    let mut watch = watch
        .args(["run", "script.ts", "--watch"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut results = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    results.next();
    let mut save = |pause: u64| {
        // A different pause each time, so that saves fall all over the interval at which files are polled.
        std::thread::sleep(Duration::from_millis(100 + 7 * pause));
        let (code, output) = fresh_source("tools.s");
        let start = Instant::now();
        project.write("script.ts", code.replace("const text", "const text: string"));
        assert_eq!(results.next(), Some(output.to_string()));
        start.elapsed().as_secs_f64()
    };
    for _ in 0..LONG_ROUNDS {
        evals.round(10, eval).await;
        let times: Vec<_> = (0..5).map(&mut save).collect();
        saves.add_times(times);
        node.round(2, || finish(&mut typescript(bench, 0))).await;
    }
    watch.kill().and_then(|()| watch.wait()).unwrap();

    let script = ("Node and the TypeScript SDK", &node);
    table("`packhost eval` with one call, whole process", &[("packhost", &evals), script]);
    evals.over(&node).at_most("times the script", 0.15);
    println!("  the very first, which compiles the engine and stores it: {}", time(first.median()));
    table("From saving a .ts file to its result, under --watch", &[("packhost", &saves), script]);
    saves.over(&node).at_most("times the script", 1.0);
}
