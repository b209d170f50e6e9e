//! What works with `psql` works here.

use std::os::unix::fs::PermissionsExt;

use packhost_tests::*;

use super::{fails, project, works};

const PASSWORD: &str = "hunter2 '@:/";

/// The role `app` needs its password, and owns the database `app`.
fn with_password() -> Postgres {
    let rules = "host all app 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\nlocal all all trust";
    let postgres = Postgres::start(&[("pg_hba.conf", rules)]);
    postgres.query(&format!("CREATE ROLE app LOGIN PASSWORD '{}'", PASSWORD.replace('\'', "''")));
    postgres.query("CREATE DATABASE app OWNER app");
    postgres
}

#[test]
fn every_way_of_giving_the_connection_leads_to_the_same_store() {
    let postgres = with_password();
    let port = postgres.port();
    let place = format!("PostgreSQL, 127.0.0.1:{port}/app, schema public, without TLS");
    let pairs = format!("host=127.0.0.1 port={port} user=app");
    for store in [
        format!("postgresql://app:hunter2%20'%40:%2F@127.0.0.1:{port}"),
        format!(r"{pairs} password='hunter2 \'@:/' connect_timeout=3 keepalives=1"),
        format!("postgres:///?hostaddr=127.0.0.1&port={port}&user=app&password=hunter2%20'%40:/"),
    ] {
        assert_contains!(works(&project(&store, "")), place);
    }

    let variables = project("postgres://", "").env("PGHOST", "127.0.0.1").env("PGPORT", port);
    assert_contains!(works(&variables.env("PGUSER", "app").env("PGPASSWORD", PASSWORD)), place);

    let files = project("service=packs", "");
    files.write(".pg_service.conf", format!("\u{feff}[packs]\r\n{}", pairs.replace(' ', "\r\n")));
    files.write(".pgpass", format!("127.0.0.1:{port}:*:app:{}\r\n", PASSWORD.replace(':', r"\:")));
    assert_contains!(fails(&files), "chmod it to 600");
    std::fs::set_permissions(files.path(".pgpass"), PermissionsExt::from_mode(0o600)).unwrap();
    assert_contains!(works(&files), place);

    let socket =
        format!("host={} port={port} user=app sslmode=require", postgres.socket_folder().display());
    assert_contains!(works(&project(&socket, "")), "over a Unix socket\n");
    assert_contains!(
        fails(&project(&format!("{pairs} password=hunter2"), "")),
        "password authentication failed"
    );
}

#[test]
fn an_option_works_or_is_named() {
    let postgres = Postgres::start(&[]);
    let with = |option| project(&format!("{}?{option}", postgres.store_url()), "");
    for option in [
        "sslmode=allow",
        "client_encoding=utf8",
        "gssencmode=disable",
        "schema=public",
        "pgbouncer=true",
        "target_session_attrs=read-write",
    ] {
        works(&with(option));
    }
    for option in [
        "sslcert=a.crt",
        "sslmod=require",
        "sslmode=required",
        "gssencmode=require",
        "require_auth=scram-sha-256",
        "requirepeer=postgres",
        "sslcertmode=require",
        "sslcrldir=lists",
        "target_session_attrs=standby",
        "sslrootcert=system&sslmode=prefer",
        "connection_limit=5",
    ] {
        assert_contains!(fails(&with(option)), format!("`{}", option.split('=').next().unwrap()));
    }
    for option in ["ssl=true", "requiressl=1", "sslrootcert=system", "sslmode=no-verify"] {
        assert_contains!(fails(&with(option)), "does not support TLS");
    }
    assert_contains!(
        fails(&with("application_name=a").env("PGSSLMODE", "require")),
        "does not support TLS"
    );
    assert_contains!(fails(&with("channel_binding=require")), "channel binding");
}

#[test]
fn a_connection_string_never_becomes_a_file() {
    for store in [
        "host=127.0.0.1 port=1 user=u password=hunter2 dbname=d",
        "Host=127.0.0.1;Port=1;Password=hunter2",
        "\"host=127.0.0.1 port=1 password=hunter2\"",
    ] {
        let project = project(store, "");
        assert!(!fails(&project).contains("SQLite"));
        assert_ne!(project.run(&["runs"]).code, Some(0));
        assert_eq!(std::fs::read_dir(project.folder()).unwrap().count(), 1);
    }
    assert_contains!(works(&project("env=prod/store.db", "")), "SQLite");
}

#[test]
fn a_ledger_that_the_last_release_would_find_is_not_left_behind() {
    let postgres = Postgres::start(&[]);
    postgres.query("CREATE DATABASE packhost");
    let address = format!("127.0.0.1:{}", postgres.port());
    let url = format!("postgres://packhost:hunter2@{address}");
    works(&project(&url, ""));
    let said = fails(&project(&url, "").env("PGDATABASE", "postgres"));
    assert!(
        said.contains(&format!("{address}/postgres"))
            && said.contains(&format!("{address}/packhost")),
        "{said}"
    );
    works(&project(&url, "").env("PGOPTIONS", "-c work_mem=8MB"));
    works(&project(&format!("{url}/postgres"), "").env("PGDATABASE", "packhost"));

    let pairs = format!("host=127.0.0.1 port={} user=packhost password=hunter2", postgres.port());
    let with_file = project(&pairs, "");
    with_file.write(&pairs, "");
    let said = fails(&with_file);
    assert!(said.contains("SQLite file") && said.contains(&address), "{said}");
}
