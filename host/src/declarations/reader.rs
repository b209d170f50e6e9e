//! Reads a JSON Schema as a [`Shape`]. What it cannot follow is `Unknown`, and nothing is fetched.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::names::TypeNames;
use super::shape::{Property, Shape};

const MAX_DEPTH: usize = 32;
const MAX_DEFINITIONS: usize = 1000;
/// References into one another's parts could otherwise repeat the schema for each of them.
const MAX_SHAPES: usize = 50_000;
/// What no type can express, and a comment shows.
const NOTED: [&str; 11] = [
    "format",
    "default",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

type Schema = Map<String, Value>;

/// A named type, for the target of a reference.
pub(super) struct Definition {
    pub name: String,
    pub shape: Shape,
}

/// The schema's shape. Its definitions are added to `definitions`, with names that begin with `prefix`.
pub(super) fn read(
    root: &Value,
    prefix: &str,
    names: &mut TypeNames,
    definitions: &mut Vec<Definition>,
) -> Shape {
    let mut reader =
        Reader { root, prefix, names, named: HashMap::new(), unread: Vec::new(), shapes: 0 };
    let shape = reader.shape(root, 0);
    let mut own = Vec::new();
    while let Some((name, schema)) = reader.unread.pop() {
        own.push(Definition { name, shape: reader.shape(schema, 0) });
    }
    let circular = circular_names(&own);
    for definition in own.iter_mut().filter(|definition| circular.contains(&definition.name)) {
        definition.shape = Shape::Unknown;
    }
    definitions.extend(own);
    shape
}

/// Those that are defined as themselves, as in `A = A | string`, or by way of one that is.
fn circular_names(definitions: &[Definition]) -> HashSet<String> {
    let mut open: Vec<_> =
        definitions.iter().map(|it| (it.name.as_str(), it.shape.direct_names())).collect();
    loop {
        let names: HashSet<_> = open.iter().map(|(name, _)| *name).collect();
        open.retain(|(_, parts)| parts.iter().any(|part| names.contains(part)));
        if open.len() == names.len() {
            return names.into_iter().map(str::to_owned).collect();
        }
    }
}

struct Reader<'a> {
    root: &'a Value,
    prefix: &'a str,
    names: &'a mut TypeNames,
    /// By reference.
    named: HashMap<String, String>,
    unread: Vec<(String, &'a Value)>,
    shapes: usize,
}

impl<'a> Reader<'a> {
    fn shape(&mut self, schema: &'a Value, depth: usize) -> Shape {
        self.shapes += 1;
        let schema = match schema {
            Value::Bool(false) => return Shape::Never,
            Value::Object(schema) if depth < MAX_DEPTH && self.shapes < MAX_SHAPES => schema,
            _ => return Shape::Unknown,
        };
        let mut parts = vec![self.own_shape(schema, depth + 1)];
        parts.extend(
            schema.get("$ref").and_then(Value::as_str).map(|target| self.reference(target)),
        );
        parts.extend(self.shapes_of(schema.get("allOf"), depth + 1));
        for choices in ["anyOf", "oneOf"].map(|keyword| schema.get(keyword)) {
            if choices.is_some_and(Value::is_array) {
                parts.push(Shape::union(self.shapes_of(choices, depth + 1)));
            }
        }
        let shape = Shape::intersection(parts);
        match schema.get("nullable") {
            Some(Value::Bool(true)) => Shape::union(vec![shape, Shape::Null]),
            _ => shape,
        }
    }

    fn shapes_of(&mut self, list: Option<&'a Value>, depth: usize) -> Vec<Shape> {
        let schemas = list.and_then(Value::as_array).into_iter().flatten();
        schemas.map(|schema| self.shape(schema, depth)).collect()
    }

    /// From the keywords that are not about other schemas.
    fn own_shape(&mut self, schema: &'a Schema, depth: usize) -> Shape {
        if let Some(value) = schema.get("const") {
            return literal(value);
        }
        if let Some(Value::Array(values)) = schema.get("enum") {
            self.shapes += values.len();
            return Shape::union(values.iter().map(literal).collect());
        }
        let has_any =
            |keywords: &[&str]| keywords.iter().any(|keyword| schema.contains_key(*keyword));
        let mut types: Vec<&str> = match schema.get("type") {
            Some(Value::String(only)) => vec![only],
            Some(Value::Array(several)) => several.iter().filter_map(Value::as_str).collect(),
            _ if has_any(&["properties", "required", "additionalProperties"]) => vec!["object"],
            _ if has_any(&["items", "prefixItems"]) => vec!["array"],
            _ => return Shape::Unknown,
        };
        let mut seen = HashSet::new();
        types.retain(|name| seen.insert(*name));
        let shapes = types.into_iter().map(|name| match name {
            "null" => Shape::Null,
            "boolean" => Shape::Boolean,
            "integer" => Shape::Integer,
            "number" => Shape::Number,
            "string" => Shape::String,
            "array" => self.array(schema, depth),
            "object" => self.object(schema, depth),
            _ => Shape::Unknown,
        });
        Shape::union(shapes.collect())
    }

    fn array(&mut self, schema: &'a Schema, depth: usize) -> Shape {
        let (first, others) = match schema.get("items") {
            Some(list @ Value::Array(_)) => (Some(list), schema.get("additionalItems")),
            each => (schema.get("prefixItems"), each),
        };
        let items = self.shapes_of(first, depth);
        let bound =
            |keyword| schema.get(keyword).and_then(Value::as_u64).map(|count| count as usize);
        let rest = match others {
            _ if bound("maxItems").is_some_and(|most| most <= items.len()) => Shape::Never,
            Some(others) => self.shape(others, depth),
            None => Shape::Unknown,
        };
        if items.is_empty() {
            return Shape::Array(rest.into());
        }
        Shape::Tuple { items, required: bound("minItems").unwrap_or(0), rest: rest.into() }
    }

    /// A schema that lists its members is taken to list them all, so that a misspelt one is caught.
    fn object(&mut self, schema: &'a Schema, depth: usize) -> Shape {
        let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
        let required: Vec<_> = required.filter_map(Value::as_str).collect();
        let mut unlisted: HashSet<_> = required.iter().copied().collect();
        let mut properties = Vec::new();
        for (name, member) in
            schema.get("properties").and_then(Value::as_object).into_iter().flatten()
        {
            properties.push(Property {
                name: name.clone(),
                shape: self.shape(member, depth),
                is_required: unlisted.remove(name.as_str()),
                comment: comment_on(member),
            });
        }
        properties.extend(required.into_iter().filter(|name| unlisted.remove(name)).map(|name| {
            Property {
                name: name.into(),
                shape: Shape::Unknown,
                is_required: true,
                comment: String::new(),
            }
        }));
        self.shapes += properties.len();
        let rest = match schema.get("additionalProperties") {
            _ if schema.contains_key("patternProperties") => Shape::Unknown,
            Some(others) => self.shape(others, depth),
            None if properties.is_empty() => Shape::Unknown,
            None => Shape::Never,
        };
        Shape::Object { properties, rest: rest.into() }
    }

    fn reference(&mut self, reference: &str) -> Shape {
        if let Some(name) = self.named.get(reference) {
            return Shape::Named(name.clone());
        }
        let pointer = reference
            .strip_prefix('#')
            .map(|pointer| percent_encoding::percent_decode_str(pointer).decode_utf8_lossy());
        let target = pointer.and_then(|pointer| self.root.pointer(&pointer));
        let Some(target) = target.filter(|_| self.named.len() < MAX_DEFINITIONS) else {
            return Shape::Unknown;
        };
        let last_word = reference.rsplit('/').next().unwrap_or_default();
        let name = self.names.fresh(&format!("{} {last_word} type", self.prefix));
        self.named.insert(reference.into(), name.clone());
        self.unread.push((name.clone(), target));
        Shape::Named(name)
    }
}

fn literal(value: &Value) -> Shape {
    match value {
        Value::Null => Shape::Null,
        Value::Array(_) => Shape::Array(Shape::Unknown.into()),
        Value::Object(_) => Shape::any_object(),
        scalar => Shape::Literal(scalar.clone()),
    }
}

fn comment_on(schema: &Value) -> String {
    let description = schema.get("description").and_then(Value::as_str).unwrap_or_default().trim();
    let notes =
        NOTED.iter().filter_map(|keyword| Some(format!("{keyword}: {}", schema.get(keyword)?)));
    let notes = notes.collect::<Vec<_>>().join(", ");
    if notes.is_empty() {
        description.into()
    } else {
        format!("{description} ({notes})").trim_start().into()
    }
}
