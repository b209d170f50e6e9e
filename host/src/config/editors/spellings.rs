//! Each editor's spelling of the same key. A slash leads into a table.

pub(super) const TYPE: &[&str] = &["type", "transportType", "transport"];
pub(super) const URL: &[&str] = &["httpUrl", "url", "serverUrl", "uri"];
pub(super) const HEADERS: &[&str] = &["headers", "http_headers", "requestOptions/headers"];
pub(super) const COMMAND: &[&str] = &["command/path", "command", "cmd"];
pub(super) const ARGS: &[&str] = &["args", "command/args"];
pub(super) const ENV: &[&str] = &["env", "environment", "envs", "command/env"];
pub(super) const CWD: &[&str] = &["cwd", "working_directory"];
