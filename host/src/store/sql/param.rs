//! What goes into a statement.

use crate::calls::Answer;
use crate::json::Json;

#[derive(Clone, Copy)]
pub(crate) enum Param<'a> {
    Int(Option<i64>),
    Text(Option<&'a str>),
    Bytes(Option<&'a [u8]>),
}

/// Makes the parameters of a statement.
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::store::sql::Param::from($value)),*] };
}

pub(crate) use params;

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
