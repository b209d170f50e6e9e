//! The manual says what is so.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use packhost_tests::*;
use serde_json::Value;

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

fn between<'a>(text: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).filter_map(move |rest| Some(rest.split_once(close)?.0))
}

#[test]
fn every_link_leads_somewhere() {
    let pages = files_in(&in_repository("docs"))
        .into_iter()
        .filter(|path| path.extension().is_some_and(|it| it == "md"));
    for page in pages.chain([in_repository("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in between(&text, "](", ")").filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{page:?} links to {link}");
            let slug = |heading: &str| {
                heading
                    .trim_start_matches('#')
                    .trim()
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
            };
            let has_anchor = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(anchor.is_empty() || has_anchor(), "{page:?} links to {link}");
        }
    }
}

#[test]
fn every_test_that_a_requirement_names_exists() {
    let page = read_page("docs/conformance.md");
    let named: Vec<_> =
        page.split('`').skip(1).step_by(2).filter_map(|code| code.rsplit_once("::")).collect();
    assert!(named.len() > 30);
    for (module, test) in named {
        let path = format!("tests/e2e/{}", module.replace("::", "/"));
        let is_folder = in_repository(".").join(&path).is_dir();
        let file = if is_folder { path + "/mod.rs" } else { path + ".rs" };
        assert_contains!(read_page(&file), format!("fn {test}("));
    }
}

fn keys_of(schema: &Value, found: &mut BTreeSet<String>) {
    found
        .extend(schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys().cloned()));
    let below = schema.as_object().into_iter().flat_map(|members| members.values());
    below.chain(schema.as_array().into_iter().flatten()).for_each(|schema| keys_of(schema, found));
}

#[test]
fn the_configs_schema_is_current_and_each_key_is_documented() {
    let printed = Project::empty().run(&["schema"]).succeeded();
    assert!(
        printed.stdout == read_page("docs/packhost.schema.json"),
        "run `packhost schema > docs/packhost.schema.json`"
    );
    let mut keys = BTreeSet::new();
    keys_of(&printed.json(), &mut keys);
    let manual = ["configuration", "logins", "schedules", "tools", "operating"]
        .map(|page| read_page(&format!("docs/{page}.md")))
        .concat();
    let words: BTreeSet<_> =
        manual.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from).collect();
    assert_eq!(keys.difference(&words).collect::<Vec<_>>(), [""; 0]);

    let validator = jsonschema::validator_for(&printed.json()).unwrap();
    let is_valid = |text: &str| validator.is_valid(&toml::from_str(text).unwrap());
    assert!(is_valid(&read_page("tests/fixtures/0.1.0/packhost.toml")) && is_valid(""));
    assert!(
        !is_valid("leese = '1s'")
            && !is_valid("lease = 1")
            && !is_valid("servers.s.tools.t.approval = 'yes'")
    );
}

#[test]
fn the_manuals_configs_load() {
    for page in ["configuration", "schedules", "tools"] {
        let text = read_page(&format!("docs/{page}.md"));
        for block in between(&text, "```toml\n", "```") {
            let server = if block.contains("[servers.tracker]") {
                ""
            } else {
                "[servers.tracker]\nurl = 'https://mcp.example.com'"
            };
            packhost::Config::from_toml(&format!("{block}\n{server}"), ".").unwrap();
        }
    }
}

#[test]
fn each_command_is_documented() {
    let project = Project::empty();
    let (help, page) = (project.run(&["--help"]).succeeded().stdout, read_page("docs/cli.md"));
    let listed = between(&help, "Commands:\n", "\n\n")
        .next()
        .unwrap()
        .lines()
        .filter(|line| !line.starts_with("   "));
    for command in
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help")
    {
        assert_contains!(page, format!("| `{command}"));
    }
}

/// The routes, as `GET /path`, that are in only one of the OpenAPI document and the manual's table.
fn routes_that_differ(openapi: &Value, page: &str) -> Vec<String> {
    let mut served = BTreeSet::new();
    for (path, methods) in openapi["paths"].as_object().unwrap() {
        served.extend(
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(|method| format!("{} {path}", method.to_uppercase())),
        );
    }
    let first_cells = page.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let code = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let documented: BTreeSet<_> =
        code.filter(|code| code.contains(" /")).map(String::from).collect();
    served.symmetric_difference(&documented).cloned().collect()
}

#[test]
fn each_route_is_documented_and_one_that_is_not_is_caught() {
    let project = Project::new("listen = '127.0.0.1:0'");
    let openapi = Serving::start(&project).get("", "/openapi.json");
    let page = read_page("docs/api.md");
    assert_eq!(routes_that_differ(&openapi, &page), [""; 0]);

    for (method, path) in
        [("get", "/secrets"), ("delete", "/runs/{runId}"), ("get", "/packs/{name}/runs")]
    {
        let mut planted = openapi.clone();
        planted["paths"][path][method] = Value::Bool(true);
        assert_eq!(
            routes_that_differ(&planted, &page),
            [format!("{} {path}", method.to_uppercase())]
        );
    }
}

#[test]
fn each_file_that_the_architecture_names_exists() {
    let page = read_page("docs/architecture.md");
    let files: Vec<_> = page.split('`').filter(|code| code.ends_with(".rs")).collect();
    assert!(files.len() >= 8);
    for file in files {
        assert!(in_repository("host/src").join(file).exists(), "{file}");
    }
}

#[test]
fn completions_work_in_bash() {
    let script = r#"source <("$PACKHOST" completions bash); COMP_WORDS=(packhost rec); COMP_CWORD=1; _packhost packhost rec packhost; echo "${COMPREPLY[@]}""#;
    let project = Project::empty();
    let mut bash = project.command("bash");
    assert_eq!(
        Running::start(bash.args(["-c", script]).env("PACKHOST", binary("packhost")))
            .wait()
            .succeeded()
            .stdout,
        "reconcile\n"
    );
}
