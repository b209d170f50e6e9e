//! Why a request has no result, and whether the server can have acted on it.

use std::fmt;

use crate::config::Server;
use crate::json::Json;
use crate::text::shorten;

pub(super) const HEADER_MISMATCH: i64 = -32020;
pub(super) const CAPABILITY_MISSING: i64 = -32021;
pub(super) const VERSION_UNSUPPORTED: i64 = -32022;
/// The request cannot be processed until a person has visited a URL, as to log in.
pub(super) const URL_VISIT_REQUIRED: i64 = -32042;
pub(super) const INVALID_PARAMS: i64 = -32602;
pub(super) const METHOD_NOT_FOUND: i64 = -32601;

/// The reason of a request that did not run because its login's token must be replaced first.
pub(crate) const TOKEN_EXPIRED: &str = "token-expired";
/// The reason of a request whose credential could not be read or refreshed, which may pass.
pub(crate) const CREDENTIAL_UNAVAILABLE: &str = "credential-unavailable";
/// How often one request goes again with a newer token. Each refresh may revoke the one before.
pub(crate) const MAX_NEWER_TOKENS: usize = 3;

/// Why a person must log in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LoginNeed {
    NoLogin,
    /// Its token has expired or is refused, and cannot be refreshed.
    Expired,
    MoreScopes,
    /// Logins to the server are users' own, and the call is for none.
    NoUser,
}

impl LoginNeed {
    const ALL: [Self; 4] = [Self::NoLogin, Self::Expired, Self::MoreScopes, Self::NoUser];

    fn reason(self) -> &'static str {
        match self {
            Self::NoLogin => "no-login",
            Self::Expired => "login-expired",
            Self::MoreScopes => "insufficient-scope",
            Self::NoUser => "no-user",
        }
    }

    /// What is needed, and how to get it.
    pub(crate) fn explain(self, server: &Server) -> String {
        let what = match self {
            Self::NoLogin => "it needs a login",
            Self::Expired => "its login has expired or was revoked",
            Self::MoreScopes => "it needs a login with more scopes",
            Self::NoUser => {
                return "each user has their own login to it; name one with --user or the Packhost-User header".into();
            }
        };
        let user = if server.is_per_user() { " --user USER" } else { "" };
        format!("{what}; run `packhost login {}{user}`, or get a link from POST /logins", server.id)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum McpError {
    /// The server answered with a JSON-RPC error.
    Rpc(RpcError),
    /// No usable answer came.
    Fault(Fault),
    /// The server speaks no revision that we would.
    Unsupported { message: String, discover: Option<Json> },
    /// The tool's `x-mcp-header` annotations are invalid, so it must not be called.
    InvalidTool(String),
}

#[derive(Clone, Debug)]
pub(crate) struct RpcError {
    /// The error object, unaltered.
    pub json: Json,
    pub(super) code: Option<i64>,
    pub http_status: Option<u16>,
    pub retry_after_ms: Option<u64>,
    /// False if it lacks the request's id, which means that the transport answered and not the method.
    pub(super) addressed: bool,
    /// It proves that the request was not executed.
    pub refusal: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    /// For programs, in lower-kebab case.
    pub reason: &'static str,
    /// Fit for a pack: it names no URL, path or output of the server.
    pub message: String,
    /// For the operator alone.
    pub detail: Option<String>,
    pub delivery: Delivery,
    pub http_status: Option<u16>,
    pub retry_after_ms: Option<u64>,
    /// A result that is damaged or too deep, mended. It will do for the host's own listing.
    pub salvage: Option<Json>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// The request's body never left the host, or HTTP/2 refused its stream.
    NotSent,
    /// It left, and the answer shows that it was not executed.
    TurnedAway,
    Unknown,
}

impl RpcError {
    pub(super) fn new(json: Json, addressed: bool) -> Self {
        let code = json.field("code");
        Self { json, code, http_status: None, retry_after_ms: None, addressed, refusal: false }
    }

    /// A server or gateway error with no id does not say what became of the request.
    pub(crate) fn hides_outcome(&self) -> bool {
        !self.addressed && self.http_status.is_some_and(|status| status >= 500 || status == 408)
    }
}

impl Fault {
    /// Delivery is unknown until something proves otherwise.
    pub(crate) fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            detail: None,
            delivery: Delivery::Unknown,
            http_status: None,
            retry_after_ms: None,
            salvage: None,
        }
    }

    pub(crate) fn not_sent(reason: &'static str, message: impl Into<String>) -> Self {
        Self { delivery: Delivery::NotSent, ..Self::new(reason, message) }
    }

    pub(crate) fn because(self, detail: impl fmt::Display) -> Self {
        Self { detail: Some(detail.to_string()), ..self }
    }

    pub(crate) fn login_required(need: LoginNeed, server: &Server) -> Self {
        Self::not_sent(need.reason(), need.explain(server))
    }

    pub(crate) fn token_expired() -> Self {
        Self::not_sent(TOKEN_EXPIRED, "its login's token expired on the way")
    }

    pub(crate) fn needs_login(&self) -> bool {
        LoginNeed::ALL.iter().any(|need| need.reason() == self.reason)
    }

    pub(super) fn timeout() -> Self {
        Self::new("timeout", "it did not answer within its `timeout`")
    }

    /// Time was up before the request could be sent.
    pub(super) fn timeout_before_sending() -> Self {
        Self { delivery: Delivery::NotSent, ..Self::timeout() }
    }

    pub(super) fn too_large() -> Self {
        Self::new("reply-too-large", "its reply is larger than `max_reply_size`")
    }

    pub(super) fn too_deep() -> Self {
        Self::new("reply-too-deep", "its reply nests deeper than `max_json_depth`")
    }

    pub(super) fn malformed(what: &str) -> Self {
        Self::new("malformed-reply", format!("its reply {what}"))
    }

    /// The strict profile met something that it does not take.
    pub(super) fn not_strict(reason: &'static str, what: &str) -> Self {
        Self::new(reason, format!("it {what}, which the strict profile rejects"))
    }
}

impl McpError {
    pub(super) fn http_status(&self) -> Option<u16> {
        match self {
            Self::Rpc(error) => error.http_status,
            Self::Fault(fault) => fault.http_status,
            _ => None,
        }
    }

    pub(super) fn has_reason(&self, reason: &str) -> bool {
        matches!(self, Self::Fault(fault) if fault.reason == reason)
    }

    pub(crate) fn needs_login(&self) -> bool {
        matches!(self, Self::Fault(fault) if fault.needs_login())
    }

    /// Whether it needs a login, or its credential could not be had just now.
    pub(crate) fn lacks_token(&self) -> bool {
        self.needs_login() || self.has_reason(CREDENTIAL_UNAVAILABLE)
    }

    /// Whether it is a failure that a new session would meet as well.
    pub(super) fn is_unrelated_to_session(&self) -> bool {
        match self {
            _ if self.http_status() == Some(429) => true,
            Self::Rpc(error) => error.addressed && error.code == Some(URL_VISIT_REQUIRED),
            Self::Fault(fault) => {
                fault.delivery == Delivery::NotSent
                    || fault.salvage.is_some()
                    || fault.needs_login()
                    || matches!(fault.reason, "reply-too-large" | TOKEN_EXPIRED)
            }
            Self::Unsupported { .. } | Self::InvalidTool(_) => true,
        }
    }

    /// A failure of an exchange that precedes a call, as a failure of that call.
    pub(super) fn before_call(self) -> Self {
        match self {
            Self::Rpc(ref error) => Self::Fault(Fault {
                http_status: error.http_status,
                retry_after_ms: error.retry_after_ms,
                ..Fault::not_sent("handshake-failed", "it refused the handshake").because(&self)
            }),
            Self::Fault(fault) => Self::Fault(Fault { delivery: Delivery::NotSent, ..fault }),
            other => other,
        }
    }
}

impl From<Fault> for McpError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// The whole story, for the operator.
impl fmt::Display for McpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rpc(RpcError { json, http_status: Some(status @ 300..), .. }) => {
                write!(
                    f,
                    "it answered HTTP {status} with the error {}",
                    shorten(json.as_str(), 500)
                )
            }
            Self::Rpc(error) => {
                write!(f, "it answered with the error {}", shorten(error.json.as_str(), 500))
            }
            Self::Fault(Fault { message, detail: Some(detail), .. }) => {
                write!(f, "{message}: {detail}")
            }
            Self::Fault(Fault { message, .. })
            | Self::Unsupported { message, .. }
            | Self::InvalidTool(message) => f.write_str(message),
        }
    }
}
