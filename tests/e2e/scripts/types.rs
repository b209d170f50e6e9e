//! `packhost types`, as `tsc` and `mypy` take it.

use packhost_tests::*;
use serde_json::json;

/// A server whose names, texts and schemas would break a careless generator.
fn awkward_server() -> Scripted {
    let tree = json!({
        "type": "object",
        "required": ["root"],
        "properties": {
            "root": { "$ref": "#/$defs/a%20node", "description": "*/ declare const x: 1; /*\n# type: ignore\u{1b}" },
            "odd \"key\"\u{2028}": { "enum": ["\\", 1.5, -1, true, null, [], {}] },
            "pair": { "type": "array", "items": [{ "type": "string" }, { "type": ["number", "null"] }], "minItems": 1 },
            "loop": { "$ref": "#/$defs/loop" },
            "either": { "properties": { "a": { "type": "string" } }, "oneOf": [{ "required": ["a"] }, { "required": ["b"] }] },
            "open": { "properties": { "a": { "type": "string" } }, "additionalProperties": { "type": "number" } },
        },
        "$defs": {
            "a node": { "type": "object", "properties": { "children": { "type": "array", "items": { "$ref": "#/$defs/a%20node" } } } },
            "loop": { "anyOf": [{ "$ref": "#/$defs/loop" }, false] },
        },
    });
    let names = ["get-tree", "get.tree", "new", "2fa", "größe", "a b", "", "constructor"];
    let tools = json!(names.map(|name| json!({ "name": name, "description": "*/", "inputSchema": tree, "outputSchema": tree })));
    Scripted::start(move |request| {
        if request.method() == "tools/list" { Act::tools(tools.clone()) } else { Act::Default }
    })
}

#[test]
fn the_declarations_of_real_servers_pass_strict_checkers_that_then_catch_mistakes() {
    let awkward = awkward_server();
    let peers = [
        ("everything", "stdio"),
        ("filesystem", "."),
        ("python", "stdio"),
        ("typescript-2", "stdio"),
        ("tracker", "stdio"),
    ];
    let config: String = peers
        .iter()
        .map(|(name, mode)| format!("[servers.{name}]\n{}", Peer::start(name, mode).keys))
        .collect();
    let project = Project::new(config + &awkward.config());
    project.run(&["types", "--out", "tools.d.ts"]).succeeded();
    assert_eq!(project.run(&["types"]).succeeded().stdout, project.read("tools.d.ts"));
    project.write(
        "script.ts",
        r#"export {};
        const { sum }: { sum: number } = await tools.typescript_2.add({ a: 1, b: input.b }, { key: ctx.runId });
        await tools["everything"]["get-sum"]({ a: sum, b: 2 });
        await tools.everything.get_sum({ a: sum, b: 2 });
        await tools.filesystem.list_allowed_directories();
        (await tools.s.new({ root: { children: [{}] }, pair: ["a"], open: { a: "", b: 1 } })).root.children?.[0].children;
        // @ts-expect-error a wrong type
        await tools.typescript_2.add({ a: "1", b: 2 });
        // @ts-expect-error a missing argument
        await tools.typescript_2.add({ a: 1 });
        // @ts-expect-error a misspelt argument
        await tools.filesystem.read_text_file({ path: "a", haed: 1 });
        // @ts-expect-error an identifier that two tools share
        await tools.s.get_tree({ root: {} });
        "#,
    );
    let tsc = in_repository("tests/peers/node_modules/.bin/tsc");
    Running::start(project.command(node()).arg(tsc).args([
        "--strict",
        "--noEmit",
        "--target",
        "es2022",
        "--module",
        "es2022",
        "tools.d.ts",
        "script.ts",
    ]))
    .wait()
    .succeeded();

    project.run(&["types", "--lang", "python", "--out", "tools.py"]).succeeded();
    project.write(
        "app.py",
        "from tools import Typescript2AddArguments as Add\ngood: Add = {'a': 1, 'b': 2}\nbad: Add = {'a': '1', 'b': 2}  # type: ignore[typeddict-item]\n",
    );
    let python = || project.command(in_repository(".tools/python/bin/python"));
    Running::start(python().arg("app.py")).wait().succeeded();
    Running::start(python().args(["-m", "mypy", "--strict", "app.py"])).wait().succeeded();
}
