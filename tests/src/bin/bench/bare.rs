//! The least that a client can do.

use std::time::Instant;

use axum::body::{Body, Bytes};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::Bench;

const HEADERS: [(&str, &str); 5] = [
    ("accept", "application/json, text/event-stream"),
    ("content-type", "application/json"),
    ("mcp-protocol-version", "2026-07-28"),
    ("mcp-method", "tools/call"),
    ("mcp-name", "read"),
];

pub fn client() -> reqwest::Client {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    reqwest::Client::builder().no_proxy().build().unwrap()
}

/// Posts a ready-made request, and collects the bytes unread.
#[derive(Clone)]
pub struct Bare {
    client: reqwest::Client,
    url: reqwest::Url,
    body: Bytes,
}

impl Bare {
    pub fn new(bench: &Bench, size: usize) -> Self {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": { "name": "bare", "version": "1" },
        });
        let params =
            json!({ "name": "read", "arguments": { "size": size, "delay_ms": 0 }, "_meta": meta });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        Self { client: client(), url: bench.url.parse().unwrap(), body: body.to_string().into() }
    }

    pub async fn call(&self) -> Bytes {
        let mut request = self.client.post(self.url.clone()).body(self.body.clone());
        for (name, value) in HEADERS {
            request = request.header(name, value);
        }
        request.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap()
    }

    /// With what no host can leave out: it checks the reply, and copies it to memory that is new,
    /// as a fresh sandbox's is. Gives the seconds that this took, without the freeing.
    pub async fn call_check_and_copy(&self) -> f64 {
        let start = Instant::now();
        let reply = self.call().await;
        serde_json::from_str::<IgnoredAny>(str::from_utf8(&reply).unwrap()).unwrap();
        let mut memory = memmap2::MmapMut::map_anon(reply.len()).unwrap();
        memory.copy_from_slice(&reply);
        start.elapsed().as_secs_f64()
    }

    /// One connection, with no pool, proxy, redirect or decompression.
    pub async fn connect_hyper(&self) -> SendRequest<Body> {
        let socket = tokio::net::TcpStream::connect(self.url.authority()).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let (sender, connection) = handshake(TokioIo::new(socket)).await.unwrap();
        tokio::spawn(connection);
        sender
    }

    pub async fn call_on(&self, connection: &mut SendRequest<Body>) {
        let mut request =
            hyper::Request::post(self.url.path()).header("host", self.url.authority());
        for (name, value) in HEADERS {
            request = request.header(name, value);
        }
        connection.ready().await.unwrap();
        let request = request.body(self.body.clone().into()).unwrap();
        let response = connection.send_request(request).await.unwrap();
        assert!(response.status().is_success());
        axum::body::to_bytes(Body::new(response.into_body()), usize::MAX).await.unwrap();
    }
}
