//! Embeds packhost in a program that has tools and an HTTP server of its own.
//!
//! It runs one node, prints the run's events, and then serves until Ctrl-C:
//!
//! ```sh
//! cargo run --example embed -- PACK.wasm NODE INPUT
//! ```
//!
//! The pack reaches this program's one tool as `add` on the server `notes`.

use std::error::Error;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::routing::get;
use packhost::{Config, Host, Json, ProvidedCall, ProviderError, Service, ToolProvider};
use serde_json::json;

/// With no rule of its own, `add` is a write, and so is sent at most once for each key.
const CONFIG: &str = r#"
    [servers.notes]
    provider = true
"#;

#[derive(Default)]
struct Notes(Mutex<Vec<Json>>);

#[packhost::async_trait]
impl ToolProvider for Notes {
    async fn list_tools(&self, _tenant: &str) -> Result<Vec<Json>, ProviderError> {
        Ok(vec![json!({ "name": "add", "inputSchema": { "type": "object" } }).into()])
    }

    async fn call_tool(&self, call: ProvidedCall) -> Result<Json, ProviderError> {
        if call.name != "add" {
            return Err(ProviderError::Invalid("there is no such tool".into()));
        }
        let mut notes = self.0.lock().map_err(|why| ProviderError::Unavailable(why.to_string()))?;
        notes.push(call.arguments);
        let text = format!("added note {}", notes.len());
        Ok(json!({ "content": [{ "type": "text", "text": text }] }).into())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [pack, node, input] = &arguments[..] else {
        return Err("give a pack's .wasm file, a node's name and its input as JSON".into());
    };

    let config = Config::from_toml(CONFIG, ".")?;
    let builder = Host::builder(config).provider("notes", Arc::new(Notes::default()));
    let service = Service::new(builder).await?;

    let pack = service.host().load_pack_file(pack).await?;
    let tenant = service.host().tenant("local").await?;
    let run = tenant.start(&pack, node, Json::new(input.as_str())?).await?;
    let mut events = tenant.events(run.run_id());
    while let Some(event) = events.next().await? {
        println!("{} {}", event.kind, event.payload);
    }

    let app = Router::new()
        .route("/", get("This page is the program's own."))
        .nest("/packhost", service.router());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("The API's routes are at http://{}/packhost/openapi.json", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app).into_future());
    service.run(async { drop(tokio::signal::ctrl_c().await) }).await?;
    Ok(())
}
