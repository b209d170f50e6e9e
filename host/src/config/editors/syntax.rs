//! Parses an editor's file. Errors give a line and never quote it, since it may hold a secret.

use std::path::Path;

use serde_json::Value;

use super::yaml;
use crate::config::document::Document;
use crate::error::{Result, error};
use crate::text;

pub(super) fn read(path: &Path) -> Result<Value> {
    let text = text::read_file(path).map_err(|why| error!(Config, "{why}"))?;
    parse(&text, path)
}

/// TOML or YAML if the extension says so, and otherwise JSON with comments.
pub(super) fn parse(text: &str, path: &Path) -> Result<Value> {
    let name = path.display().to_string();
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    match extension.to_str() {
        Some("toml") => Document { text, name: &name }.parse(),
        Some("yaml" | "yml") => yaml::parse(text).map_err(|why| {
            let line = why.location().map(|place| format!(", line {}", place.line()));
            let line = line.unwrap_or_default();
            error!(Config, "{name}{line}: this is not valid YAML; check its indentation, its quotes, that no key is repeated, and that a very long number is in quotes")
        }),
        _ => jsonc_parser::parse_to_serde_value(text, &jsonc_parser::ParseOptions::default())
            .map_err(|why| error!(Config, "{name}: {why}")),
    }
}
