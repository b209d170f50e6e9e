//! A toy chat service, for the triage example. A message's id counts the messages so far.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::model::ServerConfig;
use rmcp::{ServerHandler, schemars, tool, tool_handler, tool_router};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default)]
pub struct Chat {
    posted: Arc<AtomicU64>,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Message {
    channel: String,
    text: String,
}

#[derive(Serialize, schemars::JsonSchema)]
struct Posted {
    id: String,
}

#[tool_router]
impl Chat {
    #[tool(description = "Posts a message to a channel")]
    fn post_message(&self, Parameters(message): Parameters<Message>) -> Json<Posted> {
        eprintln!("{}: {}", message.channel, message.text);
        Json(Posted { id: format!("message-{}", self.posted.fetch_add(1, Ordering::Relaxed) + 1) })
    }
}

#[tool_handler]
impl ServerHandler for Chat {
    fn get_info(&self) -> ServerConfig {
        crate::introduction("chat")
    }
}
