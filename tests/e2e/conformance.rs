//! The official MCP conformance suite, driving the real client.

use packhost_tests::*;

macro_rules! scenarios {
    ($($name:ident: $scenario:literal $revision:literal,)*) => {
        $(#[test] fn $name() { passes($scenario, $revision) })*
    };
}

scenarios! {
    tools_call: "tools_call" "2026-07-28",
    request_metadata: "request-metadata" "2026-07-28",
    request_state: "sep-2322-client-request-state" "2026-07-28",
    standard_headers: "http-standard-headers" "2026-07-28",
    custom_headers: "http-custom-headers" "2026-07-28",
    invalid_tool_headers: "http-invalid-tool-headers" "2026-07-28",
    ref_no_deref: "json-schema-ref-no-deref" "2026-07-28",
    schema_preservation: "json-schema-2020-12-preservation" "2026-07-28",
    client_credentials: "auth/client-credentials-basic" "",
    legacy_initialize: "initialize" "2025-11-25",
    legacy_tools_call: "tools_call" "2025-11-25",
    legacy_elicitation_defaults: "elicitation-sep1034-client-defaults" "2025-11-25",
    legacy_sse_retry: "sse-retry" "2025-11-25",
}

/// The suite's servers bind every interface, so they get a network of their own where that is allowed.
const ISOLATE: &str = r#"if unshare -rn ip link set lo up 2>/dev/null
    then exec unshare -rn sh -c 'ip link set lo up && exec "$@"' - "$@"
    else exec "$@"; fi"#;

fn passes(scenario: &str, revision: &str) {
    let project = Project::empty();
    let mut command = project.command("sh");
    command
        .args(["-c", ISOLATE, "-"])
        .arg(node())
        .arg(in_repository("tests/peers/node_modules/.bin/conformance"));
    command.args([
        "client",
        "--scenario",
        scenario,
        "--command",
        &format!("'{}'", binary("conformance-client").display()),
    ]);
    if !revision.is_empty() {
        command.args(["--spec-version", revision]);
    }
    let output = Running::start(&mut command).wait();
    let report = output.stdout + &output.stderr;
    // A scenario that does not apply is skipped with exit status 0, so the count is checked too.
    assert!(
        output.code == Some(0)
            && report.contains("0 failed, 0 warnings")
            && !report.contains("Passed: 0/"),
        "{report}"
    );
}
