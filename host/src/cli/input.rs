//! JSON that is given on the command line.

use std::path::Path;

use crate::error::{Result, error};
use crate::json::Json;
use crate::text;

/// The value of a flag that takes JSON: as text, `@FILE`, or `-` for stdin.
pub(super) fn json_argument(flag: &str, value: &str) -> Result<Json> {
    let text = match value.strip_prefix('@') {
        Some(path) => text::read_file(Path::new(path)),
        None if value == "-" => tokio::task::block_in_place(|| text::read(std::io::stdin())),
        None => text::read(value.as_bytes()),
    };
    let text = text.map_err(|why| error!(Invalid, "{flag}: {why}"))?;
    Json::new(text.as_str()).map_err(|why| match Path::new(value).is_file() {
        true => error!(Invalid, "{flag} is {why}; to read that file, write {flag} @{value}"),
        false => error!(Invalid, "{flag} is {why}; {}", likely_fix(&text)),
    })
}

fn likely_fix(text: &str) -> &'static str {
    if text.trim_start().starts_with("```") {
        "remove the Markdown fence around it"
    } else if jsonc_parser::parse_to_value(text, &Default::default())
        .is_ok_and(|value| value.is_some())
    {
        "JSON has no comments or trailing commas, and puts keys and strings in double quotes"
    } else if text.contains(['“', '”']) {
        "type straight quotes, not curly ones"
    } else {
        "give JSON text, @FILE or -"
    }
}
