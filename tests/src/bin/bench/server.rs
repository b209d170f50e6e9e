//! A fast MCP server: its tools answer with `size` bytes of text after `delay_ms`.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::Deserialize;
use serde_json::{Value, json};

static RESULTS: LazyLock<Mutex<HashMap<usize, Bytes>>> = LazyLock::new(Mutex::default);
static DELAYED: AtomicUsize = AtomicUsize::new(0);

#[derive(Deserialize)]
struct Request {
    id: Option<Value>,
    method: String,
    #[serde(default)]
    params: Params,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Params {
    arguments: Arguments,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    size: usize,
    delay_ms: u64,
}

pub fn allow_many_sockets() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
}

/// Prints its URL, and exits when its stdin closes.
#[tokio::main(flavor = "current_thread")]
pub async fn serve() {
    allow_many_sockets();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        std::process::exit(0);
    });
    let delayed = get(|| async { DELAYED.load(Ordering::Relaxed).to_string() });
    let router = axum::Router::new()
        .route("/mcp", post(answer))
        .route("/mcp/many", post(answer_with_many_tools))
        .route("/mcp/delayed", delayed)
        .layer(axum::extract::DefaultBodyLimit::disable());
    axum::serve(listener.tap_io(|socket| socket.set_nodelay(true).unwrap()), router).await.unwrap();
}

/// The same server, on stdin and stdout.
#[tokio::main(flavor = "current_thread")]
pub async fn serve_stdio() {
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let reply = axum::body::to_bytes(answer(line.into()).await.into_body(), usize::MAX).await;
        let mut stdout = std::io::stdout();
        stdout.write_all(&reply.unwrap()).and_then(|()| stdout.write_all(b"\n")).unwrap();
    }
}

async fn answer_with_many_tools(body: Bytes) -> Response {
    let Request { id, method, .. } = serde_json::from_slice(&body).unwrap();
    if method != "tools/list" {
        return answer(body).await;
    }
    let field = json!({ "type": "string", "description": "What the tool is to work on." });
    let schema = json!({ "type": "object", "properties": { "a": field, "b": field, "c": field } });
    let tools: Vec<_> = (0..10_000)
        .map(|n| json!({ "name": format!("tool_{n}"), "inputSchema": schema }))
        .collect();
    let result = json!({ "tools": tools, "ttlMs": 3_600_000, "cacheScope": "public" });
    axum::Json(json!({ "jsonrpc": "2.0", "id": id, "result": result })).into_response()
}

async fn answer(body: Bytes) -> Response {
    let Request { id: Some(id), method, params } = serde_json::from_slice(&body).unwrap() else {
        return axum::http::StatusCode::ACCEPTED.into_response();
    };
    let cached = |mut result: Value| {
        (result["resultType"], result["ttlMs"], result["cacheScope"]) =
            ("complete".into(), 3_600_000.into(), "public".into());
        Bytes::from(result.to_string())
    };
    let result = match method.as_str() {
        "tools/call" => call(params.arguments).await,
        "tools/list" => cached(
            json!({ "tools": (["read", "write"].map(|name| json!({ "name": name, "inputSchema": { "type": "object" } }))) }),
        ),
        _ => cached(json!({
            "supportedVersions": ["2026-07-28"],
            "capabilities": { "tools": {} },
            "_meta": { "io.modelcontextprotocol/serverInfo": { "name": "bench", "version": "1" } },
        })),
    };
    let parts = [
        format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#).into(),
        result,
        Bytes::from_static(b"}"),
    ];
    let length: usize = parts.iter().map(Bytes::len).sum();
    // A large result is not copied, so that the server's own time does not hide the client's.
    let body = if length < 64 << 10 {
        parts.concat().into()
    } else {
        Body::from_stream(futures_util::stream::iter(parts.map(Ok::<_, Infallible>)))
    };
    ([(CONTENT_TYPE, "application/json".into()), (CONTENT_LENGTH, length.to_string())], body)
        .into_response()
}

async fn call(Arguments { size, delay_ms }: Arguments) -> Bytes {
    if delay_ms > 0 {
        DELAYED.fetch_add(1, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_millis(delay_ms)).await;
    }
    let make = || {
        let text: String =
            format!("{}\n", "lorem ipsum ".repeat(8)).chars().cycle().take(size).collect();
        json!({ "resultType": "complete", "content": [{ "type": "text", "text": text }] })
            .to_string()
            .into()
    };
    RESULTS.lock().unwrap().entry(size).or_insert_with(make).clone()
}
