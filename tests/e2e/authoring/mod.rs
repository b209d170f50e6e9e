//! From nothing to a tested pack, in a folder far from the checkout.

mod exploring;
mod kits;
mod ledger;
mod python;

use std::time::Duration;

use packhost_tests::*;
use serde_json::json;

/// A first build installs a builder, or compiles the SDK's dependencies.
const BUILD_TIME: Duration = Duration::from_secs(900);

/// Runs a shell command with the tools that an author would have on the PATH.
fn as_author(project: &Project, script: &str) -> Output {
    let tools = [
        binary("packhost").with_file_name(""),
        in_repository(".tools/node/bin"),
        in_repository(".tools/python/bin"),
    ];
    let path = std::env::join_paths(
        tools.into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())),
    );
    let mut command = project.command(in_repository("scripts/with-wasm"));
    command.args(["sh", "-ec", script]).env("PATH", path.unwrap());
    // Shared, so that the SDK's dependencies are compiled once.
    command.env("CARGO_TARGET_DIR", in_repository("target").join("author"));
    Running::start(&mut command).wait_up_to(BUILD_TIME)
}

fn a_new_pack_passes_its_test_builds_and_runs(
    language: &str,
    test: &str,
    main: &str,
    [good, bad]: [&str; 2],
) {
    let (server, project) = (Scripted::plain(), Project::empty());
    let made = as_author(
        &project,
        &format!("packhost new 'My Pack' --lang {language}; cd 'My Pack'; {test}"),
    )
    .succeeded();
    assert!(made.stdout.contains("1 passed") || made.stdout.contains("pass 1"), "{}", made.stdout);
    let fresh_clone =
        format!("cd 'My Pack'; rm -r .packhost; packhost setup; {test}; test ! -e pack.wasm");
    as_author(&project, &fresh_clone).succeeded();
    let built = as_author(&project, "cd 'My Pack'; packhost build --json").succeeded().json();
    assert_eq!([&built["path"], &built["name"]], ["pack.wasm", "private.my-pack"]);
    assert_eq!(
        project.json(&["run", "My Pack/pack.wasm"])["output"],
        json!({ "greeting": "Hello, world!" })
    );

    let kept = as_author(&project, "du -sk 'My Pack/.packhost'").succeeded().stdout;
    assert!(kept.split('\t').next().unwrap().parse::<u32>().unwrap() < 2048, "{kept}");

    project.write("My Pack/packhost.toml", format!("[servers.chat]\nurl = {:?}", server.url()));
    let run = as_author(
        &project,
        r##"packhost run 'My Pack' --input '{"name": "Ada", "channel": "#c"}'"##,
    );
    assert_eq!(run.succeeded().json(), json!({ "greeting": "Hello, Ada!" }));
    assert_eq!(
        server.requests("tools/call")[0].args(),
        &json!({ "channel": "#c", "text": "Hello, Ada!" })
    );

    let (path, source) = (format!("My Pack/{main}"), project.read(&format!("My Pack/{main}")));
    project.write(&path, source.replacen(good, bad, 1));
    let line = source.lines().position(|line| line.contains(good)).unwrap() + 1;
    let broken = as_author(&project, "packhost build 'My Pack' --quiet").exited(1).stderr;
    assert_contains!(broken, format!("{main}:{line}"));
    assert!(!broken.contains("Traceback"), "{broken}");
}

#[test]
fn rust() {
    a_new_pack_passes_its_test_builds_and_runs(
        "rust",
        "cargo test",
        "src/lib.rs",
        ["input.name", "input.nmae"],
    );
}

#[test]
fn python() {
    a_new_pack_passes_its_test_builds_and_runs(
        "python",
        "pytest",
        "app.py",
        ["= Pack(", "= Pcak("],
    );
}

#[test]
fn js() {
    a_new_pack_passes_its_test_builds_and_runs(
        "js",
        "node --test",
        "index.js",
        ["const pack =", "const pack"],
    );
}

#[test]
fn ts() {
    let tsc = in_repository("tests/peers/node_modules/.bin/tsc");
    a_new_pack_passes_its_test_builds_and_runs(
        "ts",
        &format!("{tsc:?}; node --test"),
        "index.ts",
        ["const pack:", "const pack"],
    );
}

/// The code blocks of the guide that are in this language, in order.
fn snippets(language: &str) -> Vec<String> {
    let guide = std::fs::read_to_string(in_repository("docs/packs.md")).unwrap();
    let blocks = guide.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(Into::into)
        .collect()
}

#[test]
fn the_guides_snippets_pass_their_own_tests() {
    let project = Project::empty();
    for (language, files, test) in [
        ("rust", ["src/lib.rs"; 2], "cargo test"),
        ("python", ["app.py", "test_app.py"], "pytest"),
        ("js", ["index.js", "index.test.js"], "node --test"),
    ] {
        let name = format!("guide-{language}");
        project.run(&["new", &name, "--lang", language]).succeeded();
        let [node, its_test] = <[String; 2]>::try_from(snippets(language)).unwrap();
        project.write(&format!("{name}/{}", files[0]), &node);
        project.write(
            &format!("{name}/{}", files[1]),
            if files[0] == files[1] { node + &its_test } else { its_test },
        );
        let shown = as_author(&project, &format!("cd {name}; {test}")).succeeded().stdout;
        assert!(shown.contains("1 passed") || shown.contains("pass 1"), "{shown}");
    }
}

#[test]
fn the_sdks_pass_their_own_tests() {
    let sdks = in_repository("guest-sdk").display().to_string();
    let script = "cd \"$SDKS/python\"; pytest -p no:cacheprovider; cd ../js; node --test
                  ../../tests/peers/node_modules/.bin/tsc --project ../../example-packs/triage-ts";
    as_author(&Project::empty().env("SDKS", sdks), script).succeeded();
}

#[test]
fn what_is_missing_is_named_with_its_fix() {
    let project = Project::empty().env("PATH", "").env("RUSTC", "rustc");
    let empty_cache = project.path("cache");
    let project = project.env("XDG_CACHE_HOME", empty_cache.display());
    for (language, fix) in
        [("js", "install Node"), ("rust", "rustup"), ("python", "apt install python3")]
    {
        project.run(&["new", language, "--lang", language]).succeeded();
        // Only npm dependencies need Node.
        project.write(
            "js/package.json",
            r#"{"packhost":{"engine":"quickjs"},"dependencies":{"zod":"4"}}"#,
        );
        assert_contains!(project.run(&["build", language]).exited(1).stderr, fix);
    }
    assert_contains!(project.run(&["new", "rust"]).exited(2).stderr, "is not an empty folder");
    assert_contains!(project.run(&["build"]).exited(2).stderr, "`packhost new` starts a pack");
    assert_contains!(
        project.run(&["build", "js", "--target", "wasm32-wasip2"]).exited(2).stderr,
        "Rust packs only"
    );

    std::os::unix::fs::symlink("/bin/echo", project.path("rustc")).unwrap();
    let rustc = project.path("rustc");
    let without_target = project.env("RUSTC", rustc.display());
    assert_contains!(
        without_target.run(&["build", "rust"]).exited(1).stderr,
        "rustup target add wasm32-unknown-unknown"
    );
}

#[test]
fn watch_runs_again_on_every_save_and_asks_before_a_write() {
    let server = Scripted::plain();
    let project = Project::new(server.config());
    project.write("p.wasm", "not yet a pack");
    project.write("in.json", json!([call("write", json!({ "n": 1 }))]).to_string());
    let mut terminal = project.on_terminal(r#""$PACKHOST" run p.wasm --watch --input @in.json"#);
    terminal.wait_for("it is a text file");
    project.write("p.wasm", std::fs::read(pack("probe")).unwrap());
    terminal.wait_for(r#"{"n":1}"#);
    terminal.type_in("n\n");
    terminal.wait_for("forbidden");
    project.write("in.json", json!([call("write", json!({ "n": 2 }))]).to_string());
    terminal.wait_for(r#"{"n":2}"#);
    assert_eq!(server.calls("write"), 0);
    terminal.type_in("y\n");
    terminal.wait_for("call 1");
    assert_eq!(server.requests("tools/call")[0].args()["n"], 2);
}

#[test]
fn refused_writes_are_not_sent_but_reads_and_stored_answers_go_on() {
    let server = Scripted::plain();
    let project = Project::new(server.config());
    project.step(keyed("write", json!({}), "old"));
    let steps = json!([
        call("read", json!({})),
        keyed("write", json!({}), "old"),
        keyed("write", json!({}), "new")
    ]);
    let seen = project.spawn_steps(steps, &["--writes", "refuse"]).wait().succeeded().json();
    assert_eq!(
        [seen[0].text(), seen[1].text(), seen[2].failure()],
        ["call 1", "call 1", "refused forbidden none never"]
    );
    assert_eq!(server.calls("write"), 1);
}
