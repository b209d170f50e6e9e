//! How much the host takes from a server on trust.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Profile")]
pub(super) enum ProfileName {
    #[default]
    Open,
    Strict,
}

/// What the host does with a server. Each part of the host consults the field that concerns it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Profile {
    /// As the config spells it.
    pub name: &'static str,
    /// Only the tools in `packhost.lock` are called, and only while the server matches it.
    pub requires_pin: bool,
    pub takes_event_streams: bool,
    pub takes_sessions: bool,
    pub takes_input_rounds: bool,
    pub takes_tasks: bool,
    pub follows_redirects: bool,
    pub reads_resources: bool,
    pub asks_for_progress: bool,
    /// Arguments are repeated in `Mcp-Param-*` headers, which takes a listing of the tools.
    pub mirrors_arguments: bool,
    /// A reply that breaks the protocol is taken if it can mean only one thing.
    pub forgives_sloppiness: bool,
    /// A refusal proves that a call did not run, so it may be sent again and a write's key is freed.
    pub trusts_refusals: bool,
    /// A handshake is made again if it fails in passing, or if the server seems to have changed.
    pub renegotiates: bool,
}

impl ProfileName {
    pub(super) fn profile(self) -> Profile {
        match self {
            Self::Open => OPEN,
            Self::Strict => STRICT,
        }
    }
}

const OPEN: Profile = Profile {
    name: "open",
    requires_pin: false,
    takes_event_streams: true,
    takes_sessions: true,
    takes_input_rounds: true,
    takes_tasks: true,
    follows_redirects: true,
    reads_resources: true,
    asks_for_progress: true,
    mirrors_arguments: true,
    forgives_sloppiness: true,
    trusts_refusals: true,
    renegotiates: true,
};

const STRICT: Profile = Profile {
    name: "strict",
    requires_pin: true,
    takes_event_streams: false,
    takes_sessions: false,
    takes_input_rounds: false,
    takes_tasks: false,
    follows_redirects: false,
    reads_resources: false,
    asks_for_progress: false,
    mirrors_arguments: false,
    forgives_sloppiness: false,
    trusts_refusals: false,
    renegotiates: false,
};
