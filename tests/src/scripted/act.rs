//! What a script can do with a request.

use serde_json::{Value, json};

use super::Received;

/// The scripted server's move.
pub enum Act {
    /// What a well-behaved modern server would do.
    Default,
    /// A JSON-RPC result with exactly this text.
    Result(String),
    /// Any HTTP response.
    Http {
        /// Its status.
        status: u16,
        /// Its headers.
        headers: Vec<(&'static str, String)>,
        /// Its body.
        body: String,
    },
    /// A 200 whose body is cut into exactly these chunks, none of them empty.
    Chunks {
        /// Its `Content-Type`.
        media_type: &'static str,
        /// May never end.
        chunks: Box<dyn Iterator<Item = Vec<u8>>>,
    },
    /// A 200 whose body is compressed.
    Encoded {
        /// Its `Content-Type`.
        media_type: &'static str,
        /// Its `Content-Encoding`.
        encoding: &'static str,
        /// The compressed bytes.
        body: Vec<u8>,
    },
    /// Writes these bytes, if any, and closes the socket.
    CloseAfter(String),
    /// Resets the connection.
    Reset,
    /// Says nothing until the client hangs up.
    Hang,
}

impl Act {
    /// A JSON-RPC result.
    pub fn result(result: Value) -> Self {
        Self::Result(result.to_string())
    }

    /// A tool's result of one text block.
    pub fn text(text: impl ToString) -> Self {
        Self::result(json!({ "content": [{ "type": "text", "text": text.to_string() }] }))
    }

    /// A new task, which asks to be polled often.
    pub fn task(id: &str) -> Self {
        Self::result(
            json!({ "resultType": "task", "taskId": id, "status": "working", "pollIntervalMs": 50 }),
        )
    }

    /// One last page of tools.
    pub fn tools(tools: Value) -> Self {
        Self::result(json!({ "tools": tools, "ttlMs": 0, "cacheScope": "private" }))
    }

    /// A `DiscoverResult`, with these members changed.
    pub fn discover(changes: Value) -> Self {
        let mut result = json!({
            "supportedVersions": ["2026-07-28"],
            "capabilities": { "tools": {} },
            "ttlMs": 0,
            "cacheScope": "private",
            "_meta": { "io.modelcontextprotocol/serverInfo": { "name": "scripted", "version": "1.0.0" } },
        });
        result.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        Self::result(result)
    }

    /// A JSON-RPC error with exactly this text, under an HTTP status.
    pub fn error(request: &Received, status: u16, error: impl ToString) -> Self {
        Self::json(
            status,
            format!(
                r#"{{"jsonrpc":"2.0","id":{},"error":{}}}"#,
                request.json["id"],
                error.to_string()
            ),
        )
    }

    /// A JSON-RPC error with this code.
    pub fn code(request: &Received, status: u16, code: i64) -> Self {
        Self::error(request, status, json!({ "code": code, "message": "no" }))
    }

    /// An empty response.
    pub fn status(status: u16) -> Self {
        Self::Http { status, headers: Vec::new(), body: String::new() }
    }

    /// A response that claims to be JSON.
    pub fn json(status: u16, body: impl ToString) -> Self {
        Self::Http {
            status,
            headers: vec![("content-type", "application/json".into())],
            body: body.to_string(),
        }
    }

    /// An event stream with this text.
    pub fn events(text: impl ToString) -> Self {
        Self::Chunks {
            media_type: "text/event-stream",
            chunks: Box::new([text.to_string().into_bytes()].into_iter()),
        }
    }

    /// Closes the socket with no reply.
    pub fn close() -> Self {
        Self::CloseAfter(String::new())
    }

    /// Adds a header to a result or a response.
    pub fn header(self, request: &Received, name: &'static str, value: impl ToString) -> Self {
        match self {
            Self::Default => Self::usual(request).header(request, name, value),
            Self::Result(result) => {
                Self::json(200, request.answer(&result)).header(request, name, value)
            }
            Self::Http { status, mut headers, body } => {
                headers.push((name, value.to_string()));
                Self::Http { status, headers, body }
            }
            _ => panic!("this act has no headers"),
        }
    }

    /// Changes the JSON of a response.
    pub fn edit(self, change: impl FnOnce(&mut Value)) -> Self {
        let Self::Http { status, headers, body } = self else { panic!("this act has no body") };
        let mut json = body.parse().unwrap();
        change(&mut json);
        Self::Http { status, headers, body: json.to_string() }
    }

    /// What a server of 2025-06-18 with sessions would do. Sessions are numbered from 1.
    pub fn legacy(request: &Received) -> Self {
        match request.method() {
            "server/discover" => Self::code(request, 400, -32000),
            "initialize" => Self::result(
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} } }),
            )
            .header(request, "mcp-session-id", request.count),
            "ping" => Self::result(json!({})),
            _ => Self::Default,
        }
    }

    pub(super) fn usual(request: &Received) -> Self {
        match request.method() {
            _ if request.verb != "POST" => Self::status(405),
            "server/discover" => Self::discover(json!({})),
            "tools/list" => Self::tools(json!([])),
            "tools/call" => Self::text(format!("call {}", request.count)),
            "" => Self::status(202),
            _ if request.json["id"].is_null() => Self::status(202),
            _ => Self::code(request, 404, -32601),
        }
    }
}
