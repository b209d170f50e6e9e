//! What was reviewed about a strict server, and the checks against it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::Json;
use crate::mcp::{HeaderPlan, ListedTool, Listing, ServerInfo};
use crate::schema::Schema;
use crate::text::shorten;

/// One server's entry in the lock file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PinEntry {
    pub name: String,
    pub version: String,
    pub tools: BTreeMap<String, ToolEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ToolEntry {
    pub input_schema: Value,
    pub output_schema: Value,
}

/// An entry, with its schemas compiled.
pub(super) struct ServerPin {
    entry: PinEntry,
    pub tools: BTreeMap<String, PinnedTool>,
}

impl PartialEq for ServerPin {
    fn eq(&self, other: &Self) -> bool {
        self.entry == other.entry
    }
}

#[derive(Clone)]
pub(crate) struct PinnedTool {
    pub input_schema: Json,
    pub output_schema: Json,
    input: Schema,
    output: Schema,
}

/// The RFC 8785 text of a value.
fn canonical(value: &Value) -> String {
    serde_json_canonicalizer::to_string(value)
        .expect("a `Value` has only finite numbers and string keys")
}

impl ToolEntry {
    /// A listed tool's schemas with their keys sorted, or why it cannot be pinned.
    pub(super) fn of(tool: &ListedTool) -> Result<Self, String> {
        let [input, output, execution] =
            tool.json.pick(["inputSchema", "outputSchema", "execution"]);
        if !HeaderPlan::of(&tool.json).is_ok_and(|plan| plan.is_empty()) {
            return Err("it uses `x-mcp-header`, which the strict profile does not send".into());
        }
        if execution.and_then(|execution| execution.field::<String>("taskSupport")).as_deref()
            == Some("required")
        {
            return Err("it runs only as a task".into());
        }
        let schema = |found: Option<Json>, which: &str| {
            let found =
                found.filter(Json::is_object).ok_or_else(|| format!("it has no {which} schema"))?;
            if found.has_duplicate_keys() {
                return Err(format!("its {which} schema has a key twice"));
            }
            // Not the canonical text itself, which would round an id above 2^53.
            let mut schema = found.to_value();
            schema.sort_all_objects();
            Ok::<_, String>(schema)
        };
        Ok(Self { input_schema: schema(input, "input")?, output_schema: schema(output, "output")? })
    }

    pub(super) fn compile(&self) -> Result<PinnedTool, String> {
        let input_schema = Json::of(&self.input_schema);
        let output_schema = Json::of(&self.output_schema);
        let input = Schema::compile_blocking(&input_schema)
            .map_err(|why| format!("for its input, {why}"))?;
        let output = Schema::compile_blocking(&output_schema)
            .map_err(|why| format!("for its output, {why}"))?;
        Ok(PinnedTool { input_schema, output_schema, input, output })
    }
}

impl ServerPin {
    pub(super) fn compile(entry: PinEntry) -> Result<Self, String> {
        let compile = |(name, tool): (&String, &ToolEntry)| {
            Ok((name.clone(), tool.compile().map_err(|why| format!("tool `{name}`: {why}"))?))
        };
        Ok(Self { tools: entry.tools.iter().map(compile).collect::<Result<_, String>>()?, entry })
    }

    /// Every way in which the server differs from what was reviewed. A new tool is none.
    pub(super) fn drift(&self, info: &ServerInfo, listing: &Listing) -> Vec<String> {
        let mut found = Vec::new();
        for (what, now, pinned) in [
            ("name", &info.name, &self.entry.name),
            ("version", &info.version, &self.entry.version),
        ] {
            if now != pinned {
                found.push(format!(
                    "its {what} is `{}`, not the pinned `{pinned}`",
                    shorten(now, 256)
                ));
            }
        }
        let listed: BTreeMap<_, _> = listing.tools.iter().map(|tool| (&tool.name, tool)).collect();
        for (name, pinned) in &self.entry.tools {
            let differs = |now: &Value, pinned: &Value| canonical(now) != canonical(pinned);
            found.push(match listed.get(name).copied().map(ToolEntry::of) {
                None => format!("the tool `{name}` is gone"),
                Some(Err(why)) => format!("the tool `{name}` changed: {why}"),
                Some(Ok(now)) if differs(&now.input_schema, &pinned.input_schema) => {
                    format!("the input schema of `{name}` changed")
                }
                Some(Ok(now)) if differs(&now.output_schema, &pinned.output_schema) => {
                    format!("the output schema of `{name}` changed")
                }
                Some(Ok(_)) => continue,
            });
        }
        found
    }
}

/// How a value breaks a pin: a reason for programs, and a phrase for people.
pub(crate) type Breach = (&'static str, String);

impl PinnedTool {
    pub(crate) async fn check_arguments(&self, arguments: &Json) -> Result<(), String> {
        if arguments.has_duplicate_keys() {
            return Err("the arguments have a key twice".into());
        }
        self.input
            .check(arguments)
            .await
            .map_err(|why| format!("the arguments fail the pinned schema {why}"))
    }

    pub(crate) async fn check_result(&self, result: &Json) -> Result<(), Breach> {
        check_result(result, &self.output).await
    }
}

/// Whether a `CallToolResult` is one that the strict profile takes.
pub(crate) async fn check_result(result: &Json, output: &Schema) -> Result<(), Breach> {
    let [kind, content, structured, is_error] =
        result.pick(["resultType", "content", "structuredContent", "isError"]);
    match kind.map(|kind| kind.parse::<String>().unwrap_or_default()).as_deref() {
        None | Some("complete") => {}
        Some("input_required") => return Err(("input-rejected", "asks for input".into())),
        Some("task") => return Err(("task-rejected", "is a task".into())),
        Some(_) => return Err(("incomplete-result", "is not a complete result".into())),
    }
    if result.has_duplicate_keys() {
        return Err(("duplicate-key", "has a key twice".into()));
    }
    let content =
        content.filter(Json::is_array).ok_or(("no-content", "has no `content` list".into()))?;
    let mut other = None;
    content.for_each(|_, block| {
        let kind = block.field::<String>("type").unwrap_or_default();
        if kind != "text" {
            other.get_or_insert(kind);
        }
    });
    if let Some(kind) = other {
        return Err((
            "content-rejected",
            format!("has a block of type `{}`, and only text is taken", shorten(&kind, 50)),
        ));
    }
    if is_error.is_some_and(|flag| flag.as_str() == "true") {
        return Ok(());
    }
    let structured =
        structured.ok_or(("no-structured-content", "has no `structuredContent`".into()))?;
    output
        .check(&structured)
        .await
        .map_err(|why| ("output-schema", format!("fails the pinned output schema {why}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonicalize(text: &str) -> String {
        canonical(&Json::new(text).unwrap().to_value())
    }

    /// RFC 8785 §3.2.2 to §3.2.4.
    #[test]
    fn the_rfcs_sample_is_canonicalized() {
        let sample = r#"{
            "numbers": [333333333.33333329, 1E30, 4.50, 2e-3, 0.000000000000000000000000001],
            "string": "\u20ac$\u000F\u000aA'\u0042\u0022\u005c\\\"\/",
            "literals": [null, true, false]
        }"#;
        let expected = r#"{"literals":[null,true,false],"numbers":[333333333.3333333,1e+30,4.5,0.002,1e-27],"string":"€$\u000f\nA'B\"\\\\\"/"}"#;
        assert_eq!(canonicalize(sample), expected);
    }

    /// RFC 8785 §3.2.3.
    #[test]
    fn keys_are_sorted_by_utf16_code_units() {
        let sample =
            r#"{"\u20ac":5,"\r":1,"\ufb33":7,"1":2,"\ud83d\ude00":6,"\u0080":3,"\u00f6":4}"#;
        let expected = "{\"\\r\":1,\"1\":2,\"\u{80}\":3,\"\u{f6}\":4,\"\u{20ac}\":5,\"\u{1f600}\":6,\"\u{fb33}\":7}";
        assert_eq!(canonicalize(sample), expected);
    }

    /// RFC 8785 Appendix B.
    #[test]
    fn the_rfcs_numbers_are_canonicalized() {
        for (bits, expected) in [
            (0x0000000000000000, "0"),
            (0x8000000000000000, "0"),
            (0x0000000000000001, "5e-324"),
            (0x8000000000000001, "-5e-324"),
            (0x7fefffffffffffff, "1.7976931348623157e+308"),
            (0xffefffffffffffff, "-1.7976931348623157e+308"),
            (0x4340000000000000, "9007199254740992"),
            (0xc340000000000000, "-9007199254740992"),
            (0x4430000000000000, "295147905179352830000"),
            (0x44b52d02c7e14af5, "9.999999999999997e+22"),
            (0x44b52d02c7e14af6, "1e+23"),
            (0x44b52d02c7e14af7, "1.0000000000000001e+23"),
            (0x444b1ae4d6e2ef4e, "999999999999999700000"),
            (0x444b1ae4d6e2ef4f, "999999999999999900000"),
            (0x444b1ae4d6e2ef50, "1e+21"),
            (0x3eb0c6f7a0b5ed8c, "9.999999999999997e-7"),
            (0x3eb0c6f7a0b5ed8d, "0.000001"),
            (0x41b3de4355555553, "333333333.3333332"),
            (0x41b3de4355555554, "333333333.33333325"),
            (0x41b3de4355555555, "333333333.3333333"),
            (0x41b3de4355555556, "333333333.3333334"),
            (0x41b3de4355555557, "333333333.33333343"),
            (0xbecbf647612f3696, "-0.0000033333333333333333"),
            (0x43143ff3c1cb0959, "1424953923781206.2"),
        ] {
            assert_eq!(canonicalize(&format!("{:e}", f64::from_bits(bits))), expected);
        }
    }
}
