//! Logins, as their owners see them. None of these holds a token.

use serde::Serialize;

use crate::time::serialize_timestamp;

/// Where to send a browser in order to log in.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LoginLink {
    /// The authorization server's page. It works once.
    pub url: String,
    /// When it stops working, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub expires_at: u64,
}

/// One login to one server.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Login {
    /// The server.
    pub server_id: String,
    /// The tenant.
    pub tenant: String,
    /// The end user whose it is, unless it is the whole tenant's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Where it stands.
    pub state: LoginState,
    /// The authorization server.
    pub issuer: String,
    /// The scopes that were granted, with spaces between them.
    pub scope: String,
    /// When the person logged in, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub created_at: u64,
}

/// Where a [`Login`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LoginState {
    /// Calls carry its token.
    Active,
    /// Calls carry its token, but the server has refused that or asked for more scopes.
    Challenged,
    /// It cannot be refreshed.
    Expired,
    /// This host's config has no server that would use it.
    Unused,
    /// None of the encryption keys opens it.
    Locked,
}

impl LoginState {
    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Challenged => "challenged",
            Self::Expired => "expired",
            Self::Unused => "unused",
            Self::Locked => "locked",
        }
    }
}

/// What became of the tokens of a login that was forgotten.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Revocation {
    /// The authorization server has revoked them.
    Revoked,
    /// They may last until they expire, for this reason.
    NotRevoked(String),
}

/// What came of encrypting every login with the newest key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rekeyed {
    /// How many were under an older key.
    pub rekeyed: usize,
    /// How many none of the keys opens. They are left as they were.
    pub locked: usize,
}
