//! `tools SERVER [TOOL]`: what a server's tools take, and how to call them.

use serde_json::Value;

use super::context::Context;
use super::status::Status;
use super::terminal::shell_word;
use super::tools::print_descriptors;
use crate::declarations::{Member, Outline, ServerTool, server_tools};
use crate::error::{Result, error};
use crate::text::{nearest, one_line, shorten};

pub(super) async fn show(
    context: &Context,
    server_id: &str,
    tool: Option<&str>,
    compact: bool,
) -> Result<Status> {
    let mut tools = list_tools(context, server_id).await?;
    if let Some(name) = tool {
        tools = vec![pick_tool(tools, server_id, name)?];
    }
    if context.options.json {
        let descriptors: Vec<_> = tools.into_iter().map(|tool| tool.descriptor).collect();
        print_descriptors(context, &descriptors, compact)?;
    } else if let (Some(_), [only]) = (tool, &tools[..]) {
        show_whole(context, only)?;
    } else if tools.is_empty() {
        context.terminal.note("The server has no tool that is granted.");
    } else {
        let summaries: Vec<_> = tools.iter().map(|tool| summary(context, tool)).collect();
        context.terminal.print(&summaries.join("\n\n"))?;
    }
    Ok(Status::Done)
}

pub(super) async fn list_tools(context: &Context, server_id: &str) -> Result<Vec<ServerTool>> {
    let server = context.tenant().await?.server(server_id)?;
    let _spinner = context.terminal.spinner("Listing tools");
    Ok(server_tools(server.tools().await?))
}

pub(super) fn pick_tool(
    mut tools: Vec<ServerTool>,
    server_id: &str,
    name: &str,
) -> Result<ServerTool> {
    if let Some(place) = tools.iter().position(|tool| tool.tool.exact == name) {
        return Ok(tools.swap_remove(place));
    }
    let name = shorten(name, 128);
    let nearest = nearest(&name, tools.iter().map(|tool| tool.tool.exact.as_str()));
    let hint =
        nearest.map(|it| format!("; did you mean `{}`?", shorten(it, 128))).unwrap_or_default();
    Err(error!(NotFound, "server `{server_id}` lists no tool `{name}` that is granted{hint}"))
}

fn heading(tool: &ServerTool) -> String {
    format!("{} ({})", one_line(&tool.tool.exact), tool.effect())
}

fn description(tool: &ServerTool) -> &str {
    tool.descriptor.description.as_deref().unwrap_or_default().trim()
}

fn summary(context: &Context, tool: &ServerTool) -> String {
    let outline = Outline::of(tool.descriptor.input_schema.as_ref());
    let argument = |member: &Member| {
        format!("{}{}: {}", member.path, if member.is_required { "" } else { "?" }, member.kind)
    };
    let arguments: Vec<_> =
        outline.members().iter().filter(|it| it.depth == 0).map(argument).collect();
    let lines = [
        shorten(description(tool).lines().next().unwrap_or_default(), 200).into(),
        shorten(&arguments.join(", "), 400).into(),
        example_command(context, tool, &outline.example()),
    ];
    let lines = lines.iter().filter(|line: &&String| !line.is_empty());
    lines.fold(heading(tool), |text, line| text + "\n  " + &one_line(line))
}

fn show_whole(context: &Context, tool: &ServerTool) -> Result<()> {
    // Indented, so that a server's text cannot pose as the example.
    let lines = description(tool).lines();
    context.terminal.print(&lines.fold(heading(tool), |text, line| text + "\n  " + line))?;
    let input = Outline::of(tool.descriptor.input_schema.as_ref());
    show_members(context, "ARGUMENT", &input)?;
    show_members(context, "RESULT", &Outline::of(tool.descriptor.output_schema.as_ref()))?;
    let example = input.example();
    let command = example_command(context, tool, &example);
    let script = format!("await {}({example})", tool.path());
    context.terminal.print(&format!(
        "\nCommand:  {}\nScript:   {}",
        one_line(&command),
        one_line(&script)
    ))
}

fn show_members(context: &Context, title: &str, outline: &Outline) -> Result<()> {
    let members = outline.members();
    if members.is_empty() {
        return Ok(());
    }
    let row = |member: Member| {
        let comment = member.comment.split_whitespace().collect::<Vec<_>>().join(" ");
        [member.path, member.kind, if member.is_required { "yes" } else { "no" }.into(), comment]
    };
    let header = [title, "TYPE", "REQUIRED", "DESCRIPTION"];
    context.terminal.print("")?;
    context.terminal.print_table(header, members.into_iter().map(row))
}

/// It can be pasted into a shell, whatever the server has called things.
fn example_command(context: &Context, tool: &ServerTool, example: &Value) -> String {
    let members = || example.as_object().into_iter().flatten();
    let is_plain = |name: &str| {
        name.starts_with(|c: char| c.is_alphanumeric() || c == '_') && !name.contains(['=', ':'])
    };
    let pair = |(name, value): (&String, &Value)| match value {
        Value::String(text) => format!("{name}={text}"),
        other => format!("{name}={other}"),
    };
    let names = [tool.server.exact.clone(), tool.tool.exact.clone()];
    let end_of_flags = names.iter().any(|name| name.starts_with('-')).then(|| "--".into());
    let mut words: Vec<String> = Vec::new();
    if members().all(|(name, _)| is_plain(name)) {
        words.extend(end_of_flags.into_iter().chain(names).chain(members().map(pair)));
    } else {
        words.extend(["--args".into(), example.to_string()]);
        words.extend(end_of_flags.into_iter().chain(names));
    }
    let words: Vec<_> = words.iter().map(|word| shell_word(word)).collect();
    format!("packhost call{} {}", context.repeated_flags(), words.join(" "))
}
