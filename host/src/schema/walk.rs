//! Which keywords hold subschemas, so that a property named like a keyword is not taken for one.

use serde_json::Value;

/// How a keyword holds subschemas.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Children {
    /// One subschema, or a list of them.
    Direct,
    /// A map from names to subschemas.
    Named,
}

/// `None` for a keyword whose value is data.
pub(super) fn children_of(keyword: &str) -> Option<Children> {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs"
        | "definitions" => Some(Children::Named),
        "allOf"
        | "anyOf"
        | "oneOf"
        | "not"
        | "if"
        | "then"
        | "else"
        | "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "contentSchema" => Some(Children::Direct),
        _ => None,
    }
}

/// Visits each subschema in a keyword's value, with its name if it has one.
pub(crate) fn for_each_child(
    keyword: &str,
    value: &mut Value,
    mut visit: impl FnMut(Option<&str>, &mut Value),
) {
    match (children_of(keyword), value) {
        (Some(Children::Named), Value::Object(named)) => {
            named.iter_mut().for_each(|(name, child)| visit(Some(name), child));
        }
        (Some(Children::Direct), Value::Array(list)) => {
            list.iter_mut().for_each(|child| visit(None, child))
        }
        (Some(Children::Direct), child) => visit(None, child),
        _ => {}
    }
}
