//! The SQL, with a file for each table. Every statement is written once, for both databases.

pub(super) mod activity;
pub(super) mod audit;
pub(super) mod decision_keys;
pub(super) mod effects;
pub(super) mod erasure;
pub(super) mod journal;
pub(super) mod keys;
pub(super) mod login_attempts;
pub(super) mod logins;
pub(super) mod oauth_clients;
pub(super) mod packs;
pub(super) mod pauses;
pub(super) mod retention;
pub(super) mod run_search;
pub(super) mod runs;
pub(super) mod schedules;
pub(super) mod schema;
pub(super) mod signals;
pub(super) mod states;
pub(super) mod tenant_changes;
pub(super) mod tenants;
pub(super) mod usage;
pub(super) mod waits;
