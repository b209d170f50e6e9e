//! The library's seams: providers, events, a mounted API, tenants from untrusted text, and spans.

use std::sync::{Arc, Mutex};

use packhost::{
    Config, Decision, EffectState, ErrorKind, Json, ProvidedCall, ProviderError, RunStatus,
    Service, Tenant, Tenants, ToolCall, ToolProvider,
};
use packhost_tests::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

const PROVIDED: &str = "[servers.s]\nprovider = true\ntools.read.safety_tier = 'read'\n";
const RESULT: &str = r#"{"content":[], "n":12345678901234567890123}"#;

/// Does what each tool's name says, and keeps the calls.
#[derive(Default)]
struct Tools(Mutex<Vec<String>>);

#[packhost::async_trait]
impl ToolProvider for Tools {
    async fn list_tools(&self, _: &str) -> Result<Vec<Json>, ProviderError> {
        Ok(["read", "write"]
            .map(|name| json!({ "name": name, "inputSchema": { "type": "object" } }).into())
            .into())
    }

    async fn call_tool(&self, call: ProvidedCall) -> Result<Json, ProviderError> {
        self.0.lock().unwrap().push(format!("{} {} {}", call.tenant, call.name, call.arguments));
        match call.name.as_str() {
            "invalid" => Err(ProviderError::Invalid("no".into())),
            "unavailable" => Err(ProviderError::Unavailable("no".into())),
            "unknown" => Err(ProviderError::Unknown("no".into())),
            "panic" => panic!("as the test asked"),
            "hang" => std::future::pending().await,
            _ => Ok(Json::new(RESULT).unwrap()),
        }
    }
}

#[tokio::test]
async fn a_providers_tools_have_grants_and_the_ledger() {
    let project = Project::new(format!("{PROVIDED}[tenants.a.servers.s]\ntools = ['write']"));
    let tools = Arc::new(Tools::default());
    let host = project.host_builder().provider("s", tools.clone()).build().await.unwrap();
    let tenant = host.tenant("a").await.unwrap();
    let probe = host.load_pack_file(pack("probe")).await.unwrap();

    let write = keyed("write", json!({ "n": 1 }), "k");
    let run = tenant.run(&probe, "steps", json!([write, write, call("read", json!({}))])).await;

    let seen: Value = run.unwrap().output.unwrap().parse().unwrap();
    assert_eq!([seen[0].raw(), seen[1].raw()], [RESULT; 2]);
    assert_eq!(seen[2]["code"], "forbidden");
    assert_eq!(*tools.0.lock().unwrap(), [r#"a write {"n":1}"#]);
    let catalog = tenant.tools().await.unwrap();
    assert_eq!(catalog.iter().map(|tool| &tool.tool_id).collect::<Vec<_>>(), ["mcp:s.write"]);
    host.shutdown().await;
}

#[tokio::test]
async fn a_providers_failure_says_what_became_of_the_write() {
    let project = Project::new(format!("{PROVIDED}timeout = '1s'"));
    let tools = Arc::new(Tools::default());
    let host = project.host_builder().provider("s", tools.clone()).build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    for (tool, state, sends) in [
        ("invalid", EffectState::Answered, 1),
        ("unavailable", EffectState::NotSent, 2),
        ("unknown", EffectState::Unknown, 1),
        ("panic", EffectState::Unknown, 1),
        ("hang", EffectState::Unknown, 1),
    ] {
        for _ in 0..2 {
            tenant.call(ToolCall::new("s", tool).idempotency_key("k")).await.unwrap().unwrap_err();
        }
        let effects = tenant.effects(None, 10).await.unwrap();
        assert_eq!(effects.iter().find(|effect| effect.tool == tool).unwrap().state, state);
        assert_eq!(tools.0.lock().unwrap().drain(..).count(), sends, "{tool}");
    }
    host.shutdown().await;
}

#[tokio::test]
async fn a_provider_and_its_declaration_need_each_other() {
    let undeclared = Project::new("").host_builder().provider("s", Arc::new(Tools::default()));
    assert_contains!(undeclared.build().await.err().unwrap(), "`provider = true`");
    assert_contains!(Project::new(PROVIDED).run(&["check"]).exited(1).stdout, "provider");
}

#[tokio::test]
async fn a_started_run_can_be_followed_through_a_wait() {
    let server = Scripted::plain();
    let project = Project::new(server.config() + "tools.write.approval = 'always'");
    let host = project.host_builder().build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    let probe = host.load_pack_file(pack("probe")).await.unwrap();

    let started = tenant.start(&probe, "steps", json!([call("write", json!({}))])).await.unwrap();
    let run_id = started.run_id().to_owned();
    let mut events = tenant.events(&run_id);
    let mut kinds = Vec::new();
    while let Some(event) = events.next().await.unwrap() {
        assert_eq!(event.sequence, kinds.len() as u64);
        kinds.push(event.kind);
        if event.kind == "node.suspended" {
            let id = event.payload.parse::<Value>().unwrap()["interruptId"].take();
            tenant.decide(id.as_str().unwrap(), Decision::Accept, "a test").await.unwrap();
            tenant.resume(&run_id).await.unwrap();
        }
    }

    let expected = "run.started node.started interrupt.requested node.suspended interrupt.resolved node.resumed \
        negotiation.decided tool.session-opened tool.session-closed node.completed run.completed";
    assert_eq!(kinds.join(" "), expected);
    assert_eq!(started.outcome().await.unwrap().status, RunStatus::WaitingApproval);
    assert_eq!(
        tenant.events(&run_id).after(9).next().await.unwrap().unwrap().kind,
        "run.completed"
    );
    assert_eq!(tenant.events("local/none").next().await.unwrap_err().kind(), ErrorKind::NotFound);
    host.shutdown().await;
}

struct OneTenant(Arc<Tenant>);

#[packhost::async_trait]
impl Tenants for OneTenant {
    async fn tenant(&self, name: &str) -> packhost::Result<Option<Arc<Tenant>>> {
        Ok((name == "a").then(|| self.0.clone()))
    }

    async fn all(&self) -> packhost::Result<Vec<Arc<Tenant>>> {
        Ok(vec![self.0.clone()])
    }
}

#[test]
fn the_api_is_mounted_under_a_prefix_with_its_guards_and_resumes_its_runs() {
    let server = Scripted::plain();
    let project = Project::new(format!(
        "packs = [{:?}]\n{}tools.write.approval = 'always'",
        pack("probe"),
        server.config()
    ));
    let config = Config::from_toml(&project.read("packhost.toml"), project.folder()).unwrap();
    let table = format!(
        "keys = [{{ {}, scopes = ['runs', 'approve'] }}]\nservers.s = {{}}",
        key_line("key")
    );
    let tenant = Tenant::from_toml(&config, "a", &table).unwrap();
    assert!(tenant.key(&Sha256::digest("key").into()).is_some());

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let service = runtime
        .block_on(Service::new(project.host_builder().tenants(Arc::new(OneTenant(tenant.into())))))
        .unwrap();
    let app = axum::Router::new()
        .nest("/{region}/packhost", service.router())
        .fallback(|| async { "the embedder's" });
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    runtime.spawn(axum::serve(listener, app).into_future());
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let running = runtime.spawn(service.run(async { drop(stopped.await) }));
    let send = |key: &str, request: &str, body: Value| {
        Answer::fetch(&address, key, request, body.to_string().as_bytes()).unwrap()
    };
    let get = |path: &str| send("key", &format!("GET {path}"), json!({})).is(200);

    assert_eq!(get("/eu/packhost/other").body, "the embedder's");
    let run =
        json!({ "workflowId": "private.test.probe.steps", "inputs": [call("write", json!({}))] });
    assert_eq!(
        send("wrong", "POST /eu/packhost/runs", run.clone()).refusal(),
        "401 unauthenticated"
    );
    assert_eq!(send("key", "GET /eu/packhost/packs", json!({})).refusal(), "403 forbidden");
    let created = send("key", "POST /eu/packhost/runs", run).is(201).json();
    let url = created["statusUrl"].as_str().unwrap();
    eventually("it waits", || get(url).json()["status"] == "waiting-approval");
    let id = get("/eu/packhost/interrupts").json()["interrupts"][0]["interruptId"].take();
    let decision = json!({ "resumeValue": { "interruptId": id, "action": "accept" } });
    send("key", &format!("POST {url}/interrupts/steps"), decision).is(200);
    eventually("it completes", || get(url).json()["status"] == "completed");

    drop(stop);
    runtime.block_on(running).unwrap().unwrap();
}

const OFFERED: &str = r#"
    [limits]
    cpu_time = "5s"
    [servers]
    open.url = "https://open.example.com/mcp"
    hidden.url = "https://hidden.example.com/mcp"
    bearer = { url = "https://bearer.example.com/mcp", bearer = { env = "TOKEN" } }
    query.url = "https://query.example.com/mcp?api_key=hunter2"
    local.command = "server"
    docker = { command = "docker", args = ["run", "-e", "GITHUB_TOKEN=hunter2"] }
    bridge = { command = "bridge", args = ["--header", "Authorization: Bearer hunter2"] }
    short = { command = "server", env.DB_PASS = "hunter2" }
"#;

#[test]
fn untrusted_text_can_narrow_what_is_offered_and_reach_nothing_of_the_operators() {
    let config = Config::from_toml(OFFERED, ".").unwrap();
    let read = |text: &str| {
        Tenant::from_untrusted_toml(
            &config,
            "a",
            text,
            &["open", "bearer", "query", "local", "docker", "bridge", "short"],
        )
    };
    for allowed in [
        "",
        "\u{feff}servers.open.tools = ['a']\r\nlimits.cpu_time = '1s'\r\nsettings.pack.a = 1",
        "servers.bearer.bearer = 'own'",
        "servers.bearer.headers.Authorization = 'Bearer own'",
    ] {
        read(allowed).unwrap();
    }
    let keys = format!("keys = [{{ {}, scopes = ['runs'] }}]", key_line("key"));
    for (text, named) in [
        ("servers.hidden = {}", "hidden"),
        ("servers.open.bearer = { env = 'HOME' }", "look a secret up"),
        ("servers.open.bearer = { file = '/etc/hostname' }", "look a secret up"),
        ("servers.open.headers.X-Key = { command = ['id'] }", "look a secret up"),
        ("servers.open.headers.X-Key = { vault = 'other' }", "look a secret up"),
        ("servers.open.url = 'https://own.example.com'", "`url`"),
        ("servers.open.client_key = 'key.pem'", "`client_key`"),
        ("servers.open.oauth = { client_id = 'a', client_secret = { env = 'HOME' } }", "`oauth`"),
        ("servers.local.args = ['--root=/']", "`args`"),
        ("servers.local.env.LD_PRELOAD = 'own.so'", "`env`"),
        ("servers.bearer = {}", "operator's credential"),
        ("servers.query = {}", "operator's credential"),
        ("servers.docker = {}", "operator's credential"),
        ("servers.bridge = {}", "operator's credential"),
        ("servers.short = {}", "operator's credential"),
        ("servers.open.headers.X-Forwarded-User = 'root'", "`X-Forwarded-User`"),
        ("servers.open.headers.X-Auth-Role = 'admin'", "`X-Auth-Role`"),
        ("servers.bearer.shared_credential = true", "`shared_credential`"),
        ("limits.cpu_time = '6s'", "cpu_time"),
        ("limits.queued_runs = 1001", "queued_runs"),
        (&keys, "`keys`"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert_contains!(error, named);
        assert!(!error.contains("hunter2"));
    }
}

/// Keeps each span's path from the root, and its fields.
struct Spans(Arc<Mutex<Vec<String>>>);

impl<S: tracing::Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Spans {
    fn on_new_span(
        &self,
        new: &tracing::span::Attributes<'_>,
        id: &tracing::Id,
        context: Context<'_, S>,
    ) {
        if new.metadata().target().starts_with("packhost") {
            let path: Vec<_> =
                context.span_scope(id).unwrap().from_root().map(|span| span.name()).collect();
            self.0.lock().unwrap().push(format!("{} {}", path.join("/"), new.values()));
        }
    }
}

#[tokio::test]
async fn each_run_call_and_commit_has_a_span_without_arguments() {
    let spans = Arc::new(Mutex::new(Vec::new()));
    // With one subscriber, tracing would let another test's thread turn these spans off for good.
    let _other = tracing::Dispatch::new(tracing_subscriber::registry());
    let _own =
        tracing::subscriber::set_default(tracing_subscriber::registry().with(Spans(spans.clone())));
    let project = Project::new(PROVIDED);
    let host =
        project.host_builder().provider("s", Arc::new(Tools::default())).build().await.unwrap();
    let probe = host.load_pack_file(pack("probe")).await.unwrap();
    let steps = json!([call("write", json!({ "text": "private words" }))]);

    let run = host.tenant("local").await.unwrap().run(&probe, "steps", steps).await.unwrap();
    host.shutdown().await;

    let spans = spans.lock().unwrap().join("\n");
    for (path, field) in [
        ("run ", run.run_id.as_str()),
        ("run/call ", "write"),
        ("run/call/commit ", "claim_write"),
        ("run/call/commit ", "settle_write"),
        ("run/commit ", "finish_run"),
    ] {
        assert!(
            spans.lines().any(|span| span.starts_with(path) && span.contains(field)),
            "{path}{field} in {spans}"
        );
    }
    assert!(!spans.contains("private words"));
}
