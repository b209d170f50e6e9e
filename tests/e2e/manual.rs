//! The manual says what is so.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use packhost_tests::*;
use serde_json::Value;

fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}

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
    let page = read("docs/conformance.md");
    let named: Vec<_> =
        page.split('`').skip(1).step_by(2).filter_map(|code| code.rsplit_once("::")).collect();
    assert!(named.len() > 30);
    for (module, test) in named {
        assert_contains!(
            read(&format!("tests/e2e/{}.rs", module.replace("::", "/"))),
            format!("fn {test}(")
        );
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
        printed.stdout == read("docs/packhost.schema.json"),
        "run `packhost schema > docs/packhost.schema.json`"
    );
    let mut keys = BTreeSet::new();
    keys_of(&printed.json(), &mut keys);
    let manual = ["configuration", "tools", "operating"]
        .map(|page| read(&format!("docs/{page}.md")))
        .concat();
    let words: BTreeSet<_> =
        manual.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from).collect();
    assert_eq!(keys.difference(&words).collect::<Vec<_>>(), [""; 0]);

    let validator = jsonschema::validator_for(&printed.json()).unwrap();
    let is_valid = |text: &str| validator.is_valid(&toml::from_str(text).unwrap());
    assert!(is_valid(&read("tests/fixtures/0.1.0/packhost.toml")) && is_valid(""));
    assert!(
        !is_valid("leese = '1s'")
            && !is_valid("lease = 1")
            && !is_valid("servers.s.tools.t.approval = 'yes'")
    );
}

#[test]
fn the_manuals_configs_load() {
    for page in ["configuration", "tools"] {
        let text = read(&format!("docs/{page}.md"));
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
fn each_command_and_route_is_documented() {
    let project = Project::new("listen = '127.0.0.1:0'");
    let (help, page) = (project.run(&["--help"]).succeeded().stdout, read("docs/cli.md"));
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
    let (host, page) = (Serving::start(&project), read("docs/api.md"));
    for path in host.get("", "/openapi.json")["paths"].as_object().unwrap().keys() {
        assert_contains!(
            page,
            format!("/{}", path.rsplit('/').find(|segment| !segment.starts_with('{')).unwrap())
        );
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

/// Each module names only those in the rows of docs/architecture.md that are below its own.
#[test]
fn imports_point_down() {
    let page = read("docs/architecture.md");
    let rows: Vec<Vec<_>> = page
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split_once("` |"))
        .map(|(names, _)| names.split("`, `").collect())
        .collect();
    let row_of = |name: &str| rows.iter().position(|row| row.contains(&name));
    let source = in_repository("host/src");
    for path in files_in(&source) {
        let module = path
            .strip_prefix(&source)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let (text, own) = (std::fs::read_to_string(&path).unwrap(), row_of(module));
        assert!(
            own.is_some() || ["lib", "main", "internals"].contains(&module),
            "{module} is not in the table"
        );
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            let used = line
                .split("crate::")
                .skip(1)
                .filter_map(|rest| row_of(rest.split(|c: char| !c.is_alphanumeric()).next()?));
            assert!(used.into_iter().all(|row| Some(row) >= own), "{path:?}: {line}");
        }
    }
}
