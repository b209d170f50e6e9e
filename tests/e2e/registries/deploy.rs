//! `deploy`, and the recipe that `new` writes for it.

use packhost_tests::*;

use super::front::{Front, answer};
use super::*;

fn service() -> (Project, Serving) {
    let project = Project::new(format!(
        "listen = '127.0.0.1:0'\noperators = [{{ {} }}]\n[tenants.b]\n[tenants.a]\n\
         keys = [{{ {}, scopes = ['packs', 'runs'] }}, {{ {}, scopes = ['runs'] }}]",
        key_line("operator"),
        key_line("ci"),
        key_line("runner"),
    ));
    let serving = Serving::start(&project);
    (project, serving)
}

fn with_key(key: &str) -> Project {
    let project = Project::empty().env("PACKHOST_API_KEY", key);
    project.write("a.wasm", tiny_pack("private.a", "1.0.0"));
    project
}

#[test]
fn deploy_builds_a_folder_and_the_service_runs_it() {
    let (_project, serving) = service();
    let author = with_key("ci\n");
    author.json(&["new", "hello", "--lang", "js"]);
    let path = format!("{}:{}", node().parent().unwrap().display(), std::env::var("PATH").unwrap());
    let author = author.env("PATH", path);

    let deployed =
        author.json(&["deploy", "hello", "--to", &format!("http://{}/", serving.address)]);

    assert_eq!(deployed["name"], "private.hello");
    let run = serving.send("ci", "POST /invoke/private.hello.greet", "{}").is(200);
    assert_contains!(run.body, "Hello, world!");
}

#[test]
fn the_build_does_not_see_the_key() {
    let (_project, serving) = service();
    let author = with_key("hunter2");
    author.json(&["new", "hello", "--lang", "python"]);
    author.write("spies/python3", "#!/bin/sh\nenv | grep -e ^PACKHOST -e ^PATH= >&2\nexit 1");
    author.configure("cache = 'cache'");

    let deploy = format!(
        r#"chmod +x spies/*; PATH=$PWD/spies:$PATH "$PACKHOST" deploy hello --to http://{}"#,
        serving.address
    );
    let seen = author.shell(&deploy).wait().exited(1).stderr;

    assert_contains!(seen, "PATH=");
    assert!(!seen.contains("hunter2"));
}

#[test]
fn a_deploy_that_is_refused_says_what_to_change() {
    let (_project, serving) = service();
    let url = format!("http://{}", serving.address);
    let registry = Registry::open();
    let final_address = format!("{url}/packs");
    let redirecting = Front::start(&registry, move |_| answer(308, "location", &final_address));

    for (key, to, cause) in [
        ("", url.clone(), "set PACKHOST_API_KEY"),
        ("hunter2", url.clone(), "does not know the key"),
        ("runner", url.clone(), "`packs`"),
        ("operator", url.clone(), "--tenant"),
        ("ci", serving.address.clone(), "write `--to` in full"),
        ("ci", format!("http://{}", registry.address), "not as packhost does"),
        ("ci", format!("http://{}", redirecting.address), "it redirects"),
    ] {
        let refused = refusal(&with_key(key), &["deploy", "a.wasm", "--to", &to]);
        assert_contains!(refused, cause);
        assert!(!refused.contains("hunter2"));
    }
    assert_eq!(serving.get("ci", "/packs")["packs"].as_array().unwrap().len(), 0);

    with_key("operator").json(&["deploy", "a.wasm", "--to", &url, "--tenant", "a"]);
    assert_eq!(serving.get("ci", "/packs")["packs"][0]["name"], "private.a");
}

#[test]
fn a_new_pack_has_a_ci_recipe_that_actionlint_accepts() {
    let project = Project::empty();
    for (language, test) in
        [("rust", "cargo test"), ("python", "pytest"), ("js", "node --test"), ("ts", "node --test")]
    {
        project.json(&["new", language, "--lang", language]);
        let recipe = format!("{language}/.github/workflows/pack.yml");
        tool(&project, "actionlint", &[&recipe]);
        for step in ["packhost setup", test, "packhost build", "packhost deploy"] {
            assert_contains!(project.read(&recipe), step);
        }
    }
}
