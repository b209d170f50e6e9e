//! What comes out of a statement.

use serde::de::DeserializeOwned;

use crate::calls::{Answer, CallError};
use crate::error::{Error, Result, error};
use crate::json::Json;

pub(crate) enum Cell {
    Null,
    Int(i64),
    Bytes(Vec<u8>),
}

/// Hands out its columns in order.
pub(crate) struct Row(std::vec::IntoIter<Cell>);

impl Row {
    pub(super) fn new(cells: Vec<Cell>) -> Self {
        Self(cells.into_iter())
    }

    pub(crate) fn next<T: FromCell>(&mut self) -> Result<T> {
        self.0.next().and_then(T::from_cell).ok_or_else(damaged)
    }

    /// A text column that holds the serde name of a variant.
    pub(crate) fn variant<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_value(self.next::<Option<String>>()?.into()).map_err(|_| damaged())
    }

    /// The two columns `failed` and `answer`.
    pub(crate) fn answer(&mut self) -> Result<Option<Answer>> {
        Ok(match (self.next::<Option<bool>>()?, self.next::<Option<Json>>()?) {
            (Some(true), Some(error)) => Some(Err(CallError::read(&error).ok_or_else(damaged)?)),
            (_, result) => result.map(Ok),
        })
    }
}

pub(crate) fn damaged() -> Error {
    error!(Store, "the store holds a record that this release cannot read")
}

pub(crate) trait FromCell: Sized {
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
