//! Runs transactions on SQLite or PostgreSQL, and shares the store among tenants. A backend only
//! connects, commits, and says which errors may pass.

mod database;
mod either;
mod job;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;
mod sqlite_checkpoints;
mod sqlite_space;
mod sqlite_turnstile;
mod sqlite_writer;
#[cfg(test)]
mod tests;
mod turns;
mod work;
mod writer_time;

pub(super) use database::Database;
pub(super) use job::{Access, Applied};
