//! A node's schemas as MCP needs them. Its arguments and structured results are objects, so
//! any other value travels as `{"value": …}`.

use rmcp::model::JsonObject;
use serde_json::{Value, json};

use crate::json::Json;
use crate::schema::for_each_child;

/// These move to the wrapper's root, where simple clients look for them.
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

pub(super) fn is_wrapped(schema: Option<&Json>) -> bool {
    schema.is_some_and(|schema| {
        schema.is_object() && schema.field::<String>("type").as_deref() != Some("object")
    })
}

/// Some models' APIs refuse a tool whose input has no `properties`.
pub(super) fn input_schema(declared: Option<&Json>) -> JsonObject {
    let mut schema = object_schema(declared);
    schema.entry("properties").or_insert_with(|| json!({}));
    schema
}

pub(super) fn object_schema(declared: Option<&Json>) -> JsonObject {
    let Some(Value::Object(mut schema)) = declared.map(Json::to_value) else {
        return JsonObject::from_iter([("type".into(), "object".into())]);
    };
    // `true` is a schema, but the TypeScript client refuses a whole listing for it.
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(JsonObject::values_mut) {
        if let Value::Bool(allows) = property {
            *property = if *allows { json!({}) } else { json!({ "not": {} }) };
        }
    }
    if is_wrapped(declared) { wrap(schema) } else { schema }
}

fn wrap(mut schema: JsonObject) -> JsonObject {
    let mut wrapper: JsonObject = schema.remove_entry("$schema").into_iter().collect();
    if !is_own_resource(&schema) {
        repoint_references(&mut schema);
        wrapper.extend(DEFINITIONS.into_iter().filter_map(|key| schema.remove_entry(key)));
    }
    wrapper.extend([
        ("type".into(), "object".into()),
        ("properties".into(), json!({ "value": schema })),
        ("required".into(), json!(["value"])),
    ]);
    wrapper
}

/// Within a schema that has an `$id`, `#` means that schema, wherever it stands.
fn is_own_resource(schema: &JsonObject) -> bool {
    schema
        .get("$id")
        .and_then(Value::as_str)
        .is_some_and(|id| !id.is_empty() && !id.starts_with('#'))
}

/// Makes references to the root, and into it, follow it to `/properties/value`.
fn repoint_references(schema: &mut JsonObject) {
    // With no `$id`, this is a `$ref`, and only that can point anywhere but at `#`.
    if let Some(target) = schema.remove("$recursiveRef") {
        schema.entry("$ref").or_insert(target);
    }
    for (keyword, value) in schema {
        if let ("$ref" | "$dynamicRef", Value::String(target)) = (keyword.as_str(), &mut *value)
            && let Some(pointer) = moved_pointer(target)
        {
            *target = format!("#/properties/value{pointer}");
        }
        for_each_child(keyword, value, |_, child| {
            if let Some(child) = child.as_object_mut().filter(|child| !is_own_resource(child)) {
                repoint_references(child);
            }
        });
    }
}

/// The reference's JSON pointer, unless it names an anchor, a definition or another document.
fn moved_pointer(reference: &str) -> Option<&str> {
    let pointer = if reference.is_empty() { "" } else { reference.strip_prefix('#')? };
    let first_key = pointer.split('/').nth(1).unwrap_or_default().replace("%24", "$");
    let is_pointer = pointer.is_empty() || pointer.starts_with('/');
    (is_pointer && !DEFINITIONS.contains(&first_key.as_str())).then_some(pointer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapped_schema_takes_the_same_values() {
        let nested = |item: Value| json!({ "anyOf": [{ "type": "integer" }, item] });
        let schemas = [
            json!({ "type": "array", "items": nested(json!({ "$ref": "#" })) }),
            json!({ "type": "array", "items": nested(json!({ "type": "array", "items": { "$ref": "#/items" } })) }),
            json!({ "type": "array", "items": { "$ref": "#/$defs/a" }, "$defs": { "a": nested(json!({ "$ref": "#" })) } }),
            json!({ "$id": "urn:a", "type": "array", "items": { "$ref": "#/$defs/a" }, "$defs": { "a": nested(json!({ "$ref": "#" })) } }),
            json!({ "$anchor": "a", "type": "array", "items": nested(json!({ "$ref": "#a" })) }),
            json!({ "$dynamicAnchor": "a", "type": "array", "items": nested(json!({ "$dynamicRef": "#a" })) }),
            json!({ "$schema": "https://json-schema.org/draft/2019-09/schema", "type": "array", "items": nested(json!({ "$recursiveRef": "#" })) }),
        ];
        for schema in schemas {
            let wrapped = Value::from(input_schema(Some(&schema.clone().into())));
            for (value, is_valid) in
                [(json!([1, [2, [3]]]), true), (json!([{ "value": [] }]), false)]
            {
                assert_eq!(jsonschema::is_valid(&schema, &value), is_valid, "{schema}");
                assert_eq!(
                    jsonschema::is_valid(&wrapped, &json!({ "value": value })),
                    is_valid,
                    "{wrapped}"
                );
            }
        }
    }

    #[test]
    fn every_input_schema_has_properties() {
        for declared in [
            None,
            Some(json!(true)),
            Some(json!({ "type": "object" })),
            Some(json!({ "type": "string" })),
        ] {
            assert!(input_schema(declared.map(Json::from).as_ref())["properties"].is_object());
        }
    }
}
