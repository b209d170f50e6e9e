//! The little of SQL that both databases share: `$1` parameters, three types, and the
//! placeholders of `dialect.rs`.

mod dialect;
#[cfg(feature = "postgres")]
mod merge;
mod owner;
mod page;
mod param;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_values;
mod row;
mod sqlite;
mod statement;
mod tx;

pub(super) use dialect::{TABLES, quoted};
pub(crate) use owner::Owner;
pub(super) use page::Listing;
pub(crate) use page::{Cursor, Page};
pub(super) use param::{AnswerColumns, Param, params};
pub(super) use row::{Cell, Row, damaged};
pub(super) use sqlite::SqliteConnection;
pub(super) use statement::Statement;
pub(super) use tx::Tx;

#[cfg(feature = "postgres")]
pub(super) use dialect::Dialect;
#[cfg(feature = "postgres")]
pub(super) use postgres::{PostgresConnection, classify, unreachable_store};
