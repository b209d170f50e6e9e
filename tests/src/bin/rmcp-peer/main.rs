//! Servers on the official Rust SDK: `rmcp-peer tracker|chat|common stdio|json|sse`.
//!
//! Over HTTP it prints its URL, and exits when its stdin closes.

mod chat;
mod common;
mod tracker;

use rmcp::model::{Implementation, ReadResourceResponse, ReadResourceResult, ResourceContents};
use rmcp::model::{ServerCapabilities, ServerConfig};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, ServerHandler, ServiceExt};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["tracker", mode] => serve(tracker::Tracker, mode).await,
        ["chat", mode] => serve(chat::Chat::default(), mode).await,
        ["common", mode] => serve(common::Common, mode).await,
        _ => anyhow::bail!("usage: rmcp-peer tracker|chat|common stdio|json|sse"),
    }
}

async fn serve(server: impl ServerHandler + Clone, mode: &str) -> anyhow::Result<()> {
    if mode == "stdio" {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        return Ok(());
    }
    let config = StreamableHttpServerConfig::default().with_json_response(mode == "json");
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        LocalSessionManager::default().into(),
        config,
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/mcp", listener.local_addr()?);
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        std::process::exit(0);
    });
    Ok(axum::serve(listener, axum::Router::new().nest_service("/mcp", service)).await?)
}

fn introduction(name: &str) -> ServerConfig {
    let capabilities = ServerCapabilities::builder().enable_tools().enable_resources().build();
    ServerConfig::new(capabilities).with_server_info(Implementation::new(name, "1.0.0"))
}

/// The answer of a server that has one resource.
fn only_resource(asked: &str, uri: &str, text: &str) -> Result<ReadResourceResponse, ErrorData> {
    if asked != uri {
        return Err(ErrorData::resource_not_found("there is no such resource", None));
    }
    Ok(ReadResourceResult::new(vec![ResourceContents::text(text, uri)]).into())
}
