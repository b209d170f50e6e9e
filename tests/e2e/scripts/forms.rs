//! The forms that source comes in, and the places that its errors name.

use packhost_tests::*;
use serde_json::json;

use super::{error, eval, output};

#[test]
fn with_nothing_on_the_path_a_script_calls_a_real_server() {
    let server = Peer::start("typescript-2", "json");
    let project = Project::new(server.config()).env("PATH", "");
    assert_eq!(
        project.run(&["eval", "(await tools.s.add({ a: 1, b: 2 })).sum"]).succeeded().stdout,
        "3\n"
    );
    project.write("say hi.ts", "const text: string = input.text;\nreturn tools.s.echo({ text });");
    let run = project.json(&["run", "say hi.ts", "--input", r#"{"text":"é"}"#]);
    assert_eq!(run["output"], "é");
    let details = project.json(&["runs", super::id_of(&run)]);
    assert_eq!(
        [&details["typeId"], &details["source"]],
        ["say-hi.main", &project.read("say hi.ts")]
    );
}

#[test]
fn the_manuals_example_runs() {
    let page = read_page("docs/scripts.md");
    let script = code_block(&page, "ts");
    let [tracker, chat] = ["tracker", "chat"].map(|role| Peer::start(role, "http"));
    let project =
        Project::new(format!("[servers.tracker]\n{}[servers.chat]\n{}", tracker.keys, chat.keys));
    project.write("triage.ts", script);
    let run = project.json(&["run", "triage.ts", "--input", r#"{"project":"api"}"#]);
    assert!(run["output"].as_u64() > Some(0), "{run}");
}

#[test]
fn a_snippet_runs_in_each_form_that_models_send() {
    let project = Project::empty();
    for code in [
        "return 7",
        "const a = await 3; a + 4; // the last expression",
        "if (input.absent) { 1 } else { try { null.a } catch { 7 } }",
        "```ts\nconst a: number = 7;\nreturn a;\n```",
        "Here it is:\n\n```\nreturn 7```",
        "const fence = '```js\\n1\\n```';\nfence.length - 4",
        "Code:\n```js\n7\n```\nIt gives `{ seven }`.",
        "async () => 7;",
        "function main({ absent = 7 }, ctx) { return ctx.runId && absent }",
        "function main(given, tools) { return given.runId ?? 7 }",
        "function main(input, context) { return context.runId && 7 }",
        "console.log('first');\nasync function main() { return 7 }",
        "async function run() { throw 1 }\n// await run();\n7",
        "function main() { return 7 }\nif (import.meta.main) main()",
        "double(3.5);\nfunction double(n) { return 2 * n }",
        "async function () { return 7 }",
        "function anyName() { return 7 }",
        "const go = async (): Promise<number> => 7",
        "const a = 7;\nexport default async function () { return a }",
        "function go() { return 7 }\nexport default go;",
        "interface A { a: 7 }\nconst a = 7;\nasync function main() { return a }",
        "export async function main() { return 7 }",
        "let n = 6;\nasync function main() { return ++n }\nmain();",
        "function helper() { throw 1 }\nconst a = 7;\nreturn a",
        "(async () => 7)()",
        "async ({ tools, input }) => tools && input ? 7 : 0",
        "async (ctx, given) => ctx.runId && !given.runId ? 7 : 0",
        "const input = 7, tools = 0; input + tools",
        "import { raw } from 'packhost-sdk';\nJSON.parse(raw(7).text)",
        "enum E { A = 7 }\nclass B { constructor(private a: E) {} get() { return this.a satisfies E } }\nnew B(E.A).get()!",
        "#!/usr/bin/env packhost\r\nreturn 7\r\n",
        "export const pack = { name: 'any' };\nexport const only = () => 7;",
    ] {
        assert_eq!(output(&project, code), 7, "{code}");
    }
    assert_eq!(output(&project, "'text'"), "text");
    assert_eq!(output(&project, "{ a: 1, b: 2 }"), json!({ "a": 1, "b": 2 }));
    assert_eq!(output(&project, ""), json!(null));
}

#[test]
fn an_error_names_its_line_and_column_as_written() {
    let project = Project::empty();
    let typed = "```ts\ninterface A {\n  a: 1;\n}\n\nconst 𝒳: A | undefined = undefined;";
    for (code, kind, place) in [
        (format!("{typed} let b = ;\n```"), "script_invalid", "script:6:46"),
        (format!("{typed} const b: number = 𝒳.a;\n```"), "node_failed", "script:6:56"),
        ("1;\n\n  return null.a".into(), "node_failed", "script:3:3"),
        (
            "function f<T>(a: T): T {\n    throw new Error('no');\n}\nf(1)".into(),
            "node_failed",
            "script:2:15",
        ),
        ("let a;\nlet a;".into(), "script_invalid", "script:2:5"),
        ("\n/(/".into(), "script_invalid", "script:2:1"),
        ("\nimport fs from 'node:fs'; fs".into(), "script_invalid", "script:2:16"),
        ("\n\nawait tools.absent.tool()".into(), "not_found", "script:3:"),
        ("/*\n```\n1\n```\n*/\nconst x = ;".into(), "script_invalid", "script:6:11"),
        ("log(`Repro:\n```js\nreturn 1\n```\n`);".into(), "script_invalid", "script:2:4"),
        ("```\n1\n```\nawait go({});".into(), "script_invalid", "script:4:1"),
        ("{ a: 1 }".into(), "script_invalid", "script:1:1"),
        ("```\n1\n```\n```\n2\n```".into(), "script_invalid", "script:4:1"),
        ("1;\nexport const greet = () => 1".into(), "script_invalid", "script:2:1"),
    ] {
        let shown = error(&project, &code);
        assert!(
            shown.starts_with(kind) && shown.contains(&format!("\n  at {place}")),
            "{code}\n{shown}"
        );
    }
    assert_eq!(eval(&project, "\n let = = 1")["error"]["details"]["line"], 2);

    assert!(
        error(&project, "import { nope } from 'packhost-sdk'; nope").starts_with("script_invalid")
    );
    assert_contains!(
        project.run(&["eval", "const a = 1; function triage() {}"]).stderr,
        "nothing calls the function `triage`"
    );

    project.write("typed.js", "const a: number = 1");
    let failed = project.run(&["run", "typed.js"]).exited(1).stderr;
    assert!(failed.contains("script_invalid") && failed.contains("typed.js:1:7"), "{failed}");
    project.configure("packs = ['typed.js']");
    assert_contains!(project.run(&["tools"]).exited(2).stderr, "typed.js:1:7");
}

#[test]
fn a_module_and_a_snippet_are_packs_of_the_config() {
    let project = Project::new(
        "packs = ['module.ts', 'snippet.js']\nsettings.snippet.a = 1\nsettings.'acme.m'.a = 2",
    );
    project.write("snippet.js", "ctx.settings.a");
    project.write(
        "module.ts",
        "import { type Context, node } from 'packhost-sdk';\nexport const pack = { name: 'acme.m' };
         export const findAll = node({ input: { type: 'object' } }, (ctx: Context) => ctx.settings.a);
         export const other = () => 0;",
    );
    assert_eq!(project.json(&["run", "snippet"])["output"], 1);
    assert_eq!(project.json(&["run", "acme.m", "find-all"])["output"], 2);
    assert_contains!(
        project.run(&["run", "acme.m", "find-all", "--input", "1"]).exited(2).stderr,
        "fails the schema"
    );
}

#[test]
fn a_folder_of_several_files_builds_with_no_node() {
    let project = Project::empty().env("PATH", "");
    project.run(&["new", "p", "--lang", "ts"]).succeeded();
    project.write("p/lib/index.ts", "export { default as data } from '../data.json';\nexport const fail = (): never => {\n  throw new Error('no');\n};");
    project.write("p/data.json", "\u{feff}[1]");
    project.write("p/secret.json", r#""the secret""#);
    project.write("p/late.ts", "export default 2 as number");
    project.write(
        "p/index.ts",
        "import { data, fail } from './lib';\nexport const pack = { name: 'p' };
         export const go = async (_, input) => input.fail ? fail() : [data, (await import('./late.js')).default, './secret.json'];",
    );
    project.run(&["build", "p"]).succeeded();
    assert_eq!(project.json(&["run", "p/pack.wasm"])["output"], json!([[1], 2, "./secret.json"]));
    assert!(!project.read("p/pack.wasm").contains("the secret"));
    let failed = project.run(&["run", "p", "--input", r#"{"fail":true}"#]).exited(1).stderr;
    assert_contains!(failed, "at lib/index.ts:3:13: throw new Error('no');");

    // A lone script is not trusted with its folder.
    project.write("p/lone.ts", "import secret from './secret.json'; secret");
    assert_contains!(project.run(&["run", "p/lone.ts"]).exited(1).stderr, "a script is one file");
}

#[test]
fn an_npm_dependency_that_needs_unicode_tables_is_bundled() {
    let project = Project::empty();
    let run = project.json(&["run", &pack("markdown"), "--input", r#"{"text":"«*é*» **b**"}"#]);
    assert_eq!(run["output"], "<p>«<em>é</em>» <strong>b</strong></p>\n");
    assert_contains!(project.json(&["runs", super::id_of(&run)])["source"], "import { marked }");
    assert_contains!(project.run(&["run", &pack("markdown")]).exited(1).stderr, "at index.ts:6:");
}

#[test]
fn watch_runs_a_script_again_on_every_save() {
    let project = Project::empty();
    project.write("a.ts", "'fir' + 'st'");
    let watch = project.spawn(&["run", "a.ts", "--watch"]);
    watch.wait_for("first");
    for (saved, shown) in [("let = = 1", "script_invalid"), ("'sec' + 'ond'", "second")] {
        project.write("a.ts", saved);
        watch.wait_for(shown);
    }
}
