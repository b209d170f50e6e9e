//! The manual's unit file and proxy snippets, in the real programs.

use packhost_tests::*;
use serde_json::json;

fn snippet(language: &str) -> String {
    code_block(&read_page("docs/operating.md"), language).into()
}

#[test]
fn systemd_finds_no_fault_in_the_unit() {
    let project = Project::empty();
    let verify = |unit: &str| {
        let unit = unit.replace("/usr/local/bin/packhost", binary("packhost").to_str().unwrap());
        project.write("packhost.service", unit);
        let mut command = project.command("systemd-analyze");
        let output = Running::start(command.args(["verify", "./packhost.service"])).wait();
        let own = output.stderr.lines().filter(|line| line.contains("packhost.service"));
        (output.code, own.collect::<String>())
    };
    assert_eq!(verify(&snippet("ini")), (Some(0), String::new()));
    assert_contains!(verify(&snippet("ini").replace("KillMode", "KilMode")).1, "KilMode");
}

/// `start` puts a proxy for `localhost` in front of the host's address, and gives its port.
fn works_behind<P>(start: impl FnOnce(&str, &Authority) -> (u16, P)) {
    let server = Scripted::plain();
    let gate = server.hold_at("write");
    let config =
        format!("listen = '127.0.0.1:0'\npacks = [{:?}]\n{}", pack("probe"), server.config());
    let project = Project::new(config);
    let host = Serving::start(&project);
    let authority = Authority::default();
    project.write("ca.pem", authority.pem());
    let (port, _proxy) = start(&host.address, &authority);
    let origin = format!("https://localhost:{port}");
    let curl = |path: &str, more: &[&str]| {
        let mut curl = project.command("curl");
        curl.args(["--silent", "--show-error", "--no-buffer", "--ipv4", "--cacert", "ca.pem"]);
        // As from the console, whose origin the host compares with `Host`.
        curl.args(["-H", &format!("Origin: {origin}"), "--oauth2-bearer", &host.key]);
        Running::start(curl.args(more).arg(format!("{origin}{path}")))
    };

    let steps = json!([call("write", json!({ "large": "x".repeat(2 << 20) }))]);
    let request = json!({ "workflowId": "private.test.probe.steps", "inputs": steps });
    project.write("request.json", request.to_string());
    let run = curl("/runs", &["--json", "@request.json"]).wait().succeeded().json();
    let id = run["runId"].as_str().unwrap().replace('/', "%2F");
    let events = curl(&format!("/runs/{id}/events"), &[]);
    // While the run is held, so the proxy does not buffer the stream.
    events.wait_for("run.started");
    gate.open();
    assert_contains!(events.wait().succeeded().stdout, "run.completed");
}

#[test]
fn the_service_works_behind_nginx() {
    works_behind(|address, authority| {
        let nginx =
            Nginx::serving("", &snippet("nginx").replace("127.0.0.1:7420", address), authority);
        (nginx.port(), nginx)
    });
}

#[test]
fn the_service_works_behind_caddy() {
    works_behind(|address, authority| {
        let folder = Project::empty();
        let port = free_port();
        let (certificate, key) = authority.issue("localhost");
        folder.write("server.pem", certificate + &key);
        // With a certificate of the test's, so that Caddy asks nobody for one.
        let options = "{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\n}\n";
        let site = snippet("caddyfile").replace("127.0.0.1:7420", address).replace(
            "packs.example.com {",
            &format!("https://localhost:{port} {{\ntls server.pem server.pem"),
        );
        folder.write("Caddyfile", format!("{options}{site}"));
        let mut caddy = folder.command(in_repository(".tools/caddy"));
        caddy
            .arg("run")
            .env("XDG_DATA_HOME", folder.folder())
            .env("XDG_CONFIG_HOME", folder.folder());
        (port, (start_listening(&mut caddy, port), folder))
    });
}
