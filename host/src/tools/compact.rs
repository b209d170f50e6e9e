//! The catalog's compact view, for models whose tool APIs take only simple schemas.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use crate::schema::for_each_child;

/// References are inlined until this many bytes were copied, or this deep.
const MAX_INLINED_SIZE: usize = 64 << 10;
const MAX_DEPTH: usize = 16;
/// Keywords that only describe a value. Any other is dropped, and the seven banned ones with it.
const KEPT_DATA: [&str; 19] = [
    "type",
    "title",
    "description",
    "enum",
    "const",
    "default",
    "format",
    "pattern",
    "required",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
];
const KEPT_SCHEMAS: [&str; 4] = ["properties", "items", "prefixItems", "additionalProperties"];

/// The published schema of this view allows only `type` and `properties` at the top.
pub(crate) fn project(root: &Value) -> Option<Value> {
    let mut simple =
        Projection { root, budget: MAX_INLINED_SIZE, open: Vec::new() }.simplify(root.clone(), 0);
    let mut properties =
        simple.remove("properties").filter(Value::is_object).unwrap_or_else(|| json!({}));
    for name in required(&simple) {
        mark_required(&mut properties[name]);
    }
    simple
        .get("type")
        .is_none_or(|kind| kind == "object")
        .then(|| json!({ "type": "object", "properties": properties }))
}

fn required(schema: &Map<String, Value>) -> BTreeSet<&str> {
    let names = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    names.filter_map(Value::as_str).collect()
}

/// With no `required` at the top, the description is where a model will read it.
fn mark_required(property: &mut Value) {
    if !property.is_object() {
        *property = json!({});
    }
    property["description"] = match property["description"].as_str() {
        Some(own) => format!("Required. {own}").into(),
        None => "Required.".into(),
    };
}

struct Projection<'a> {
    root: &'a Value,
    budget: usize,
    /// The references being inlined, so that a recursive one is inlined once.
    open: Vec<String>,
}

impl Projection<'_> {
    fn simplify(&mut self, schema: Value, depth: usize) -> Map<String, Value> {
        let mut simple = Map::new();
        let (Value::Object(keywords), true) = (schema, depth < MAX_DEPTH) else { return simple };
        // These may have allowed what `additionalProperties` would now seem to forbid.
        let has_patterns = keywords.contains_key("patternProperties");
        let mut parts = Vec::new();
        for (keyword, mut value) in keywords {
            match keyword.as_str() {
                "$ref" => {
                    parts.extend(value.as_str().and_then(|target| self.inline(target, depth)))
                }
                "allOf" => parts.extend(list(value).map(|part| self.simplify(part, depth + 1))),
                "anyOf" | "oneOf" => {
                    let options =
                        list(value).map(|option| self.simplify(option, depth + 1)).collect();
                    parts.push(common_ground(options));
                }
                "additionalProperties" if has_patterns => {}
                name if KEPT_SCHEMAS.contains(&name)
                    && (value.is_object() || name != "properties") =>
                {
                    for_each_child(name, &mut value, |_, child| {
                        if !child.is_boolean() {
                            *child = self.simplify(child.take(), depth + 1).into();
                        }
                    });
                    simple.insert(keyword, value);
                }
                name if KEPT_DATA.contains(&name) && is_flat(&value) => {
                    drop(simple.insert(keyword, value))
                }
                _ => {}
            }
        }
        parts.into_iter().for_each(|part| merge(&mut simple, part));
        simple
    }

    fn inline(&mut self, reference: &str, depth: usize) -> Option<Map<String, Value>> {
        let target = self.root.pointer(reference.strip_prefix('#')?)?;
        if self.budget == 0 || self.open.iter().any(|open| open == reference) {
            return None;
        }
        self.budget = self.budget.saturating_sub(target.to_string().len());
        self.open.push(reference.to_owned());
        let simple = self.simplify(target.clone(), depth + 1);
        self.open.pop();
        Some(simple)
    }
}

fn list(value: Value) -> impl Iterator<Item = Value> {
    if let Value::Array(list) = value { list } else { Vec::new() }.into_iter()
}

/// Data with an object in it could have a key that looks like a banned keyword.
fn is_flat(value: &Value) -> bool {
    value.as_array().map_or(!value.is_object(), |list| list.iter().all(is_flat))
}

fn merge(into: &mut Map<String, Value>, part: Map<String, Value>) {
    for (keyword, value) in part {
        match (into.get_mut(&keyword), value) {
            (Some(Value::Object(own)), Value::Object(more)) if keyword == "properties" => {
                more.into_iter().for_each(|(name, schema)| _ = own.entry(name).or_insert(schema));
            }
            (Some(Value::Array(own)), Value::Array(more)) if keyword == "required" => {
                let known: HashSet<Value> = own.iter().cloned().collect();
                own.extend(more.into_iter().filter(|name| !known.contains(name)));
            }
            (None, value) => drop(into.insert(keyword, value)),
            _ => {}
        }
    }
}

/// What can be said of a choice: its one option that is not null, or else the constants,
/// properties and type of all its options.
fn common_ground(mut options: Vec<Map<String, Value>>) -> Map<String, Value> {
    options.retain(|option| option.get("type").is_none_or(|kind| kind != "null"));
    if options.len() == 1 {
        return options.remove(0);
    }
    let mut common = Map::new();
    let kind = options.first().and_then(|first| first.get("type"));
    if let Some(kind) =
        kind.filter(|kind| options.iter().all(|option| option.get("type") == Some(kind)))
    {
        common.insert("type".into(), kind.clone());
    }
    let constants = |option: &Map<String, Value>| match option.get("const") {
        Some(constant) => Some(vec![constant.clone()]),
        None => option.get("enum")?.as_array().cloned(),
    };
    if let Some(all) =
        options.iter().map(constants).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    {
        common.insert("enum".into(), all.concat().into());
    }
    let required_by_all = options.iter().map(required).reduce(|so_far, next| &so_far & &next);
    if let Some(names) = required_by_all.filter(|names| !names.is_empty()) {
        common.insert("required".into(), names.into_iter().collect());
    }
    let mut by_name = Map::new();
    for (name, schema) in
        options.iter().filter_map(|option| option.get("properties")?.as_object()).flatten()
    {
        if let Value::Array(variants) = by_name.entry(name).or_insert_with(|| json!([])) {
            variants.push(schema.clone());
        }
    }
    if !by_name.is_empty() {
        let objects = |variants| {
            list(variants).map(|variant| variant.as_object().cloned().unwrap_or_default()).collect()
        };
        let properties = by_name
            .into_iter()
            .map(|(name, variants)| (name, Value::from(common_ground(objects(variants)))));
        common.insert("properties".into(), properties.collect());
    }
    common
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Json;

    fn assert_simple(schema: &mut Value) {
        for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
            assert!(
                KEPT_DATA.contains(&keyword.as_str()) || KEPT_SCHEMAS.contains(&keyword.as_str()),
                "{keyword}"
            );
            for_each_child(keyword, value, |_, child| assert_simple(child));
        }
    }

    #[test]
    fn fuzz_the_projection() {
        let seeds = [
            r##"{"type":"object","properties":{"a":{"anyOf":[{"$ref":"#/$defs/d"},{"type":"null"}]},"b":{"prefixItems":[{"$ref":"#"}],"items":{"not":{}}}},
                "$defs":{"d":{"allOf":[{"properties":{"c":{"$ref":"#/$defs/d"}},"required":["c"]}],"patternProperties":{"x":true},"additionalProperties":false}}}"##,
            r#"{"oneOf":[{"properties":{"t":{"const":"a"}}},{"properties":{"t":{"enum":["b"],"default":{"not":1}}},"dependentSchemas":{"t":{}}}]}"#,
        ];
        crate::fuzz::run(&seeds, |input| {
            let schema = Json::new(String::from_utf8_lossy(input))
                .ok()
                .filter(|schema| !schema.is_deeper_than(128));
            let Some(mut simple) = schema.and_then(|schema| project(&schema.to_value())) else {
                return false;
            };
            assert_simple(&mut simple);
            assert!(simple.to_string().len() < 4 * MAX_INLINED_SIZE + 8 * input.len());
            true
        });
    }

    #[test]
    fn banned_keywords_go_at_every_depth_and_properties_named_like_them_stay() {
        let schema = json!({
            "type": "object",
            "required": ["not"],
            "properties": {
                "not": { "type": "string", "not": { "const": "" }, "default": { "$ref": "x" } },
                "who": { "description": "Mine", "anyOf": [{ "$ref": "#/$defs/user" }, { "type": "null" }] },
                "tags": { "items": { "oneOf": [{ "const": "a" }, { "enum": ["b"] }], "dependentSchemas": {} } },
                "map": { "patternProperties": { "^x": {} }, "additionalProperties": false },
            },
            "allOf": [{ "properties": { "more": true } }],
            "$defs": { "user": { "description": "Theirs", "properties": { "boss": { "$ref": "#/$defs/user" } } } },
        });
        let expected = json!({ "type": "object", "properties": {
            "not": { "type": "string", "description": "Required." },
            "who": { "description": "Mine", "properties": { "boss": {} } },
            "tags": { "items": { "enum": ["a", "b"] } },
            "map": {},
            "more": true,
        } });
        assert_eq!(project(&schema), Some(expected));
    }

    #[test]
    fn a_tagged_union_keeps_every_tag() {
        let variant = |tag: &str| json!({ "type": "object", "properties": { "kind": { "const": tag }, tag: {} } });
        let projected = project(&json!({ "oneOf": [variant("a"), variant("b")] })).unwrap();
        assert_eq!(
            projected["properties"],
            json!({ "kind": { "enum": ["a", "b"] }, "a": {}, "b": {} })
        );
    }

    #[test]
    fn an_argument_is_marked_as_required_only_if_every_valid_input_has_it() {
        let schema = json!({
            "properties": { "a": { "description": "Mine" }, "b": true, "c": {}, "d": {} },
            "required": ["a"],
            "allOf": [{ "required": ["a", "b"] }],
            "anyOf": [{ "required": ["c", "d"] }, { "required": ["c"] }],
        });
        let required = json!({ "description": "Required." });
        assert_eq!(
            project(&schema).unwrap()["properties"],
            json!({ "a": { "description": "Required. Mine" }, "b": required, "c": required, "d": {} })
        );
    }

    #[test]
    fn an_input_that_is_no_object_has_no_compact_schema() {
        assert_eq!(project(&json!({ "type": "array" })), None);
    }

    #[test]
    fn references_that_multiply_are_cut_off() {
        let level = |n: usize| {
            (0..20)
                .map(|i| (i.to_string(), json!({ "$ref": format!("#/$defs/{}", n + 1) })))
                .collect::<Value>()
        };
        let defs: Value =
            (0..20).map(|n| (n.to_string(), json!({ "properties": level(n) }))).collect();
        let projected = project(&json!({ "$ref": "#/$defs/0", "$defs": defs })).unwrap();
        assert!(projected.to_string().len() < 2 * MAX_INLINED_SIZE);
    }
}
