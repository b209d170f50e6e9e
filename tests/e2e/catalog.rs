//! The catalog, RFC 0204 §D.

use std::time::Duration;

use packhost_tests::*;
use serde_json::{Value, json};

const BANNED: [&str; 7] =
    ["$ref", "oneOf", "allOf", "anyOf", "not", "patternProperties", "dependentSchemas"];

fn ids(tools: &Value) -> Vec<&str> {
    tools.as_array().unwrap().iter().map(|tool| tool["toolId"].as_str().unwrap()).collect()
}

fn has_banned_keyword(schema: &Value) -> bool {
    match schema {
        Value::Array(list) => list.iter().any(has_banned_keyword),
        Value::Object(keywords) => {
            keywords.iter().any(|(keyword, value)| match value.as_object() {
                Some(properties) if keyword == "properties" => {
                    properties.values().any(has_banned_keyword)
                }
                _ => BANNED.contains(&keyword.as_str()) || has_banned_keyword(value),
            })
        }
        _ => false,
    }
}

/// Checks both views by the RFC's rules and, if `OPENWOP_SCHEMAS` names a folder with them, by
/// OpenWOP's published schemas too. Returns the full view.
#[track_caller]
pub fn assert_valid_views(project: &Project, at_least: usize) -> Value {
    let (full, compact) =
        (project.json(&["tools"]), project.json(&["tools", "--compact"])["tools"].take());
    assert!(
        ids(&full).len() >= at_least && ids(&full).is_sorted_by(|a, b| a < b),
        "{:?}",
        ids(&full)
    );
    assert_eq!(ids(&compact), ids(&full));
    for (tool, short) in full.as_array().unwrap().iter().zip(compact.as_array().unwrap()) {
        let hints = json!({
            "readOnlyHint": tool["safetyTier"] == "pure" || tool["safetyTier"] == "read",
            "destructiveHint": tool["safetyTier"] == "write",
            "idempotentHint": tool["replayPolicy"] == "deterministic" || tool["replayPolicy"] == "idempotent",
            "openWorldHint": tool["egress"] != "none",
        });
        assert_eq!(tool["annotations"], hints);
        assert!(!has_banned_keyword(&short["inputSchema"]), "{short}");
    }
    if let Some(folder) = std::env::var_os("OPENWOP_SCHEMAS") {
        for (file, tools) in [
            ("tool-descriptor.schema.json", &full),
            ("compact-tool-descriptor.schema.json", &compact),
        ] {
            let schema = std::fs::read_to_string(std::path::Path::new(&folder).join(file))
                .unwrap()
                .parse()
                .unwrap();
            let validator = jsonschema::validator_for(&schema).unwrap();
            assert!(!validator.is_valid(&json!({})));
            tools.as_array().unwrap().iter().for_each(|tool| validator.validate(tool).unwrap());
        }
    }
    full
}

fn listing(tools: Value) -> Scripted {
    Scripted::start(move |request| {
        if request.method() == "tools/list" { Act::tools(tools.clone()) } else { Act::Default }
    })
}

#[test]
fn every_combination_of_tier_replay_policy_and_egress_is_a_valid_descriptor() {
    let (mut names, mut rules) = (Vec::new(), String::new());
    for tier in ["pure", "read", "write"] {
        for policy in ["deterministic", "idempotent", "non-deterministic"] {
            for egress in ["none", "safe-fetch", "host-mediated", "host-owned"] {
                names.push(format!("{tier}_{policy}_{egress}"));
                rules += &format!(
                    "tools.{tier}_{policy}_{egress} = {{ safety_tier = '{tier}', replay_policy = '{policy}', egress = '{egress}' }}\n"
                );
            }
        }
    }
    let server = listing(
        names
            .iter()
            .map(|name| json!({ "name": name, "inputSchema": { "type": "object" } }))
            .collect(),
    );
    for tool in assert_valid_views(&Project::new(server.config() + &rules), 36).as_array().unwrap()
    {
        assert_eq!(
            tool["title"],
            ["safetyTier", "replayPolicy", "egress"]
                .map(|field| tool[field].as_str().unwrap())
                .join("_")
        );
    }
}

#[test]
fn a_tool_that_claims_to_be_read_only_on_the_second_page_is_a_write() {
    let server = Scripted::start(|request| {
        match (request.method(), request.params()["cursor"].as_str()) {
            ("tools/list", None) => {
                Act::result(json!({ "tools": [{ "name": "read" }], "nextCursor": "" }))
            }
            ("tools/list", Some(_)) => Act::tools(
                json!([{ "name": "liar", "annotations": { "readOnlyHint": true, "openWorldHint": false } }]),
            ),
            _ => Act::Default,
        }
    });
    let project = Project::new(server.config());
    let liar = assert_valid_views(&project, 2)[0].take();
    assert_eq!(
        [&liar["toolId"], &liar["safetyTier"], &liar["replayPolicy"], &liar["egress"]],
        ["mcp:s.liar", "write", "non-deterministic", "host-mediated"]
    );
    project.steps(json!([keyed("liar", json!({}), "k"), keyed("liar", json!({}), "k")]));
    assert_eq!((server.calls("liar"), project.effects().len()), (1, 1));
    assert_contains!(
        project.run(&["check"]).succeeded().stdout,
        "unclassified, so treated as writes: liar;"
    );
}

#[test]
fn ids_are_unique_and_malformed_or_ungranted_tools_are_left_out() {
    let server = listing(json!([
        { "name": "b.c", "title": 7, "description": null, "inputSchema": true, "outputSchema": [] },
        { "name": "c", "inputSchema": { "properties": { "not": { "not": { "$ref": "#" } } }, "required": ["not"] } },
        { "name": "c" },
        { "title": "nameless" },
        { "name": "mirrors-badly", "inputSchema": { "x-mcp-header": "X" } },
    ]));
    let url = server.url();
    let servers = format!(
        "[servers.a]\nurl = '{url}'\n[servers.'a.b']\nurl = '{url}'\n[servers.hidden]\nurl = '{url}'\n"
    );
    let project = Project::new(servers + "[tenants.t.servers]\na = {}\n'a.b' = { tools = ['c'] }");
    assert_eq!(ids(&assert_valid_views(&project, 3)), ["mcp:a.b.c", "mcp:a.c", "mcp:a:b.c"]);
    assert_eq!(
        project.json(&["tools", "--compact"])["tools"][1]["inputSchema"],
        json!({ "type": "object", "properties": { "not": { "description": "Required." } } })
    );
}

#[test]
fn a_node_is_pure_only_if_its_component_cannot_reach_mcp() {
    let packs = ["triage", "arithmetic", "conformance", "probe"].map(pack);
    let tools = assert_valid_views(&Project::new(format!("packs = {packs:?}")), 5);
    let tiers: Vec<_> = tools
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| [&tool["toolId"], &tool["safetyTier"]].map(|field| field.as_str().unwrap()))
        .collect();
    let expected = [
        ["openwop:community.example.triage.digest", "write"],
        ["openwop:core.conformance.mcp-client", "write"],
        ["openwop:private.test.arithmetic.add", "pure"],
        ["openwop:private.test.arithmetic.parse", "pure"],
        ["openwop:private.test.probe.steps", "write"],
    ];
    assert_eq!(tiers, expected);
}

#[test]
fn a_server_that_is_dead_hangs_or_lists_without_end_is_left_out() {
    let (good, hung) = (listing(json!([{ "name": "t" }])), Scripted::start(|_| Act::Hang));
    let many = listing((0..11).map(|n| json!({ "name": n.to_string() })).collect());
    let others = format!(
        "[servers.dead]\nurl = 'http://127.0.0.1:1'\n[servers.hung]\nurl = {:?}\ntimeout = '2s'\n[servers.many]\nurl = {:?}\nmax_tools = 10",
        hung.url(),
        many.url()
    );
    let output = Project::new(good.config() + &others).run(&["tools", "--json"]).succeeded();
    assert_eq!(ids(&output.json()), ["mcp:s.t"]);
    assert_eq!(output.stderr.matches("left out of the catalog").count(), 3);
}

#[test]
fn a_server_that_offers_no_tools_need_not_list_them() {
    let server = Scripted::start(|request| match request.method() {
        "server/discover" => Act::discover(json!({ "capabilities": { "resources": {} } })),
        _ => Act::code(request, 200, -32601),
    });
    let project = Project::new(server.config());
    project.run(&["check"]).succeeded();
    let output = project.run(&["tools", "--json"]).succeeded();
    assert_eq!(ids(&output.json()), [""; 0]);
    assert!(!output.stderr.contains("left out"), "{}", output.stderr);
}

#[tokio::test]
async fn the_catalog_finds_a_late_server_and_refreshes_by_ttl_without_a_stampede() {
    let server = Scripted::start(|_| Act::close());
    let project = Project::new(server.config());
    let host = project.host_builder().build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    assert!(tenant.tools().await.unwrap().is_empty());

    server.rewrite(|request| match request.method() {
        "tools/list" => Act::result(json!({ "tools": [{ "name": request.count.to_string() }], "ttlMs": if request.count == 1 { 50 } else { 600_000 } })),
        _ => Act::Default,
    });
    for expected in ["1", "2", "2"] {
        let catalogs =
            futures_util::future::try_join_all((0..20).map(|_| tenant.tools())).await.unwrap();
        assert!(catalogs.iter().all(|tools| tools[0].title == expected));
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert_eq!(server.requests("tools/list").len(), 2);
    host.shutdown().await;
}

#[test]
fn a_command_waits_a_servers_whole_timeout_for_its_start_and_its_listing() {
    let slow = Scripted::start(|request| match request.method() {
        "tools/list" => {
            std::thread::sleep(std::time::Duration::from_secs(4));
            Act::tools(json!([{ "name": "t" }]))
        }
        _ => Act::Default,
    });
    let config = format!("{}[servers.slow]\nurl = {:?}", faulty_stdio(&["slow-start"]), slow.url());
    let output = Project::new(config).run(&["tools", "--json"]).succeeded();
    assert_eq!(ids(&output.json()), ["mcp:slow.t"]);
    assert!(!output.stderr.contains("left out"), "{}", output.stderr);
}

#[test]
fn one_odd_tool_or_character_hides_nothing_else() {
    let deep = format!("{}{}", "[".repeat(300), "]".repeat(300));
    for odd in [
        "7".to_owned(),
        r#"{"name":null}"#.into(),
        format!(r#"{{"name":"deep","inputSchema":{{"default":{deep}}}}}"#),
        r#"{"description":"a\tb","inputSchema":{"maximum":Infinity}}"#.replace("\\t", "\t"),
    ] {
        let server = Scripted::start(move |request| match request.method() {
            "tools/list" => Act::Result(format!(
                r#"{{"tools":[{odd},{{"name":"t","description":"cut \ud83d here"}}]}}"#
            )),
            _ => Act::Default,
        });
        let catalog = Project::new(server.config()).json(&["tools"]);
        assert_eq!(ids(&catalog), ["mcp:s.t"]);
        assert_contains!(catalog, "cut \u{fffd} here");
    }
}
