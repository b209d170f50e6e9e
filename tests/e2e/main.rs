//! End-to-end tests: real components in the real binary or library, against real servers.

/// Runs each `fn name(database: Database)` on SQLite, on PostgreSQL, and through PgBouncer.
macro_rules! on_both_stores {
    ($($name:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $name() { super::$name(packhost_tests::Database::sqlite()) })*
        }
        mod postgres {
            $(#[test] fn $name() { super::$name(packhost_tests::Database::postgres()) })*
        }
        mod pgbouncer {
            $(#[test] fn $name() { super::$name(packhost_tests::Database::pgbouncer()) })*
        }
    };
}

mod authoring;
mod bad_input;
mod catalog;
mod conformance;
mod console;
mod crashes;
mod credentials;
mod deployment;
mod editors;
mod embedding;
mod examples;
mod framing;
mod guides;
mod http;
mod input_rounds;
mod languages;
mod layering;
mod ledger;
mod legacy_questions;
mod logins;
mod long_runs;
mod manual;
mod mcp_json;
mod negotiation;
mod networks;
mod openwop;
mod pack_source;
mod packaging;
mod peers;
mod platform;
mod postgres;
mod reconcile;
mod registries;
mod rejections;
mod released;
mod replay;
mod results;
mod resume;
mod sandbox;
mod scripts;
mod service;
mod sessions;
mod sloppy_replies;
mod sse_transport;
mod stdio;
mod store;
mod strict;
mod tenants;
mod tls;
mod waiting;
mod wasi;
