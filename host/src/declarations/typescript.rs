//! Declarations in TypeScript.

use std::fmt::Write;

use super::names::TypeNames;
use super::shape::{Property, Shape};
use super::signature::{Name, ServerTool, Signature};
use crate::json::Json;
use crate::text::printable;

const INDENT: &str = "  ";
const GLOBALS: &str = include_str!("globals.d.ts");

/// A `.d.ts` file for a script's globals.
pub(super) fn declare(tools: &[ServerTool]) -> String {
    let mut names = TypeNames::default();
    let mut servers = String::new();
    let mut types = String::new();
    for own in tools.chunk_by(|a, b| a.server.exact == b.server.exact) {
        let server = &own[0].server;
        let interface = names.fresh(&format!("{} tools", server.exact));
        for key in keys_of(server) {
            let _ = writeln!(servers, "{INDENT}readonly {key}: Packhost.{interface};");
        }
        let mut members = String::new();
        for tool in own {
            let signature = tool.signature(&mut names);
            types += &definitions(&signature, 1);
            let keys = keys_of(&tool.tool);
            let (parameters, result) = parameters_and_result(&signature, 2);
            members += &comment(&summary(tool), 2);
            let _ = writeln!(
                members,
                "{INDENT}{INDENT}readonly {}: ({parameters}) => {result};",
                keys[0]
            );
            for other in &keys[1..] {
                let _ = writeln!(
                    members,
                    "{INDENT}{INDENT}readonly {other}: {interface}[\"{}\"];",
                    keys[0]
                );
            }
        }
        let _ = writeln!(types, "{INDENT}interface {interface} {{\n{members}{INDENT}}}");
    }
    format!(
        "{GLOBALS}\ndeclare const tools: {{\n{servers}}};\n\ndeclare namespace Packhost {{\n{types}}}\n"
    )
}

/// The tools' signatures and docs, for a model to read.
pub(crate) fn describe(tools: &[&ServerTool]) -> Vec<String> {
    let mut names = TypeNames::default();
    let describe = |tool: &&ServerTool| {
        let signature = tool.signature(&mut names);
        let (parameters, result) = parameters_and_result(&signature, 0);
        format!(
            "{}{}({parameters}): {result};\n{}",
            comment(&summary(tool), 0),
            tool.path(),
            definitions(&signature, 0)
        )
    };
    tools.iter().map(describe).collect()
}

fn summary(tool: &ServerTool) -> String {
    format!("[{}] {}", tool.effect(), tool.descriptor.description.as_deref().unwrap_or_default())
}

/// Its identifier form first, if it has one.
fn keys_of(name: &Name) -> Vec<String> {
    let exact = (name.identifier.as_ref() != Some(&name.exact)).then(|| quoted(&name.exact));
    name.identifier.clone().into_iter().chain(exact).collect()
}

fn parameters_and_result(signature: &Signature, level: usize) -> (String, String) {
    let optional = if signature.arguments.may_be_empty() { "?" } else { "" };
    let parameters = format!(
        "args{optional}: {}, options?: {{ key?: string }}",
        written(&signature.arguments, level)
    );
    let result = signature.result.as_ref().map_or("any".into(), |result| written(result, level));
    (parameters, format!("Promise<{result}>"))
}

fn definitions(signature: &Signature, level: usize) -> String {
    let indent = INDENT.repeat(level);
    let lines = signature
        .definitions
        .iter()
        .map(|it| format!("{indent}type {} = {};\n", it.name, written(&it.shape, level)));
    lines.collect()
}

fn written(shape: &Shape, level: usize) -> String {
    let joined = |parts: &[Shape], sign| {
        parts.iter().map(|part| bracketed(part, level)).collect::<Vec<_>>().join(sign)
    };
    match shape {
        Shape::Unknown => "unknown".into(),
        Shape::Never => "never".into(),
        Shape::Null => "null".into(),
        Shape::Boolean => "boolean".into(),
        Shape::Integer | Shape::Number => "number".into(),
        Shape::String => "string".into(),
        Shape::Literal(value) => value.as_str().map_or_else(|| value.to_string(), quoted),
        Shape::Named(name) => name.clone(),
        Shape::Array(item) => format!("{}[]", bracketed(item, level)),
        Shape::Tuple { items, required, rest } => {
            let optional = |index| if index < *required { "" } else { "?" };
            let items = items
                .iter()
                .enumerate()
                .map(|(index, item)| bracketed(item, level) + optional(index));
            let rest = (**rest != Shape::Never).then(|| format!("...{}[]", bracketed(rest, level)));
            format!("[{}]", items.chain(rest).collect::<Vec<_>>().join(", "))
        }
        Shape::Object { properties, rest } => object(properties, rest, level),
        Shape::Union(parts) => joined(parts, " | "),
        Shape::Intersection(parts) => joined(parts, " & "),
    }
}

fn bracketed(shape: &Shape, level: usize) -> String {
    match shape {
        Shape::Union(_) | Shape::Intersection(_) => format!("({})", written(shape, level)),
        _ => written(shape, level),
    }
}

fn object(properties: &[Property], rest: &Shape, level: usize) -> String {
    if properties.is_empty() {
        return format!("{{ [key: string]: {} }}", written(rest, level));
    }
    let indent = INDENT.repeat(level);
    let mut members = String::new();
    for Property { name, shape, is_required, comment: about } in properties {
        let is_bare = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let key = if is_bare { name.clone() } else { quoted(name) };
        let optional = if *is_required { "" } else { "?" };
        members += &comment(about, level + 1);
        let _ =
            writeln!(members, "{indent}{INDENT}{key}{optional}: {};", written(shape, level + 1));
    }
    // An index signature must admit every named member too.
    if *rest != Shape::Never {
        let _ = writeln!(members, "{indent}{INDENT}[key: string]: unknown;");
    }
    format!("{{\n{members}{indent}}}")
}

fn quoted(text: &str) -> String {
    printable(Json::of(&text).as_str())
        .replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029")
}

fn comment(text: &str, level: usize) -> String {
    let indent = INDENT.repeat(level);
    let text = text.trim().replace("\r\n", "\n").replace("*/", "*\\/");
    match printable(&text).lines().collect::<Vec<_>>()[..] {
        [] => String::new(),
        [only] => format!("{indent}/** {only} */\n"),
        ref lines => {
            let lines: String = lines
                .iter()
                .map(|line| format!("{indent} * {line}").trim_end().to_owned() + "\n")
                .collect();
            format!("{indent}/**\n{lines}{indent} */\n")
        }
    }
}
