//! `Mcp-Param-*`: the arguments that a tool's schema wants repeated in HTTP headers.

use base64::Engine;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::json::Json;
use crate::schema::for_each_child;
use crate::text::shorten;

const ANNOTATION: &str = "x-mcp-header";
const MAX_HEADERS: usize = 100;

/// For one tool: each header, and the path of its argument.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeaderPlan(Vec<(HeaderName, Vec<String>)>);

impl HeaderPlan {
    /// Reads a listed tool's annotations. One invalid annotation makes the tool unusable.
    pub(crate) fn of(tool: &Json) -> Result<Self, String> {
        let mut plan = Self::default();
        if let Some(schema) =
            tool.member("inputSchema").filter(|schema| schema.as_str().contains(ANNOTATION))
        {
            plan.collect(&mut schema.to_value(), Some(&[]))
                .map_err(|why| format!("its `{ANNOTATION}` {why}"))?;
        }
        Ok(plan)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `path` is `None` once the way from the root has left `properties`.
    fn collect(&mut self, schema: &mut Value, path: Option<&[String]>) -> Result<(), String> {
        if let Some(name) = schema.get(ANNOTATION) {
            self.add(name, &schema["type"], path)?;
        }
        let mut outcome = Ok(());
        for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
            for_each_child(keyword, value, |name, child| {
                let below = path.zip(name).filter(|_| keyword == "properties");
                let below = below.map(|(path, name)| [path, &[name.to_owned()]].concat());
                if outcome.is_ok() {
                    outcome = self.collect(child, below.as_deref());
                }
            });
        }
        outcome
    }

    fn add(&mut self, name: &Value, kind: &Value, path: Option<&[String]>) -> Result<(), String> {
        let shown = shorten(&name.to_string(), 100).into_owned();
        let header =
            name.as_str().filter(|name| !name.is_empty()).map(|name| format!("mcp-param-{name}"));
        let header = header.and_then(|header| HeaderName::try_from(header).ok());
        let header = header.ok_or_else(|| format!("{shown} is not a header name"))?;
        let path = path
            .filter(|path| !path.is_empty())
            .ok_or_else(|| format!("{shown} is not on a plain property"))?;
        let kinds = kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice);
        let mut kinds = kinds.iter().filter(|kind| *kind != "null").peekable();
        if kinds.peek().is_none()
            || !kinds.all(|kind| matches!(kind.as_str(), Some("string" | "integer" | "boolean")))
        {
            return Err(format!("{shown} is not on a string, an integer or a boolean"));
        }
        if self.0.iter().any(|(taken, _)| *taken == header) {
            return Err(format!("{shown} is used twice"));
        }
        if self.0.len() == MAX_HEADERS {
            return Err(format!("is used more than {MAX_HEADERS} times"));
        }
        self.0.push((header, path.to_vec()));
        Ok(())
    }

    pub(super) fn headers(&self, arguments: &Json) -> HeaderMap {
        let value_at = |path: &[String]| {
            let argument =
                path.iter().try_fold(arguments.clone(), |object, name| object.member(name))?;
            match argument.to_value() {
                Value::String(text) => Some(text),
                Value::Bool(flag) => Some(flag.to_string()),
                // `3.0` and `3e0` are the integer 3.
                Value::Number(number) if number.is_f64() => {
                    number.as_f64().map(|number| number.to_string())
                }
                Value::Number(number) => Some(number.to_string()),
                _ => None,
            }
        };
        self.0
            .iter()
            .filter_map(|(header, path)| Some((header.clone(), encode(&value_at(path)?))))
            .collect()
    }
}

/// A value for `Mcp-Name` or `Mcp-Param-*`: as it is if a header can carry it, else in base64.
pub(super) fn encode(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    let encoded = if is_plain {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", base64::prelude::BASE64_STANDARD.encode(text))
    };
    HeaderValue::try_from(encoded).expect("printable ASCII is a header value")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn plan(properties: Value) -> Result<HeaderPlan, String> {
        HeaderPlan::of(&json!({ "inputSchema": { "properties": properties } }).into())
    }

    #[test]
    fn values_are_encoded_as_the_specification_shows() {
        for (text, header) in [
            ("us west", "us west"),
            ("", ""),
            (" padded ", "=?base64?IHBhZGRlZCA=?="),
            ("=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="),
            ("a\tb", "=?base64?YQli?="),
            ("é", "=?base64?w6k=?="),
        ] {
            assert_eq!(encode(text), header);
        }
    }

    #[test]
    fn nested_arguments_become_headers_and_null_does_not() {
        let plan = plan(json!({
            "a": { "properties": { "n": { "type": "integer", "x-mcp-header": "N" } } },
            "b": { "type": ["boolean", "null"], "x-mcp-header": "B" },
            "x-mcp-header": { "type": "string" },
        }));
        let headers = plan.unwrap().headers(&Json::new(r#"{"a":{"n":3.0},"b":null}"#).unwrap());
        assert_eq!((headers.len(), &headers["mcp-param-n"]), (1, &HeaderValue::from(3)));
    }

    #[test]
    fn each_invalid_annotation_is_named() {
        let on = |kind: &str, name: &str| json!({ "type": kind, "x-mcp-header": name });
        for (properties, problem) in [
            (json!({ "a": on("string", "") }), "not a header name"),
            (json!({ "a": on("string", "a b") }), "not a header name"),
            (json!({ "a": on("number", "A") }), "not on a string"),
            (json!({ "a": on("string", "A"), "b": on("string", "a") }), "used twice"),
            (json!({ "a": { "items": on("string", "A") } }), "not on a plain property"),
            (
                json!({ "a": { "anyOf": [{ "properties": { "b": on("string", "B") } }] } }),
                "not on a plain property",
            ),
        ] {
            assert!(plan(properties).unwrap_err().contains(problem), "{problem}");
        }
    }

    #[test]
    fn fuzz_header_annotations() {
        let seed = r#"{"inputSchema":{"properties":{"a":{"properties":{"b":{"type":["string","null"],"x-mcp-header":"B"}}}}},"a":{"b":" é"}}"#;
        crate::fuzz::run(&[seed], |input| {
            let Ok(tool) = Json::new(String::from_utf8_lossy(input)) else { return false };
            // Deeper replies are refused as they arrive.
            if tool.is_deeper_than(Json::MAX_DEPTH) {
                return false;
            }
            let headers = HeaderPlan::of(&tool).unwrap_or_default().headers(&tool);
            assert!(
                headers.iter().all(|(name, value)| name.as_str().starts_with("mcp-param-")
                    && value.to_str().is_ok())
            );
            !headers.is_empty()
        });
    }
}
