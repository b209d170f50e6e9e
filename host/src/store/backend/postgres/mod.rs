//! PostgreSQL, which any number of hosts can share.

mod backend;
mod groups;
mod ledger_search;
mod pool;
mod risks;
mod session;

pub(super) use backend::Postgres;
