//! Each `sslmode` against a real server.

use packhost_tests::*;

use super::{fails, project, works};

const FULL: &str = "issuer and name verified";
const ISSUER: &str = "issuer verified but not the name";
const UNVERIFIED: &str = "certificate not verified";

fn with_roots(postgres: &Postgres, host: &str, options: &str, roots: &str) -> Project {
    let project = project(&format!("{}?{options}", postgres.url(host)), "");
    project.write("ca.pem", roots);
    project
}

#[test]
fn each_sslmode_verifies_what_check_says() {
    let authority = Authority::default();
    let (certificate, key) = authority.issue("localhost");
    let postgres = Postgres::start(&[("server.crt", &certificate), ("server.key", &key)]);
    let with = |host, options: &str| with_roots(&postgres, host, options, &authority.pem());
    for (host, options, said) in [
        ("localhost", "sslmode=allow", UNVERIFIED),
        ("localhost", "", UNVERIFIED),
        ("localhost", "sslmode=no-verify", UNVERIFIED),
        ("127.0.0.1", "sslmode=prefer&sslrootcert=ca.pem", ISSUER),
        ("localhost", "sslmode=require&sslrootcert=ca.pem", FULL),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=ca.pem", ISSUER),
        (
            "localhost",
            "sslmode=verify-full&sslrootcert=ca.pem&ssl_max_protocol_version=TLSv1.2",
            FULL,
        ),
    ] {
        assert_contains!(works(&with(host, options)), said);
    }
    for (host, options, said) in [
        ("localhost", "sslmode=disable", "no encryption"),
        ("localhost", "sslmode=require", "sslmode=no-verify"),
        ("localhost", "sslmode=verify-ca", "UnknownIssuer"),
        ("localhost", "sslrootcert=system", "UnknownIssuer"),
        ("127.0.0.1", "sslmode=require&sslrootcert=ca.pem", "not valid for name"),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=ca.pem", "not valid for name"),
        ("localhost", "sslmode=verify-full&sslrootcert=missing.pem", "`sslrootcert`"),
    ] {
        assert_contains!(fails(&with(host, options)), said);
    }
    let system = |options: &str| with("localhost", options).env("SSL_CERT_FILE", "ca.pem");
    assert_contains!(works(&system("sslrootcert=system")), FULL);

    // Roots that are named are the only ones, and a mismatch is never passed over.
    let other = Authority::default().pem();
    for mode in ["prefer", "require", "verify-ca"] {
        let project = system(&format!("sslmode={mode}&sslrootcert=other.pem"));
        project.write("other.pem", &other);
        assert_contains!(fails(&project), "UnknownIssuer");
    }

    let url = format!("{}?sslmode=require", postgres.url("localhost"));
    for (file, keys) in [("ca.pem", "store_ca_file = 'ca.pem'"), (".postgresql/root.crt", "")] {
        let project = project(&url, keys);
        project.write(file, authority.pem());
        assert_contains!(works(&project), FULL);
    }
}

#[test]
fn roots_that_go_unused_are_warned_of() {
    let postgres = Postgres::start(&[]);
    let project =
        with_roots(&postgres, "localhost", "sslrootcert=ca.pem", &Authority::default().pem());
    assert_contains!(works(&project), "certificate was not verified");
}

/// Runs OpenSSL's commands in a folder of their own.
fn openssl(commands: &str) -> Project {
    let folder = Project::empty();
    folder.shell(&format!("set -e; {commands}")).wait().succeeded();
    folder
}

fn server_of(files: &Project, more: &[(&str, &str)]) -> Postgres {
    let [certificate, key] = ["server.crt", "server.key"].map(|name| files.read(name));
    Postgres::start(&[&[("server.crt", &*certificate), ("server.key", &*key)], more].concat())
}

const ROOT: &str = "openssl req -new -x509 -nodes -subj /CN=root -out root.crt -keyout root.key";

fn issue(name: &str, common_name: &str) -> String {
    format!(
        "openssl req -new -nodes -subj /CN={common_name} -out {name}.csr -keyout {name}.key
         openssl x509 -req -in {name}.csr -CA root.crt -CAkey root.key -CAcreateserial -out {name}.crt"
    )
}

#[test]
fn the_certificates_of_postgresqls_manual_are_verified_as_psql_does() {
    let self_signed =
        "openssl req -new -x509 -nodes -subj /CN=localhost -out server.crt -keyout server.key";
    for (commands, roots) in [
        (self_signed.to_owned(), "server.crt"),
        (format!("{self_signed} -addext subjectAltName=DNS:localhost"), "server.crt"),
        (format!("{ROOT}; {}", issue("server", "localhost")), "root.crt"),
    ] {
        let [files, namesake] = [(); 2].map(|()| openssl(&commands));
        let postgres = server_of(&files, &[]);
        let with = |host, mode, files: &Project| {
            with_roots(
                &postgres,
                host,
                &format!("sslmode={mode}&sslrootcert=ca.pem"),
                &files.read(roots),
            )
        };
        assert_contains!(works(&with("localhost", "verify-full", &files)), FULL);
        assert_contains!(works(&with("127.0.0.1", "verify-ca", &files)), ISSUER);
        assert_contains!(fails(&with("127.0.0.1", "verify-full", &files)), "is not trusted");
        assert_contains!(fails(&with("localhost", "verify-ca", &namesake)), "is not trusted");
        assert_contains!(works(&project(&postgres.url("localhost"), "")), UNVERIFIED);
    }
}

#[test]
fn a_client_certificate_logs_in() {
    let files =
        openssl(&format!("{ROOT}; {}; {}", issue("server", "localhost"), issue("app", "app")));
    let postgres = server_of(
        &files,
        &[
            ("root.crt", &files.read("root.crt")),
            ("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'root.crt'"),
            (
                "pg_hba.conf",
                "hostssl all app 127.0.0.1/32 cert\nhostssl all packhost 127.0.0.1/32 trust",
            ),
        ],
    );
    postgres.query("CREATE ROLE app LOGIN SUPERUSER");
    let url = format!("postgres://app@localhost:{}/postgres", postgres.port());
    assert_contains!(fails(&project(&url, "")), "client certificate");
    let variables = project(&url, "").env("PGSSLCERT", files.path("app.crt").display());
    works(&variables.env("PGSSLKEY", files.path("app.key").display()));
}
