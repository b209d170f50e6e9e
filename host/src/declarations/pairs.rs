//! Reads `name=value` words as the object that a schema describes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::outline::Outline;
use super::shape::Shape;
use crate::json::Json;
use crate::text::{nearest, shorten};

const NOT_A_LIST: &str =
    "is not a JSON list; write one with double quotes, or repeat the name for each item";

/// What follows a name.
#[derive(Clone, Copy)]
enum Given<'a> {
    /// `name=TEXT`, which the schema gives its type.
    Text(&'a str),
    /// `name:=JSON`, which is passed as it is.
    Exact(&'a str),
}

/// A number keeps the digits that were typed.
pub(crate) fn read_pairs(outline: &Outline, words: &[String]) -> Result<Json, String> {
    let mut given: BTreeMap<&str, Vec<Given<'_>>> = BTreeMap::new();
    for word in words {
        let (name, value) = split(word)?;
        given.entry(name).or_default().push(value);
    }
    let mut members = BTreeMap::new();
    for (name, values) in given {
        let value = read_member(outline, name, &values);
        members.insert(name, value.map_err(|why| format!("`{}` {why}", shorten(name, 128)))?);
    }
    Ok(Json::of(&members))
}

fn split(word: &str) -> Result<(&str, Given<'_>), String> {
    let pair = word.split_once('=').filter(|(name, _)| !name.is_empty() && !name.starts_with('{'));
    let Some((name, value)) = pair else {
        let word = shorten(word, 60);
        return Err(format!(
            "`{word}` is not NAME=VALUE; quote a value that has spaces, and give JSON with --args"
        ));
    };
    Ok(name
        .strip_suffix(':')
        .map_or((name, Given::Text(value)), |name| (name, Given::Exact(value))))
}

fn read_member(outline: &Outline, name: &str, values: &[Given<'_>]) -> Result<Json, String> {
    if let [Given::Exact(text)] = values {
        return exact(text);
    }
    let shapes = shapes_of(outline, name)?;
    let choices: Vec<_> = shapes.iter().flat_map(|shape| outline.choices(shape)).collect();
    if let [Given::Text(text)] = values
        && let Some(value) = typed(text, &choices)
    {
        return Ok(value);
    }
    let wrong = |text: &str| {
        let kind = shapes.first().map(|shape| outline.kind(shape)).unwrap_or_default();
        format!("takes {kind}, which `{}` is not", shorten(text, 60))
    };
    let item = choices.iter().find_map(|choice| match choice {
        Shape::Array(item) => Some(outline.choices(item)),
        _ => None,
    });
    match (item, values) {
        (Some(item), _) => {
            let read = |value: &Given<'_>| match *value {
                Given::Exact(text) => exact(text),
                // It would be a mistyped list far more often than an item.
                Given::Text(text) if values.len() == 1 && text.starts_with('[') => {
                    Err(NOT_A_LIST.into())
                }
                Given::Text(text) => typed(text, &item).ok_or_else(|| wrong(text)),
            };
            Ok(Json::of(&values.iter().map(read).collect::<Result<Vec<_>, _>>()?))
        }
        (None, [Given::Text(text)]) => Err(wrong(text)),
        (None, _) => Err("is given more than once, and is no list".into()),
    }
}

fn exact(text: &str) -> Result<Json, String> {
    Json::new(text).map_err(|why| format!("is {why}; after `:=` comes JSON"))
}

/// Fails for a name that the schema has no place for.
fn shapes_of<'a>(outline: &'a Outline, name: &str) -> Result<Vec<&'a Shape>, String> {
    let properties = outline.properties(&outline.root);
    let mut shapes: Vec<_> =
        properties.iter().filter(|it| it.name == name).map(|it| &it.shape).collect();
    if shapes.is_empty() {
        let of_other_names = |choice: &'a Shape| match choice {
            Shape::Object { rest, .. } => Some(&**rest).filter(|rest| **rest != Shape::Never),
            _ => Some(&Shape::Unknown),
        };
        shapes.extend(outline.choices(&outline.root).into_iter().filter_map(of_other_names));
    }
    if !shapes.is_empty() {
        return Ok(shapes);
    }
    Err(match nearest(&shorten(name, 128), properties.iter().map(|it| it.name.as_str())) {
        Some(nearest) => {
            format!("is no argument of the tool; did you mean `{}`?", shorten(nearest, 128))
        }
        None => "is no argument of the tool, which takes none".into(),
    })
}

/// A string is tried last, since any text could be one.
fn typed(text: &str, choices: &[&Shape]) -> Option<Json> {
    let fits = |value: &Value| choices.iter().any(|choice| fits(value, choice));
    let is_other_than_string = |json: &Json| {
        let value = json.to_value();
        !value.is_string() && fits(&value)
    };
    let as_json = Json::new(text).ok().filter(|json| !json.is_deeper_than(Json::MAX_DEPTH));
    as_json.filter(is_other_than_string).or_else(|| fits(&text.into()).then(|| Json::of(&text)))
}

/// Only the value's own kind is checked. What is inside it is for the server to check.
fn fits(value: &Value, shape: &Shape) -> bool {
    match shape {
        Shape::Null => value.is_null(),
        Shape::Boolean => value.is_boolean(),
        Shape::Integer => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        Shape::Number => value.is_number(),
        Shape::String => value.is_string(),
        Shape::Literal(literal) => value == literal,
        Shape::Array(_) | Shape::Tuple { .. } => value.is_array(),
        Shape::Object { .. } => value.is_object(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn read(words: &str) -> String {
        let schema = json!({
            "type": "object",
            "$defs": { "Level": { "enum": ["low", "high", 3] } },
            "properties": {
                "text": { "type": "string" },
                "id": { "type": "integer" },
                "on": { "type": "boolean" },
                "note": { "anyOf": [{ "type": "string" }, { "type": "null" }] },
                "level": { "$ref": "#/$defs/Level" },
                "tags": { "type": "array", "items": { "type": "string" } },
                "filter": { "type": "object" },
                "any": {},
            },
        });
        let words: Vec<_> = words.split(' ').map(String::from).collect();
        read_pairs(&Outline::of(Some(&schema.into())), &words)
            .map_or_else(|why| why, |it| it.to_string())
    }

    #[test]
    fn the_schema_gives_each_value_its_type() {
        for (words, expected) in [
            (
                "text=007 id=9007199254740993 on=true",
                r#"{"id":9007199254740993,"on":true,"text":"007"}"#,
            ),
            ("text=true", r#"{"text":"true"}"#),
            ("text=", r#"{"text":""}"#),
            (r#"text="a"=b"#, r#"{"text":"\"a\"=b"}"#),
            ("note=null level=3", r#"{"level":3,"note":null}"#),
            ("note=12 level=low", r#"{"level":"low","note":"12"}"#),
            (r#"note:="null" other:=1.50"#, r#"{"note":"null","other":1.50}"#),
            ("tags=1", r#"{"tags":["1"]}"#),
            ("tags=a tags=b", r#"{"tags":["a","b"]}"#),
            (r#"tags=["a"] filter={"a":1}"#, r#"{"filter":{"a":1},"tags":["a"]}"#),
            ("any=1", r#"{"any":1}"#),
            ("any=one", r#"{"any":"one"}"#),
        ] {
            assert_eq!(read(words), expected);
        }
    }

    #[test]
    fn what_does_not_fit_is_refused_with_its_cause() {
        for (words, expected) in [
            ("id=1.5", "`id` takes integer, which `1.5` is not"),
            ("on=yes", "`on` takes boolean"),
            ("level=mid", r#"takes "low" | "high" | 3"#),
            ("txet=a", "did you mean `text`?"),
            ("id=1 id=2", "more than once"),
            ("tags=[a,b]", "is not a JSON list"),
            ("filter={a:1}", "takes object"),
            ("text:=plain", "after `:=` comes JSON"),
            ("text=two words", "`words` is not NAME=VALUE"),
            (r#"{"a":"b=c"}"#, "give JSON with --args"),
        ] {
            assert!(read(words).contains(expected), "{words}: {}", read(words));
        }
    }
}
