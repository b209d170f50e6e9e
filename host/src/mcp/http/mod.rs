//! The Streamable HTTP transport, in both eras.

mod auth;
pub(super) mod client;
mod events;
mod exchange;
mod network;
mod oauth;
pub(super) mod reply;
pub(super) mod session;

pub(super) use exchange::exchange;
