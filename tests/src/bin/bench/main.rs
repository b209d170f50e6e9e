//! `make bench`: packhost beside its peers. Arguments choose rows by name; docs/performance.md has the method.

mod api;
mod bare;
mod bare_tables;
mod calls;
mod code_mode;
mod crowds;
mod distance;
mod fairness;
mod listings;
mod measure;
mod ratio;
mod restate;
mod runs;
mod sandbox;
mod scripts;
mod server;
mod sleepers;
mod tenants;

use std::path::PathBuf;
use std::process::Stdio;

use packhost::{Host, Observer, Pack, TenantHost};
use packhost_tests::{Database, Project, Running, in_repository, key_line, pack};
use serde_json::{Value, json};

/// The binary's, for the host and its peers alike.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CALLS: &str = "private.test.bench.calls";
const PROBE: &str = "private.test.probe.steps";

type OpenStore = fn() -> Database;
const STORES: [(&str, OpenStore); 2] =
    [("SQLite", Database::sqlite), ("PostgreSQL", Database::postgres)];

/// The loopback server, which every row shares.
pub struct Bench {
    url: String,
    _server: Running,
}

/// A host in this process, with the benchmarks' pack.
struct Embedded {
    host: Host,
    tenant: TenantHost,
    pack: Pack,
    _project: Project,
}

/// The pack's input, whose `size` and `delay_ms` are also the tool's arguments.
fn work(tool: &str, count: usize, size: usize, delay_ms: u64) -> Value {
    json!({ "tool": tool, "count": count, "size": size, "delay_ms": delay_ms })
}

/// A tenant whose key is its name.
fn tenant(name: &str, servers: &[&str]) -> String {
    let key = format!("{{ {}, scopes = ['runs', 'tools', 'packs', 'scripts'] }}", key_line(name));
    let grants: String = servers.iter().map(|id| format!(", servers.{id} = {{}}")).collect();
    format!("tenants.{name} = {{ keys = [{key}]{grants} }}\n")
}

/// A peer's program, from whichever npm package of this scope was installed for this platform.
fn peer_program(scope: &str, name: &str) -> PathBuf {
    let packages = in_repository(".tools/bench/node_modules").join(scope).read_dir().unwrap();
    let mut candidates = packages.map(|package| package.unwrap().path().join("bin").join(name));
    candidates.find(|program| program.exists()).unwrap()
}

impl Bench {
    fn start() -> Self {
        let server = Running::start(
            std::process::Command::new(std::env::current_exe().unwrap())
                .arg("--server")
                .stdin(Stdio::piped()),
        );
        server.wait_for("\n");
        Self { url: server.output(None).stdout.trim().into(), _server: server }
    }

    /// With the defaults, but for `rest`.
    fn project(&self, database: &Database, rest: &str) -> Project {
        let server =
            format!("servers.s.url = {:?}\nservers.s.tools.read.safety_tier = 'read'", self.url);
        database.project(format!(
            "lease = '30s'\nlisten = '127.0.0.1:0'\npacks = {:?}\n{server}\n{rest}",
            ["bench", "probe"].map(pack)
        ))
    }

    async fn embed(
        &self,
        database: &Database,
        observer: Option<std::sync::Arc<dyn Observer>>,
    ) -> Embedded {
        let project = self.project(database, "");
        let host = observer
            .into_iter()
            .fold(project.host_builder(), |builder, observer| builder.observer(observer))
            .build()
            .await
            .unwrap();
        let (tenant, pack) =
            (host.tenant("local").await.unwrap(), host.packs().await.unwrap()[0].clone());
        Embedded { host, tenant, pack, _project: project }
    }
}

impl Embedded {
    async fn run(&self, node: &str, input: &Value) {
        let run = self.tenant.run(&self.pack, node, input.clone()).await.unwrap();
        assert!(run.output.is_some(), "{run:?}");
    }
}

async fn rows(chosen: Vec<String>) {
    let bench = Bench::start();
    macro_rules! rows {
        ($($module:ident::$name:ident),*) => {$(
            if chosen.is_empty() || chosen.iter().any(|name| name == stringify!($name)) {
                Box::pin($module::$name(&bench)).await;
            }
        )*};
    }
    rows!(
        calls::read,
        sandbox::fresh,
        runs::sqlite,
        runs::postgres,
        restate::restate,
        calls::fan_out,
        calls::command,
        calls::large,
        scripts::script,
        scripts::eval,
        code_mode::code_mode
    );
    rows!(
        crowds::slow_server,
        crowds::slow_scripts,
        crowds::parked,
        sleepers::sleepers,
        sleepers::due,
        sleepers::parks,
        crowds::spinning,
        fairness::fairness,
        listings::listings,
        tenants::tenants,
        tenants::rules,
        distance::distance,
        distance::nearby,
        distance::silence,
        crowds::stored,
        sandbox::languages,
        runs::http
    );
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments == ["--server"] {
        return server::serve();
    } else if arguments == ["--stdio"] {
        return server::serve_stdio();
    }
    server::allow_many_sockets();
    // In a task, as an application's own code would be, and not on the thread that blocks on it.
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(runtime.spawn(rows(arguments))).unwrap();
}
