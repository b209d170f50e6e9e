//! What goes into a statement.

use std::sync::Arc;

use bytes::Bytes;

use crate::calls::Answer;
use crate::json::Json;

/// Cloning one copies no text, JSON or component.
#[derive(Clone)]
pub(crate) enum Param {
    Int(Option<i64>),
    Text(Option<Arc<str>>),
    Bytes(Option<Bytes>),
}

impl Param {
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Int(_) => size_of::<i64>(),
            Self::Text(text) => text.as_ref().map_or(0, |text| text.len()),
            Self::Bytes(bytes) => bytes.as_ref().map_or(0, Bytes::len),
        }
    }
}

/// Makes the parameters of a statement.
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::store::sql::Param::from($value)),*] };
}

pub(crate) use params;

macro_rules! param_from {
    ($($kind:ty => $variant:ident($convert:expr),)*) => {$(
        impl<'a> From<$kind> for Param {
            fn from(value: $kind) -> Self {
                Some(value).into()
            }
        }

        impl<'a> From<Option<$kind>> for Param {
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
    &'a str => Text(Arc::from),
    &'a String => Text(|text| text.as_str().into()),
    &'a [u8] => Bytes(Bytes::copy_from_slice),
    &'a Bytes => Bytes(Bytes::clone),
    &'a Json => Bytes(|json| json.clone().into_bytes()),
}

/// The columns `failed` and `answer`, in which the journal and the ledger keep an [`Answer`].
pub(crate) struct AnswerColumns {
    pub failed: Option<bool>,
    pub answer: Option<Json>,
}

impl AnswerColumns {
    pub(crate) fn of(answer: Option<&Answer>) -> Self {
        Self {
            failed: answer.map(Result::is_err),
            answer: answer.map(|answer| answer.clone().unwrap_or_else(|error| Json::of(&error))),
        }
    }
}
