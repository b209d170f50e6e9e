//! Logins to servers: making them, keeping them encrypted in the store, and refreshing them.
//!
//! The protocol itself is in [`crate::mcp::oauth`].

mod attempts;
mod cipher;
mod clients;
mod keeper;
mod keyring;
mod probe;
mod record;
mod refresher;
mod source;

pub(crate) use attempts::{Attempts, Redirect, Unconfirmed};
pub(crate) use cipher::KEY_UNUSABLE;
pub(crate) use keeper::{Keeper, Locked};
pub use record::{Login, LoginLink, LoginState, Rekeyed, Revocation};
pub(crate) use source::StoredSources;
