//! [`Dialect`].

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::sync::lock;

/// Every table of the store.
pub(crate) const TABLES: [&str; 24] = [
    "packhost_schema",
    "packhost_probe",
    "packhost_logins",
    "packhost_login_attempts",
    "packhost_oauth_clients",
    "packhost_pauses",
    "packhost_decision_keys",
    "packhost_signals",
    "packhost_states",
    "packhost_state_entries",
    "packhost_schedules",
    "packhost_tenants",
    "packhost_tenant_changes",
    "packhost_tenant_head",
    "packhost_keys",
    "packhost_usage",
    "components",
    "engines",
    "packs",
    "runs",
    "journal",
    "effects",
    "audit",
    "waits",
];

type Words = &'static [(&'static str, &'static str)];

/// For a statement that is sent alone. `merge.rs` fills these in otherwise.
const ONE_ROW: Words = &[
    ("{from_rows}", ""),
    ("{and_rows}", ""),
    ("{by_key}", ""),
    ("{for_each_row}", ""),
    ("{key}", "1"),
];

/// A write transaction locks the whole file, so rows need no locks.
const SQLITE: Words = &[
    ("$", "?"),
    ("{now}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)"),
    ("{bytes}", "BLOB"),
    ("{position}", "instr"),
    ("{for_update}", ""),
    ("{keep_from_update}", ""),
    ("{unless_locked}", ""),
];

const POSTGRES: Words = &[
    // `now()` would be frozen at the start of the transaction.
    ("{now}", "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"),
    ("{bytes}", "BYTEA"),
    // Named with its schema, it takes the whole and then the part, as `instr` does.
    ("{position}", "pg_catalog.position"),
    ("{for_update}", "FOR UPDATE"),
    // It holds off `{for_update}`, but not a plain UPDATE such as a lease's renewal.
    ("{keep_from_update}", "FOR KEY SHARE"),
    ("{unless_locked}", "FOR NO KEY UPDATE SKIP LOCKED"),
];

/// Fills in the placeholders. Every statement is our own text, so there are few to remember.
pub(crate) struct Dialect {
    words: Words,
    schema: Option<String>,
    known: Mutex<BTreeMap<String, Arc<str>>>,
}

impl Dialect {
    pub(super) const fn sqlite() -> Self {
        Self { words: SQLITE, schema: None, known: Mutex::new(BTreeMap::new()) }
    }

    /// Tables are named with their schema, since a pooler keeps no `search_path`.
    pub(crate) fn postgres(schema: Option<String>) -> Self {
        Self { words: POSTGRES, schema, known: Mutex::default() }
    }

    pub(crate) fn schema(&self) -> Option<&str> {
        self.schema.as_deref()
    }

    pub(super) fn of(&self, sql: &str) -> Arc<str> {
        let mut known = lock(&self.known);
        if let Some(filled) = known.get(sql) {
            return filled.clone();
        }
        let filled = self.qualify(&self.fill(sql));
        known.entry(sql.to_owned()).or_insert(filled.into()).clone()
    }

    /// Only the placeholders, for a script.
    pub(super) fn fill(&self, sql: &str) -> String {
        self.words
            .iter()
            .chain(ONE_ROW)
            .fold(sql.to_owned(), |sql, (word, own)| sql.replace(word, own))
    }

    fn qualify(&self, sql: &str) -> String {
        let Some(schema) = &self.schema else { return sql.to_owned() };
        let mut previous = "";
        let mut words = Vec::new();
        for word in sql.split_whitespace() {
            let is_table = ["FROM", "JOIN", "INTO", "UPDATE"].contains(&previous)
                && TABLES.contains(&word.trim_end_matches(')'));
            words.push(if is_table { format!("{}.{word}", quoted(schema)) } else { word.into() });
            previous = word;
        }
        words.join(" ")
    }
}

/// A name as SQL takes it, whatever is in it.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
