//! OAuth client credentials: finds the server's authorization server, and keeps a token fresh.

mod authority;
mod challenge;
mod client;
mod fetcher;
mod token;

pub(super) use client::OAuthClient;
