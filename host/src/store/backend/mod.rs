//! Runs transactions on SQLite or PostgreSQL. A backend only connects, commits, and says which
//! errors may pass.

mod database;
mod either;
#[cfg(feature = "postgres")]
mod group;
#[cfg(feature = "postgres")]
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;
#[cfg(test)]
mod tests;
mod work;

pub(super) use database::Database;
