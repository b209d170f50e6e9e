//! TLS, with real handshakes.

use packhost_tests::*;

fn project(server: &Scripted, authority: &Authority, keys: &str) -> Project {
    let project = Project::new(format!(
        "[servers.s]\nurl = 'https://localhost:{}/mcp'\n{keys}",
        server.port()
    ));
    project.write("ca.pem", authority.pem());
    project
}

#[test]
fn a_custom_ca_and_the_systems_roots_are_trusted() {
    let authority = Authority::default();
    let server = Scripted::with_tls(authority.server("localhost", false));
    project(&server, &authority, "ca_file = 'ca.pem'").run(&["call", "s", "write"]).succeeded();
    project(&server, &authority, "")
        .env("SSL_CERT_FILE", "ca.pem")
        .run(&["call", "s", "write"])
        .succeeded();
}

#[test]
fn an_unknown_ca_and_a_wrong_name_are_refused() {
    let authority = Authority::default();
    for (name, trusted, problem) in [
        ("localhost", &Authority::default(), "UnknownIssuer"),
        ("other.test", &authority, "not valid for name"),
    ] {
        let server = Scripted::with_tls(authority.server(name, false));
        let output = project(&server, trusted, "ca_file = 'ca.pem'")
            .run(&["call", "s", "write", "--json"])
            .exited(1);
        assert_eq!(output.json()["error"]["details"]["retry"], "safe");
        assert_contains!(output.stderr, problem);
        assert!(server.received().is_empty());
    }
}

#[test]
fn a_client_certificate_is_presented() {
    let authority = Authority::default();
    let server = Scripted::with_tls(authority.server("localhost", true));
    let anonymous = project(&server, &authority, "ca_file = 'ca.pem'")
        .run(&["call", "s", "write", "--json"])
        .exited(1);
    assert_eq!(anonymous.json()["error"]["details"]["retry"], "safe");

    let project = project(
        &server,
        &authority,
        "ca_file = 'ca.pem'\nclient_cert = 'me.pem'\nclient_key = 'me.key'",
    );
    assert_contains!(project.run(&["check"]).exited(1).stdout, "me.key: No such file");
    let (certificate, key) = authority.issue("me");
    project.write("me.pem", certificate);
    project.write("me.key", key);
    project.run(&["call", "s", "write"]).succeeded();
}
