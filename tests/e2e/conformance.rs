//! The official MCP conformance suite, driving the real client.

use packhost_tests::*;

macro_rules! scenarios {
    ($($name:ident: $scenario:literal $($revision:literal)+,)*) => {
        $(#[test] fn $name() { $(passes($scenario, $revision);)+ })*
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
    auth_metadata_default: "auth/metadata-default" "2026-07-28" "2025-11-25",
    auth_metadata_var1: "auth/metadata-var1" "2026-07-28" "2025-11-25",
    auth_metadata_var2: "auth/metadata-var2" "2026-07-28" "2025-11-25",
    auth_metadata_var3: "auth/metadata-var3" "2026-07-28" "2025-11-25",
    auth_basic_cimd: "auth/basic-cimd" "2026-07-28" "2025-11-25",
    auth_scope_from_www_authenticate: "auth/scope-from-www-authenticate" "2026-07-28" "2025-11-25",
    auth_scope_from_scopes_supported: "auth/scope-from-scopes-supported" "2026-07-28" "2025-11-25",
    auth_scope_omitted_when_undefined: "auth/scope-omitted-when-undefined" "2026-07-28" "2025-11-25",
    auth_scope_step_up: "auth/scope-step-up" "2026-07-28" "2025-11-25",
    auth_scope_retry_limit: "auth/scope-retry-limit" "2026-07-28" "2025-11-25",
    auth_pre_registration: "auth/pre-registration" "2026-07-28" "2025-11-25",
    auth_token_endpoint_auth_basic: "auth/token-endpoint-auth-basic" "2026-07-28" "2025-11-25" "2025-06-18",
    auth_token_endpoint_auth_post: "auth/token-endpoint-auth-post" "2026-07-28" "2025-11-25" "2025-06-18",
    auth_token_endpoint_auth_none: "auth/token-endpoint-auth-none" "2026-07-28" "2025-11-25" "2025-06-18",
    auth_resource_mismatch: "auth/resource-mismatch" "2026-07-28",
    auth_offline_access_scope: "auth/offline-access-scope" "2026-07-28",
    auth_offline_access_not_supported: "auth/offline-access-not-supported" "2026-07-28",
    auth_authorization_server_migration: "auth/authorization-server-migration" "2026-07-28",
    auth_iss_supported: "auth/iss-supported" "2026-07-28",
    auth_iss_not_advertised: "auth/iss-not-advertised" "2026-07-28",
    auth_iss_supported_missing: "auth/iss-supported-missing" "2026-07-28",
    auth_iss_wrong_issuer: "auth/iss-wrong-issuer" "2026-07-28",
    auth_iss_unexpected: "auth/iss-unexpected" "2026-07-28",
    auth_iss_normalized: "auth/iss-normalized" "2026-07-28",
    auth_metadata_issuer_mismatch: "auth/metadata-issuer-mismatch" "2026-07-28",
    auth_oldest_metadata: "auth/2025-03-26-oauth-metadata-backcompat" "2025-03-26",
    auth_oldest_endpoints: "auth/2025-03-26-oauth-endpoint-fallback" "2025-03-26",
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
