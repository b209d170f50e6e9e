//! The error of everything that is not a call's rejection or a run's failure.

/// The result of an operation on the host.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the host could not do what was asked. The message names the cause and the fix,
/// and holds no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    unfinished_run: Option<String>,
    /// Where OpenWOP has a finer one than the kind's.
    code: Option<&'static str>,
}

/// What kind of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A config, `mcp.json` or lock file cannot be used.
    Config,
    /// A pack cannot be loaded.
    Pack,
    /// A pack's sources cannot be built.
    Build,
    /// An argument is malformed, or fails its schema.
    Invalid,
    /// The tenant, node, run or effect does not exist.
    NotFound,
    /// The tenant has no grant for it.
    Forbidden,
    /// It contradicts what is stored.
    Conflict,
    /// Another process holds the run, or the write may still be in flight. Try later.
    Busy,
    /// The idempotency key was used before with another request.
    KeyMismatch,
    /// The tenant has used up a quota. Try later.
    Limited,
    /// The store cannot be reached just now.
    StoreUnavailable,
    /// The store is full, read-only, damaged, or needs a newer release.
    Store,
    /// An MCP server or a registry could not be used.
    Server,
    /// The host is shutting down. A run that was stopped can be resumed.
    Stopped,
    /// The host itself failed.
    Internal,
}

impl Error {
    /// An error with a message that names the cause and the fix.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), unfinished_run: None, code: None }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The run that this left unfinished, which can be resumed.
    pub fn unfinished_run(&self) -> Option<&str> {
        self.unfinished_run.as_deref()
    }

    /// Whether a run was handed back because others have the memory just now.
    pub(crate) fn is_short_of_memory(&self) -> bool {
        self.kind == ErrorKind::Limited && self.unfinished_run.is_some()
    }

    pub(crate) fn leaving_unfinished(self, run_id: &str) -> Self {
        Self {
            unfinished_run: Some(run_id.to_owned()),
            ..self.about(format!("run {run_id} is unfinished"))
        }
    }

    /// The `error` code of an OpenWOP error body.
    pub fn code(&self) -> &'static str {
        if let Some(code) = self.code {
            return code;
        }
        match self.kind {
            ErrorKind::Config | ErrorKind::Invalid => "validation_error",
            ErrorKind::Pack => "pack_validation_failed",
            ErrorKind::Build => "build_failed",
            ErrorKind::NotFound => "not_found",
            ErrorKind::Forbidden => "forbidden",
            ErrorKind::KeyMismatch => "idempotency_key_mismatch",
            ErrorKind::Limited => "rate_limited",
            ErrorKind::Conflict | ErrorKind::Busy => "run_state_conflict",
            ErrorKind::StoreUnavailable | ErrorKind::Store | ErrorKind::Stopped => {
                "service_unavailable"
            }
            ErrorKind::Server => "upstream_unavailable",
            ErrorKind::Internal => "internal_error",
        }
    }

    pub(crate) fn with_code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    /// Says what the error is about, in front of its message.
    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(ErrorKind::Internal, error.to_string())
    }
}

/// `error!(Config, "…{x}…")` makes an [`Error`] of that kind.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use error;

/// An error and its causes, on one line.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes: Vec<String> = std::iter::successors(Some(error), |cause| cause.source())
        .map(ToString::to_string)
        .collect();
    causes.dedup_by(|inner, outer| outer.ends_with(inner.as_str()));
    causes.join(": ")
}
