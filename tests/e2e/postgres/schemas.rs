//! A database that is shared with an application.

use packhost_tests::*;

use super::{fails, project, works};

#[test]
fn an_applications_tables_are_never_touched() {
    let postgres = Postgres::start(&[]);
    postgres.query("CREATE TABLE runs (id int); INSERT INTO runs VALUES (7)");
    let server = Scripted::plain();
    let said = fails(&project(&postgres.store_url(), ""));
    assert!(
        said.contains("`runs`") && said.contains("schema=") && said.contains("search_path"),
        "{said}"
    );

    postgres.query("CREATE SCHEMA by_path");
    for option in ["schema=a%22%20b", "options=-csearch_path%3Dby_path,public"] {
        let project = project(&format!("{}?{option}", postgres.store_url()), &server.config());
        project.step(call("write", serde_json::json!({})));
        assert_eq!(project.effects().len(), 1);
    }
    assert_eq!(
        postgres.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"),
        "runs"
    );
    assert_eq!(postgres.query("SELECT * FROM runs"), "7");
}

#[test]
fn an_applications_sqlite_file_is_never_touched() {
    let database = Database::sqlite();
    database.execute("CREATE TABLE Runs (id int)");
    assert_contains!(fails(&database.project("")), "`runs` that is not packhost's");
    assert_eq!(database.number("SELECT journal_mode = 'delete' FROM pragma_journal_mode"), 1);
}

#[test]
fn a_new_schema_does_not_hide_the_ledger() {
    let postgres = Postgres::start(&[]);
    let url = postgres.store_url();
    works(&project(&url, ""));
    let own = project(&format!("{url}?schema=second"), "");
    assert_contains!(fails(&own), "has a ledger in schema public");
    postgres.query("CREATE SCHEMA second");
    works(&own);

    // The default `search_path` begins with the role's name.
    postgres.query("CREATE SCHEMA packhost");
    assert_contains!(fails(&project(&url, "")), "write `schema=public`");
}

#[test]
fn a_role_that_may_not_create_tables_is_told_what_it_needs() {
    let postgres = Postgres::start(&[]);
    postgres.query("CREATE ROLE app LOGIN");
    let url = format!("postgres://app@127.0.0.1:{}/postgres", postgres.port());
    assert_contains!(fails(&project(&url, "")), "schema=NAME");
    postgres.query("CREATE SCHEMA packs AUTHORIZATION app");
    works(&project(&format!("{url}?schema=packs"), ""));
}
