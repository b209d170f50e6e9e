//! Reaches PostgreSQL as libpq, and so `psql`, would with the same connection string.

mod certificate;
mod connector;
mod defaults;
mod options;
mod settings;
mod socket;
mod syntax;
mod tls;
mod verifier;

pub(super) use connector::{Connected, connect, may_be_listening};
pub(super) use settings::Settings;
pub(super) use socket::Traffic;
