//! The shapes of schemas that generators are known to get wrong. The end-to-end tests give the
//! declarations to `tsc` and `mypy`.

use serde_json::{Value, json};

use super::{TypeLanguage, describe, server_tools};
use crate::config::SafetyTier;
use crate::json::Json;
use crate::tools::{NodeTool, ToolDescriptor, ToolSource};

fn tool(schema: Json) -> ToolDescriptor {
    let node = NodeTool {
        type_id: String::new(),
        description: None,
        input_schema: None,
        output_schema: Some(schema),
        has_effects: false,
        servers: None,
    };
    ToolDescriptor {
        tool_id: "mcp:s.t".into(),
        source: ToolSource::Mcp,
        ..node.into_descriptor(SafetyTier::Pure)
    }
}

/// The type of the result, and any definitions, on one line.
fn typescript(schema: Value) -> String {
    let text = describe(&[&server_tools(vec![tool(schema.into())])[0]]).remove(0);
    text.split_once("): ").unwrap().1.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn awkward_schemas_keep_their_meaning() {
    let text = json!({ "type": "string" });
    for (schema, expected) in [
        (
            json!({ "type": "array", "items": { "type": ["string", "number"] } }),
            "Promise<(string | number)[]>;",
        ),
        (json!({ "type": ["array", "null"], "items": text }), "Promise<string[] | null>;"),
        (
            json!({ "properties": { "a": text }, "anyOf": [{ "required": ["a"] }, { "required": ["b"] }] }),
            "Promise<{ a?: string; } & ({ a: unknown; } | { b: unknown; })>;",
        ),
        (
            json!({ "properties": { "a-b": text }, "additionalProperties": { "type": "number" } }),
            "Promise<{ \"a-b\"?: string; [key: string]: unknown; }>;",
        ),
        (
            json!({ "prefixItems": [text, true], "minItems": 1, "items": false }),
            "Promise<[string, unknown?]>;",
        ),
        (json!({ "enum": [] }), "Promise<never>;"),
        (json!({ "type": "string", "nullable": true }), "Promise<string | null>;"),
        (json!({ "$ref": "https://example.com/schema" }), "Promise<unknown>;"),
        (json!({ "items": { "$ref": "#" } }), "Promise<STType[]>; type STType = STType[];"),
        (
            json!({ "$ref": "#/$defs/a~1b", "$defs": { "a/b": { "anyOf": [text, { "$ref": "#/$defs/a~1b" }] } } }),
            "Promise<STA1bType>; type STA1bType = unknown;",
        ),
        (
            json!({ "properties": { "a": { "description": "x */ y", "default": "*/" } } }),
            "Promise<{ /** x *\\/ y (default: \"*\\/\") */ a?: unknown; }>;",
        ),
    ] {
        assert_eq!(typescript(schema), expected);
    }
}

#[test]
fn fuzz_schemas() {
    let seed = r##"{"type":["object","null"],"required":["a"],"properties":{"a":{"$ref":"#/$defs/d","description":"é*"}},
        "$defs":{"d":{"oneOf":[{"$ref":"#"},{"prefixItems":[{"const":1.5}],"maxItems":1},{"enum":["x",null]}]}}}"##;
    let no_schema = server_tools(vec![tool(Json::new("{}").unwrap())]);
    crate::fuzz::run(&[seed], move |input| {
        let Ok(schema) = Json::new(String::from_utf8_lossy(input)) else { return false };
        let tools = server_tools(vec![tool(schema)]);
        for language in [TypeLanguage::TypeScript, TypeLanguage::Python] {
            let preamble = language.declare(&no_schema).len();
            assert!(language.declare(&tools).len() < preamble + 100 * input.len());
        }
        true
    });
}
