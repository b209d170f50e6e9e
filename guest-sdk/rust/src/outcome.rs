//! [`Outcome`].

use serde::de::DeserializeOwned;

use crate::bindings::packhost::pack::interrupts as wit;
use crate::{Result, decode};

/// How a wait for a person or a signal ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome<T = ()> {
    /// With the answer, or the signal's payload.
    Accepted(T),
    /// A person said no.
    Declined,
    /// Its time limit passed.
    Expired,
}

impl<T> Outcome<T> {
    /// Whether it was neither declined nor expired.
    pub fn is_accepted(&self) -> bool {
        matches!(self, Self::Accepted(_))
    }

    /// The answer or the payload, if there is one.
    pub fn accepted(self) -> Option<T> {
        if let Self::Accepted(content) = self { Some(content) } else { None }
    }

    pub(crate) fn decode(outcome: wit::Outcome) -> Result<Self>
    where
        T: DeserializeOwned,
    {
        Ok(match outcome {
            wit::Outcome::Accepted(content) => Self::Accepted(decode::from_str(&content)?),
            wit::Outcome::Declined => Self::Declined,
            wit::Outcome::Expired => Self::Expired,
        })
    }
}
