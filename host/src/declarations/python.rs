//! Declarations in Python.

use std::fmt::Write;

use serde_json::Value;

use super::names::TypeNames;
use super::shape::{Property, Shape};
use super::signature::ServerTool;
use crate::json::Json;
use crate::text::one_line;

const HEAD: &str = r#""""Written by `packhost types`. Run that again when the servers change."""

from typing import Any, Literal, Never, NotRequired, TypeAlias, TypedDict, Union
"#;

/// A module with `<Server><Tool>Arguments` for each tool, and `…Result` if it has a schema for that.
pub(super) fn declare(tools: &[ServerTool]) -> String {
    let mut module = Module { text: HEAD.into(), names: TypeNames::default() };
    for tool in tools {
        let signature = tool.signature(&mut module.names);
        let about = tool.descriptor.description.as_deref().unwrap_or_default();
        let _ = write!(
            module.text,
            "\n{}",
            comment(&format!("{} [{}] {about}", tool.words(), tool.effect()), "")
        );
        for definition in &signature.definitions {
            module.define(&definition.name, &definition.shape);
        }
        for (role, shape) in
            [("arguments", Some(&signature.arguments)), ("result", signature.result.as_ref())]
        {
            if let Some(shape) = shape {
                let name = module.names.fresh(&format!("{} {role}", tool.words()));
                module.define(&name, shape);
            }
        }
    }
    module.text
}

struct Module {
    text: String,
    names: TypeNames,
}

impl Module {
    fn define(&mut self, name: &str, shape: &Shape) {
        let definition = match closed_members(shape) {
            Some(properties) => {
                let members: String =
                    properties.iter().map(|property| self.member(name, property)).collect();
                format!("{name} = TypedDict(\"{name}\", {{\n{members}}})\n")
            }
            None => format!("{name}: TypeAlias = {}\n", self.written(name, shape)),
        };
        self.text += &definition;
    }

    fn member(&mut self, owner: &str, property: &Property) -> String {
        let shape = self.written(&format!("{owner} {}", property.name), &property.shape);
        let shape = if property.is_required { shape } else { format!("NotRequired[{shape}]") };
        format!("{}    {}: {shape},\n", comment(&property.comment, "    "), quoted(&property.name))
    }

    /// An object inside it is defined first, with a name made of `words`.
    fn written(&mut self, words: &str, shape: &Shape) -> String {
        match shape {
            Shape::Unknown | Shape::Intersection(_) => "Any".into(),
            Shape::Never => "Never".into(),
            Shape::Null => "None".into(),
            Shape::Boolean => "bool".into(),
            Shape::Integer => "int".into(),
            Shape::String => "str".into(),
            Shape::Literal(Value::String(text)) => format!("Literal[{}]", quoted(text)),
            Shape::Literal(Value::Bool(true)) => "Literal[True]".into(),
            Shape::Literal(Value::Bool(false)) => "Literal[False]".into(),
            Shape::Literal(number) if !number.is_f64() => format!("Literal[{number}]"),
            Shape::Number | Shape::Literal(_) => "float".into(),
            // It may be defined further down.
            Shape::Named(name) => format!("\"{name}\""),
            Shape::Array(item) => format!("list[{}]", self.written(words, item)),
            Shape::Tuple { .. } => "list[Any]".into(),
            Shape::Object { .. } if closed_members(shape).is_some() => {
                let name = self.names.fresh(&format!("{words} object"));
                self.define(&name, shape);
                name
            }
            Shape::Object { properties, rest } if properties.is_empty() => {
                format!("dict[str, {}]", self.written(words, rest))
            }
            Shape::Object { .. } => "dict[str, Any]".into(),
            Shape::Union(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| self.written(words, part)).collect();
                format!("Union[{}]", parts.join(", "))
            }
        }
    }
}

/// A `TypedDict` takes no members but its own.
fn closed_members(shape: &Shape) -> Option<&[Property]> {
    match shape {
        Shape::Object { properties, rest } if **rest == Shape::Never => Some(properties),
        _ => None,
    }
}

fn quoted(text: &str) -> String {
    one_line(Json::of(&text).as_str()).into()
}

/// With `#:`, so that no line is taken for a type comment or a pragma.
fn comment(text: &str, indent: &str) -> String {
    text.lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| format!("{indent}#: {}\n", one_line(line.trim())))
        .collect()
}
