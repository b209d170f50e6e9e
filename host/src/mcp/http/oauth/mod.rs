//! OAuth as MCP uses it: client credentials, and the authorization-code flow of a login.
//!
//! Both find the authorization server through `discovery`, reach it through `fetcher`, and ask it
//! through `token_endpoint`. Nothing here stores anything, and errors are for the operator.

mod addresses;
mod callback;
mod challenge;
mod client_credentials;
mod code_flow;
mod discovery;
mod fetcher;
mod registration;
mod scopes;
mod token;
mod token_endpoint;

pub(crate) use callback::Callback;
pub(crate) use challenge::Challenge;
pub(super) use client_credentials::ClientCredentials;
pub(crate) use code_flow::{AuthorizationRequest, CodeFlow, Ticket, Tokens, random_secret};
pub(crate) use discovery::Authority;
pub(crate) use registration::{OAuthClient, metadata_document};
pub(crate) use scopes::Scopes;
pub(crate) use token::Lifetime;
pub(crate) use token_endpoint::TokenError;
