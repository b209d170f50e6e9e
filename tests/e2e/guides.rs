//! The README's first commands and the guides, run as they are written.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use packhost_tests::*;
use serde_json::Value;

/// A page as one shell script, and what the page says that it prints.
struct Steps {
    script: String,
    expected: Vec<String>,
}

impl Steps {
    fn of(page: &str) -> Self {
        let page = page.replace("127.0.0.1:7420", &format!("127.0.0.1:{}", free_port()));
        let mut steps = Self { script: String::new(), expected: Vec::new() };
        let parts: Vec<_> = page.split("```").collect();
        for pair in parts.chunks_exact(2) {
            let (language, block) = pair[1].split_once('\n').unwrap();
            let file = pair[0].split_once("Save this as `").and_then(|it| it.1.split('`').next());
            if let Some(file) = file {
                steps.script += &format!("cat > {file} <<'END'\n{block}END\n");
            } else if pair[0].contains("Add this to `packhost.toml`") {
                steps.script += &format!("cat >> packhost.toml <<'END'\n{block}END\n");
            } else if language == "sh" {
                steps.script += block;
            } else if language == "text" {
                steps.expected.push(block.trim().into());
            }
        }
        assert!(!steps.expected.is_empty());
        steps
    }

    /// `npx` starts the copy of the filesystem server that the tests have, so nothing is fetched.
    fn start(&self, project: &Project) -> Running {
        let server = in_repository("tests/peers/node_modules/.bin/mcp-server-filesystem");
        let npx = format!(
            "#!/bin/sh\n[ \"$1 $2\" = '-y @modelcontextprotocol/server-filesystem' ] && shift 2 && exec {server:?} \"$@\""
        );
        project.write("bin/npx", npx);
        std::fs::set_permissions(project.path("bin/npx"), PermissionsExt::from_mode(0o755))
            .unwrap();
        let stop_jobs = "trap 'jobs -p | xargs -r kill || true' EXIT";
        let mut bash = project.command("bash");
        bash.args(["-ec", &format!("{stop_jobs}\n{}", self.script)]);
        Running::start(bash.env("PATH", path(project)).stdin(Stdio::piped()))
    }

    fn finish(&self, shell: Running) {
        let output = shell.wait_up_to(Duration::from_secs(600)).succeeded();
        for text in &self.expected {
            assert_contains!(output.stdout, text);
        }
    }
}

fn path(project: &Project) -> String {
    let folder = |program: std::path::PathBuf| program.parent().unwrap().display().to_string();
    let own = [project.path("bin/npx"), binary("packhost"), node()].map(folder).join(":");
    format!("{own}:{}", std::env::var("PATH").unwrap())
}

#[test]
fn the_readme_gets_to_a_script_that_calls_a_real_server() {
    let readme = read_page("README.md");
    let section = readme.split("\n## ").find(|it| it.starts_with("Try it")).unwrap();
    let steps = Steps::of(&section.replace("cargo install --locked --path host", ""));
    let project = Project::empty();
    steps.finish(steps.start(&project));
}

#[test]
fn an_agent_gets_code_mode() {
    let guide = read_page("docs/guides/agent.md");
    let steps = Steps::of(&guide);
    let project = Project::empty();
    steps.finish(steps.start(&project));

    let entry = code_block(&guide, "json").replace("/path/to", project.folder().to_str().unwrap());
    let entry = &entry.parse::<Value>().unwrap()["mcpServers"]["packhost"];
    let args = entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());
    let mut command = project.command(entry["command"].as_str().unwrap());
    command.args(args).current_dir("/").env("PATH", path(&project));
    let mut agent = Running::start(command.stdin(Stdio::piped()));
    agent.type_in(concat!(
        r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}"#,
        "\n",
        r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
        "\n",
        r#"{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"execute","arguments":{"code":"await tools.files.read_text_file({ path: 'loud.txt' })"}}}"#,
        "\n",
    ));
    agent.wait_for("BUY MILK");
}

#[test]
fn a_pack_is_written_tested_and_deployed() {
    // The guide's service listens at the default address, which may be in use.
    let guide = read_page("docs/guides/pack.md")
        .replace("```toml\n", "```toml\nlisten = '127.0.0.1:7420'\n");
    let (steps, project) = (Steps::of(&guide), Project::empty());
    steps.finish(steps.start(&project));
    assert_eq!(project.read("notes/saved/tuesday.txt"), "Notes for tuesday\n");
}

#[test]
fn a_tenants_user_logs_in() {
    let hosted = Hosted::start();
    let guide = read_page("docs/guides/tenants.md")
        .replace("https://chat.example.com/mcp", &hosted.server.url());
    let (steps, project) = (Steps::of(&guide), Project::empty());
    let mut shell = steps.start(&project);
    let link_start = format!("{}/authorize", hosted.origin());
    shell.wait_for(&link_start);
    let printed = shell.output(None).stdout;
    let link = printed[printed.find(&link_start).unwrap()..].lines().next().unwrap();
    let code = code_on(visit(&hosted.consent(link, "ada")));
    shell.type_in(&format!("{code}\n"));
    steps.finish(shell);
}
