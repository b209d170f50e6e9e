//! `tools.SERVER.TOOL()`.

use packhost_tests::*;
use serde_json::json;

use super::{error, eval, id_of, output};

/// Each tool answers with its own name.
fn listing_server(names: &'static [&'static str]) -> Scripted {
    Scripted::start(move |request| match request.method() {
        "tools/list" => Act::tools(
            names
                .iter()
                .map(|name| json!({ "name": name, "inputSchema": { "type": "object" } }))
                .collect(),
        ),
        "tools/call" => Act::text(request.tool()),
        _ => Act::Default,
    })
}

#[test]
fn names_are_exact_or_identifiers_and_a_misspelt_one_is_never_sent() {
    let server = listing_server(&["get-item", "a-b", "a_b", "x-y", "x.y", "2fa", "delete-all"]);
    let project = Project::new(format!(
        "[servers.my-server]\nurl = {0:?}\n[servers.secret]\nurl = {0:?}
         [tenants.t.servers.my-server]\ntools = ['get-item', 'a-b', 'a_b', 'x-y', 'x.y', '2fa']",
        server.url()
    ));
    let code = "const s = tools.my_server; Promise.all([s.get_item(), tools['my-server']['get-item'](), s.a_b(), s['a-b'](), s._2fa()])";
    let run = eval(&project, code);
    assert_eq!(run["output"], json!(["get-item", "get-item", "a_b", "a-b", "2fa"]));
    assert_eq!(project.effects()[0]["serverId"], "my-server");

    for (code, explanation) in [
        ("tools.my_sever.get_item()", "did you mean `my-server`?"),
        ("tools.secrets.get_item()", "did you mean `my-server`?"),
        ("tools.my_server.getItem()", "did you mean `get-item`?"),
        ("tools.my_server.x_y()", r#"write ["x-y"] or ["x.y"]"#),
        ("tools.my_server['delete-all']()", "is not granted"),
        ("tools.my_server.get_item({}, { idempotencyKey: 'k' })", "optionally `{ key }`"),
        ("tools.get_item()", "tools.SERVER.get_item()"),
        ("tools.my_server.get_item({ text: '😀'.slice(0, 1) })", "half of a character"),
        ("tools.my_server.get_item('text')", "must be a JSON object"),
    ] {
        assert_contains!(error(&project, code), explanation);
    }
    assert!(!error(&project, "tools.my_server.delete_al()").contains("delete-all"));
    assert_eq!(server.requests("tools/call").len(), 5);
    let many = "const all = await Promise.allSettled(Array.from({ length: 99 }, (_, n) => tools.my_server[n + 'x']()));
        all.filter(({ reason }) => reason.message.includes('did you mean')).length";
    assert_eq!(output(&project, many), 4);

    // The journal has the exact names, so a replay needs no listing.
    let requests = server.received().len();
    assert_eq!(project.json(&["replay", id_of(&run)])["output"], run["output"]);
    assert_eq!(server.received().len(), requests);
}

#[test]
fn a_call_gives_the_tools_value_and_keeps_its_bytes() {
    let server =
        Scripted::on_call(|request| Act::Result(request.args()["result"].as_str().unwrap().into()));
    let project = Project::new(server.config());
    let text = |text: &str| json!({ "content": [{ "type": "text", "text": text }] }).to_string();
    let exact = r#"{"n":1180591620717411303425, "z":1.0}"#;
    for (result, value) in [
        (format!(r#"{{"content":[],"a\"\\":"}}","structuredContent":{exact}}}"#), exact),
        (r#"{"content":[],"structuredContent":0}"#.into(), "0"),
        (text(exact), exact),
        (text("12"), r#""12""#),
        (text("[not JSON"), r#""[not JSON""#),
        (
            r#"{"structuredContent":null,"content":[ {"type":"image"} ]}"#.into(),
            r#"[ {"type":"image"} ]"#,
        ),
    ] {
        let input = json!({ "result": result }).to_string();
        let printed =
            project.run(&["eval", "tools.s.read(input)", "--input", &input]).succeeded().stdout;
        assert_eq!(printed.trim_end(), value);
    }
    let failing =
        r#"tools.s.read({ result: '{"isError":true,"content":[{"type":"text","text":"no"}]}' })"#;
    assert!(error(&project, failing).starts_with("tool_error: no\n  at script:1:"));
    let caught = output(
        &project,
        &format!("console.log(tools, tools.s); {failing}.catch((error) => error)"),
    );
    assert!(caught["message"] == "no" && caught["stack"].is_null(), "{caught}");
}

#[test]
fn calls_that_are_in_flight_together_are_one_batch() {
    let server = Scripted::plain();
    let project = Project::new(server.config());
    let code = "const late = async (hops) => { while (hops--) await null; return tools.s.read(); };
        await Promise.all([late(0), late(50), ctx.mcp.callTool({ serverId: 's', name: 'read' })]);
        await tools.s.write({}, { key: 'k' });";
    let calls = project.json(&["runs", id_of(&eval(&project, code))])["calls"].take();
    let steps: Vec<_> = calls.as_array().unwrap().iter().map(|call| &call["step"]).collect();
    assert_eq!(steps, [0, 0, 0, 1]);
    assert_eq!(output(&project, "tools.s.write({}, { key: 'k' })"), "call 1");
    assert_eq!(
        output(
            &project,
            r#"tools.s.write(new (await import("packhost-sdk")).Raw(String.raw`{"\ud83d\ude00":"\\ud83d"}`))"#
        ),
        "call 2"
    );
}

#[test]
fn a_call_that_nothing_awaits_is_made_and_its_rejection_fails_the_run() {
    let server = Scripted::on_call(|request| {
        if request.tool() == "fail" { Act::code(request, 200, -1) } else { Act::Default }
    });
    let project = Project::new(server.config());
    assert_eq!(
        output(
            &project,
            "[1, 2].forEach(async (n) => { await tools.s.read(); await tools.s.write({ n }); }); return 1"
        ),
        1
    );
    assert_eq!(server.calls("write"), 2);
    assert!(error(&project, "tools.s.fail(); return 1").starts_with("mcp_error"));
    assert_contains!(error(&project, "Promise.reject(new Error('lost')); 1"), "lost");
    assert_contains!(
        error(&project, "queueMicrotask(() => { throw new Error('in a job') }); 1"),
        "in a job"
    );

    let handled_late = "const failed = tools.s.fail(); await tools.s.read(); await ctx.sleep(1); failed.catch(() => 'caught')";
    assert_eq!(output(&project, handled_late), "caught");
    error(&project, "tools.s.write({ n: 3 }); throw 1");
    assert_eq!(server.calls("write"), 2);
}
