//! The little of SQL that both databases share: `$1` parameters, three types, and the
//! placeholders `{now}`, `{bytes}`, `{for_update}` and `{for_share}`.

mod dialect;
mod param;
#[cfg(feature = "postgres")]
mod postgres;
mod row;
mod sqlite;
mod tx;

pub(super) use param::{AnswerColumns, Param, params};
pub(super) use row::{Row, damaged};
pub(super) use sqlite::SqliteConnection;
pub(super) use tx::Tx;

#[cfg(feature = "postgres")]
pub(super) use postgres::{PostgresConnection, classify};
