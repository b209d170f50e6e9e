//! The tools that an agent is offered. Their names and schemas suit every model API, and each
//! description stays under the 2,048 characters at which some clients cut it.

use std::collections::HashMap;

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use crate::api::mcp;
use crate::config::Scope;
use crate::error::Result;
use crate::hash::hash_parts;
use crate::host::TenantHost;
use crate::packs::Pack;
use crate::schema::for_each_child;
use crate::text::shorten;
use crate::tools::{ToolDescriptor, project};

/// Clients put their own prefix before a name, and some APIs take 64 characters in all.
const MAX_NAME_SIZE: usize = 40;
const NODE_PREFIX: &str = "node_";
const NOT_PORTABLE: [&str; 7] = [
    "additionalProperties",
    "prefixItems",
    "const",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "uniqueItems",
];

pub(super) const INSTRUCTIONS: &str = "Find tools with `search`, read their signatures with `describe`, and then call \
    them from one script with `execute`. If a script fails, fix it and pass `retryOf`, so that nothing is written twice.";

const EXECUTE: &str = "\
Runs JavaScript or TypeScript in a sandbox, to call the tools that `search` finds. Get their signatures from `describe` first.

const { issues } = await tools.tracker.search({ text: input.words });
await Promise.all(issues.map((issue) => tools.chat.post({ text: issue.title })));
return issues.length;

Write statements, with top-level await. The output is what you return, cut at 24,000 bytes, so filter in the script. \
A call gives the tool's structured result, or else its text (parsed, if that is JSON), and throws if the tool fails. \
Calls under Promise.all are concurrent. A second argument, { key }, names a write so that no run ever repeats it. \
There are console, timers, URL and crypto.randomUUID, but no fetch, Intl, Node or npm. \
ctx.sleep(ms) may last days, ctx.approve(message) asks the user, and ctx.state.get(key) and .set(key, value) keep JSON between runs.

If a run fails, fix the code and pass its runId as `retryOf`: the writes that it made are then not made again. \
If the status is running or waiting, do not send the script again; call `get_run`.";

pub(super) async fn tools_for(tenant: &TenantHost) -> Result<Vec<Tool>> {
    let principal = tenant.principal();
    let servers: Vec<_> = principal.tenant.grants.keys().map(String::as_str).collect();
    let search = format!(
        "Finds tools by words in their names, descriptions and arguments, and gives one line for each. \
         The tools are those of these MCP servers: {}.",
        shorten(&servers.join(", "), 1500)
    );
    let text = |description: &str| json!({ "type": "string", "description": description });
    let count = |description: &str| json!({ "type": "integer", "description": description });
    let reading = |tool: Tool| tool.with_annotations(ToolAnnotations::new().read_only(true));

    let mut tools = vec![
        reading(tool(
            "search",
            &search,
            json!({ "query": text("A few keywords."), "limit": count("10 by default, at most 100.") }),
            &["query"],
        )),
        reading(tool(
            "describe",
            "Gives the TypeScript signatures and docs of tools, and says which write or need approval.",
            json!({ "tools": { "type": "array", "items": text("`server.tool`, as `search` gives it.") } }),
            &["tools"],
        )),
    ];
    if principal.has_scope(Scope::Scripts) {
        let properties = json!({
            "code": text("The script."),
            "input": { "type": "object", "properties": {}, "description": "Data, which the script has as `input`." },
            "retryOf": text("The runId of the failed run that this one continues."),
            "key": text("Names this request: sent again with the same key, it gets the same run."),
        });
        tools.push(tool("execute", EXECUTE, properties, &["code"]));
    }
    tools.push(reading(tool(
        "get_run",
        "Gives the result of a run that was still running, or was waiting for a person.",
        json!({ "runId": text("From `execute`."), "waitSeconds": count("How long to wait for it to end, at most 45.") }),
        &["runId"],
    )));
    tools.extend(named_nodes(tenant).await?.into_iter().map(node_tool));
    Ok(tools)
}

fn tool(name: &'static str, description: &str, properties: Value, required: &[&str]) -> Tool {
    let schema =
        [("type", json!("object")), ("properties", properties), ("required", json!(required))];
    Tool::new(
        name,
        description.to_owned(),
        JsonObject::from_iter(schema.map(|(key, value)| (key.into(), value))),
    )
}

/// It has no output schema, since a run that waits is answered with a report.
fn node_tool((name, descriptor): (String, ToolDescriptor)) -> Tool {
    let mut tool = mcp::tool(descriptor);
    let mut schema = match project(&Value::Object((*tool.input_schema).clone())) {
        Some(Value::Object(simple)) => simple,
        _ => JsonObject::from_iter([("type".into(), "object".into())]),
    };
    schema.entry("properties").or_insert_with(|| json!({}));
    for (keyword, value) in &mut schema {
        for_each_child(keyword, value, |_, child| make_portable(child));
    }
    tool.title = Some(std::mem::replace(&mut tool.name, name.into()).into());
    tool.input_schema = schema.into();
    tool.output_schema = None;
    tool
}

/// Leaves out what Gemini refuses. The host still checks the input against the node's own schema.
fn make_portable(schema: &mut Value) {
    let Some(members) = schema.as_object_mut() else {
        *schema = json!({});
        return;
    };
    members.retain(|keyword, _| !NOT_PORTABLE.contains(&keyword.as_str()));
    if let Some(Value::Array(types)) = members.get("type") {
        let not_null: Vec<_> = types.iter().filter(|name| *name != "null").cloned().collect();
        match <[Value; 1]>::try_from(not_null) {
            Ok([only]) => members.insert("type".into(), only),
            Err(_) => members.shift_remove("type"),
        };
    }
    for (keyword, value) in members {
        for_each_child(keyword, value, |_, child| make_portable(child));
    }
}

/// The type id of the node that an agent knows by this name.
pub(super) async fn node_named(tenant: &TenantHost, name: &str) -> Result<Option<String>> {
    if !tenant.principal().has_scope(Scope::Runs) {
        return Ok(None);
    }
    // Not from the catalog, which may wait for servers.
    let nodes: Vec<_> = tenant.packs().await?.iter().flat_map(Pack::tools).collect();
    let type_ids: Vec<_> = nodes.iter().map(|node| node.type_id.as_str()).collect();
    let found = node_names(&type_ids).into_iter().zip(type_ids).find(|(own, _)| own == name);
    Ok(found.map(|(_, type_id)| type_id.to_owned()))
}

async fn named_nodes(tenant: &TenantHost) -> Result<Vec<(String, ToolDescriptor)>> {
    if !tenant.principal().has_scope(Scope::Runs) {
        return Ok(Vec::new());
    }
    let nodes = tenant.nodes().await?;
    let type_ids: Vec<_> = nodes.iter().map(|node| node.title.as_str()).collect();
    Ok(node_names(&type_ids).into_iter().zip(nodes).collect())
}

/// One that would be too long, or another's too, ends in a hash of its type id.
fn node_names(type_ids: &[&str]) -> Vec<String> {
    let plain = |type_id: &str| type_id.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let mut uses: HashMap<String, usize> = HashMap::new();
    for type_id in type_ids {
        *uses.entry(plain(type_id)).or_default() += 1;
    }
    let name = |type_id: &&str| {
        let plain = plain(type_id);
        let room = MAX_NAME_SIZE - NODE_PREFIX.len();
        if uses[&plain] == 1 && plain.len() <= room {
            return format!("{NODE_PREFIX}{plain}");
        }
        let hash = hex::encode(&hash_parts(&[type_id.as_bytes()])[..4]);
        // The end has the node's own name.
        let end = &plain[plain.len().saturating_sub(room - hash.len() - 1)..];
        format!("{NODE_PREFIX}{}_{hash}", end.trim_start_matches('_'))
    };
    type_ids.iter().map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn node_names_are_short_plain_and_distinct() {
        let long = format!("{}.find-all", "community".repeat(10));
        let names = node_names(&["acme.triage.digest", "a.b-c", "a-b.c", &long]);
        assert_eq!(names[0], "node_acme_triage_digest");
        assert!(names[1] != names[2] && names[1].starts_with("node_a_b_c_"));
        assert!(names[3].len() == MAX_NAME_SIZE && names[3].contains("_find_all_"));
    }
}
