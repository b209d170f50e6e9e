//! The HTTP transports: Streamable HTTP in both eras, and the HTTP+SSE of 2024-11-05.

mod auth;
mod body;
pub(super) mod client;
mod cookies;
mod delivery;
mod events;
mod exchange;
mod network;
pub(crate) mod oauth;
mod pool;
pub(super) mod reply;
pub(super) mod session;
mod sifter;
pub(super) mod sse;

pub(super) use exchange::exchange;
