//! One request, as it came off the wire.

use std::collections::HashMap;
use std::io::BufRead;

use serde_json::Value;

/// An HTTP request.
#[derive(Clone, Debug)]
pub struct Received {
    /// `POST`, `GET` or `DELETE`.
    pub verb: String,
    /// The request target.
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    /// The exact body.
    pub body: String,
    /// The body, or null if `Value` cannot hold it.
    pub json: Value,
    /// Counts the server's connections from 0.
    pub connection: usize,
    /// Counts the requests with this method and tool from 1.
    pub count: usize,
}

impl Received {
    pub(super) fn read(stream: &mut impl BufRead, connection: usize) -> Option<Self> {
        let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let header = |line: String| {
            line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        };
        let headers: HashMap<_, _> = lines.filter_map(header).collect();
        let mut body =
            vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).ok()?;
        let body = String::from_utf8(body).unwrap();
        let mut words = first.split(' ').map(str::to_owned);
        let json = body.parse().unwrap_or_default();
        Some(Self {
            verb: words.next()?,
            path: words.next()?,
            headers,
            json,
            body,
            connection,
            count: 0,
        })
    }

    /// The JSON-RPC method, or nothing.
    pub fn method(&self) -> &str {
        self.json["method"].as_str().unwrap_or_default()
    }

    /// The JSON-RPC params.
    pub fn params(&self) -> &Value {
        &self.json["params"]
    }

    /// The tool's name, or nothing.
    pub fn tool(&self) -> &str {
        self.params()["name"].as_str().unwrap_or_default()
    }

    /// The tool's arguments.
    pub fn args(&self) -> &Value {
        &self.params()["arguments"]
    }

    /// The body, as a form.
    pub fn form(&self) -> HashMap<String, String> {
        url::form_urlencoded::parse(self.body.as_bytes()).into_owned().collect()
    }

    /// A header, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// The response that carries this result.
    pub fn answer(&self, result: &str) -> String {
        format!(r#"{{"result":{result},"jsonrpc":"2.0","id":{}}}"#, self.json["id"])
    }
}
