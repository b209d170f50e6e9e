//! The little of SQL that both databases share: `$1` parameters, three types, and the
//! placeholders `{now}`, `{bytes}`, `{for_update}` and `{for_share}`.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::de::DeserializeOwned;

use super::{postgres, sqlite};
use crate::calls::{Answer, CallError};
use crate::error::{Error, Result, error};
use crate::json::Json;
use crate::sync::lock;

/// A connection, inside a transaction if it came from [`super::Store::write`].
#[derive(Clone)]
pub(crate) struct Tx(pub(super) Connection);

#[derive(Clone)]
pub(super) enum Connection {
    Sqlite(sqlite::Session),
    Postgres(postgres::Session),
}

impl Tx {
    /// Returns how many rows changed.
    pub(super) async fn execute(&self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        match &self.0 {
            Connection::Sqlite(session) => session.execute(sql, params),
            Connection::Postgres(session) => session.execute(sql, params).await,
        }
    }

    pub(super) async fn query(&self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        let rows = match &self.0 {
            Connection::Sqlite(session) => session.query(sql, params)?,
            Connection::Postgres(session) => session.query(sql, params).await?,
        };
        Ok(rows.into_iter().map(|cells| Row(cells.into_iter())).collect())
    }

    pub(super) async fn query_one(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<Row>> {
        Ok(self.query(sql, params).await?.pop())
    }

    /// Several statements with no parameters.
    pub(super) async fn script(&self, sql: &str) -> Result<()> {
        match &self.0 {
            Connection::Sqlite(session) => session.script(sql),
            Connection::Postgres(session) => session.script(sql).await,
        }
    }

    /// The database's clock, which all hosts share.
    pub(crate) async fn now(&self) -> Result<u64> {
        self.query_one("SELECT {now}", &[]).await?.ok_or_else(damaged)?.next()
    }
}

/// Fills in the placeholders. Every statement is our own text, so there are few to remember.
pub(super) struct Dialect {
    words: &'static [(&'static str, &'static str)],
    known: Mutex<BTreeMap<String, &'static str>>,
}

impl Dialect {
    pub(super) const fn new(words: &'static [(&'static str, &'static str)]) -> Self {
        Self { words, known: Mutex::new(BTreeMap::new()) }
    }

    pub(super) fn of(&self, sql: &str) -> &'static str {
        let mut known = lock(&self.known);
        if let Some(filled) = known.get(sql) {
            return filled;
        }
        let filled =
            self.words.iter().fold(sql.to_owned(), |sql, (word, own)| sql.replace(word, own));
        known.entry(sql.to_owned()).or_insert(filled.leak())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Param<'a> {
    Int(Option<i64>),
    Text(Option<&'a str>),
    Bytes(Option<&'a [u8]>),
}

/// Makes the parameters of a statement.
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::store::sql::Param::from($value)),*] };
}
pub(super) use params;

macro_rules! param_from {
    ($($kind:ty => $variant:ident($convert:expr),)*) => {$(
        impl<'a> From<$kind> for Param<'a> {
            fn from(value: $kind) -> Self {
                Some(value).into()
            }
        }

        impl<'a> From<Option<$kind>> for Param<'a> {
            fn from(value: Option<$kind>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )*};
}

param_from! {
    u64 => Int(|number| i64::try_from(number).unwrap_or(i64::MAX)),
    bool => Int(i64::from),
    std::time::Duration => Int(|span| i64::try_from(span.as_millis()).unwrap_or(i64::MAX)),
    &'a str => Text(|text| text),
    &'a String => Text(String::as_str),
    &'a [u8] => Bytes(|bytes| bytes),
    &'a Json => Bytes(|json| json.as_str().as_bytes()),
}

pub(super) enum Cell {
    Null,
    Int(i64),
    Bytes(Vec<u8>),
}

/// Hands out its columns in order.
pub(super) struct Row(std::vec::IntoIter<Cell>);

impl Row {
    pub(super) fn next<T: FromCell>(&mut self) -> Result<T> {
        self.0.next().and_then(T::from_cell).ok_or_else(damaged)
    }

    /// A text column that holds the serde name of a variant.
    pub(super) fn variant<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_value(self.next::<String>()?.into()).map_err(|_| damaged())
    }

    /// The two columns `failed` and `answer`.
    pub(super) fn answer(&mut self) -> Result<Option<Answer>> {
        Ok(match (self.next::<Option<bool>>()?, self.next::<Option<Json>>()?) {
            (Some(true), Some(error)) => Some(Err(CallError::read(&error).ok_or_else(damaged)?)),
            (_, result) => result.map(Ok),
        })
    }
}

/// What [`Row::answer`] reads.
pub(super) fn answer_columns(answer: Option<&Answer>) -> (Option<bool>, Option<Json>) {
    (
        answer.map(Result::is_err),
        answer.map(|answer| answer.clone().unwrap_or_else(|error| Json::of(&error))),
    )
}

pub(super) fn damaged() -> Error {
    error!(Store, "the store holds a record that this release cannot read")
}

pub(super) trait FromCell: Sized {
    fn from_cell(cell: Cell) -> Option<Self>;
}

impl FromCell for u64 {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Int(number) = cell { number.try_into().ok() } else { None }
    }
}

impl FromCell for bool {
    fn from_cell(cell: Cell) -> Option<Self> {
        u64::from_cell(cell).map(|number| number != 0)
    }
}

impl FromCell for Vec<u8> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Bytes(bytes) = cell { Some(bytes) } else { None }
    }
}

impl FromCell for String {
    fn from_cell(cell: Cell) -> Option<Self> {
        Self::from_utf8(Vec::from_cell(cell)?).ok()
    }
}

impl FromCell for Json {
    fn from_cell(cell: Cell) -> Option<Self> {
        Self::new(String::from_cell(cell)?).ok()
    }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Null = cell { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}
