//! [`Values`]: parameters as tokio-postgres takes them.

use tokio_postgres::types::{ToSql, Type};

use super::param::Param;
use super::statement::Statement;

type Value<'a> = Box<dyn ToSql + Send + Sync + 'a>;

pub(super) struct Values<'a>(Vec<(Value<'a>, Type)>);

impl<'a> Values<'a> {
    pub(super) fn of(params: &'a [Param]) -> Self {
        let value = |param: &'a Param| -> (Value<'a>, Type) {
            match param {
                Param::Int(_) => (Box::new(int(param)), Type::INT8),
                Param::Text(_) => (Box::new(text(param)), Type::TEXT),
                Param::Bytes(_) => (Box::new(bytes(param)), Type::BYTEA),
            }
        };
        Self(params.iter().map(value).collect())
    }

    /// An array for each parameter, of statements that have one text.
    pub(super) fn of_rows(statements: &[&'a Statement]) -> Self {
        let array = |(index, first): (usize, &Param)| -> (Value<'a>, Type) {
            let column = statements.iter().map(|statement| &statement.params[index]);
            match first {
                Param::Int(_) => (Box::new(Vec::from_iter(column.map(int))), Type::INT8_ARRAY),
                Param::Text(_) => (Box::new(Vec::from_iter(column.map(text))), Type::TEXT_ARRAY),
                Param::Bytes(_) => (Box::new(Vec::from_iter(column.map(bytes))), Type::BYTEA_ARRAY),
            }
        };
        Self(statements[0].params.iter().enumerate().map(array).collect())
    }

    pub(super) fn types(&self) -> Vec<Type> {
        self.0.iter().map(|(_, kind)| kind.clone()).collect()
    }

    pub(super) fn bare(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.0.iter().map(|(value, _)| &**value as _).collect()
    }

    pub(super) fn typed(&self) -> Vec<(&(dyn ToSql + Sync), Type)> {
        self.bare().into_iter().zip(self.types()).collect()
    }
}

fn int(param: &Param) -> Option<i64> {
    if let Param::Int(number) = param { *number } else { None }
}

fn text(param: &Param) -> Option<&str> {
    if let Param::Text(text) = param { text.as_deref() } else { None }
}

fn bytes(param: &Param) -> Option<&[u8]> {
    if let Param::Bytes(bytes) = param { bytes.as_deref() } else { None }
}
