//! [`Editor`]: whose file it is, where that changes what a value means.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::values::at;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Editor {
    /// Amazon Q Developer and Kiro.
    AmazonQ,
    ClaudeCode,
    ClaudeDesktop,
    /// Cline, and its forks Roo Code and Kilo Code.
    Cline,
    Codex,
    Copilot,
    Crush,
    /// Gemini CLI, and its fork Qwen Code.
    Gemini,
    Goose,
    OpenCode,
    VsCode,
    Zed,
    /// Cursor, Windsurf, and all others that follow Claude Desktop's shape.
    Other,
}

impl Editor {
    /// Tells by the keys that only one editor has, and then by the file's name and folder.
    pub(super) fn of(path: &Path, document: &Value) -> Self {
        let has = |key: &str| at(document, key).is_some_and(Value::is_object);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_in = |folders: &[&str]| {
            let mut nearest = path.ancestors().skip(1).take(2);
            nearest.any(|above| folders.iter().any(|folder| above.ends_with(folder)))
        };
        if has("mcp_servers") {
            return Self::Codex;
        }
        if has("context_servers") {
            return Self::Zed;
        }
        if ["servers", "mcp/servers", "settings/mcp", "customizations/vscode"].into_iter().any(has)
        {
            return Self::VsCode;
        }
        if has("projects") {
            return Self::ClaudeCode;
        }
        if has("mcp") && !has("mcpServers") {
            let schema = document["$schema"].as_str().unwrap_or_default();
            let is_crush = name.contains("crush") || schema.contains("crush");
            return if is_crush { Self::Crush } else { Self::OpenCode };
        }
        if has("extensions") && at(document, "mcpServers").is_none() {
            return Self::Goose;
        }
        match &*name {
            "claude_desktop_config.json" => Self::ClaudeDesktop,
            ".claude.json" | ".mcp.json" => Self::ClaudeCode,
            "cline_mcp_settings.json" | "mcp_settings.json" => Self::Cline,
            "mcp-config.json" => Self::Copilot,
            "settings.json" | "gemini-extension.json" if has("mcpServers") => Self::Gemini,
            _ if is_in(&[".roo", ".kilocode"]) => Self::Cline,
            _ if is_in(&[".amazonq", "amazonq", ".kiro"]) => Self::AmazonQ,
            _ => Self::Other,
        }
    }

    /// Whether `${NAME}` is a variable, and not text.
    pub(super) fn has_variables(self) -> bool {
        !matches!(self, Self::Codex | Self::Zed)
    }

    /// Whether `$NAME` is one too.
    pub(super) fn has_bare_variables(self) -> bool {
        matches!(self, Self::Gemini | Self::Copilot | Self::Crush | Self::Goose)
    }

    /// What a `timeout` of 1 is. `None` if the number could as well be seconds as milliseconds.
    pub(super) fn timeout_unit(self, timeout: f64) -> Option<Duration> {
        const SECOND: Option<Duration> = Some(Duration::from_secs(1));
        const MILLISECOND: Option<Duration> = Some(Duration::from_millis(1));
        match self {
            Self::Cline | Self::Codex | Self::Crush | Self::Goose | Self::Zed => SECOND,
            Self::AmazonQ | Self::Copilot | Self::Gemini | Self::OpenCode => MILLISECOND,
            Self::ClaudeCode if timeout >= 1000.0 => MILLISECOND,
            // Nobody means less than a second, or more than an hour.
            _ if timeout < 1000.0 => SECOND,
            _ if timeout > 3600.0 => MILLISECOND,
            _ => None,
        }
    }
}
