//! What a 401 or a 403 says about where to get a token.

use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};

use super::scopes::Scopes;
use crate::http::challenge_parameters;

/// A longer one is ignored.
const MAX_URL_SIZE: usize = 8 << 10;

/// The parameters of `WWW-Authenticate`.
#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
pub(crate) struct Challenge {
    pub resource_metadata: Option<String>,
    pub scopes: Scopes,
    /// The token is good, but lacks these scopes.
    pub is_step_up: bool,
}

impl Challenge {
    pub(in crate::mcp::http) fn of(answer: &HeaderMap) -> Self {
        let mut challenge = Self::default();
        for (name, value) in challenge_parameters(answer) {
            match name.as_str() {
                "resource_metadata" if value.len() <= MAX_URL_SIZE => {
                    challenge.resource_metadata = Some(value.to_owned())
                }
                "scope" => challenge.scopes = Scopes::parse(value),
                "error" => challenge.is_step_up = value == "insufficient_scope",
                _ => {}
            }
        }
        challenge
    }
}

#[cfg(test)]
mod tests {
    use reqwest::header::WWW_AUTHENTICATE;

    use super::*;

    #[test]
    fn a_challenge_is_read_past_other_parameters() {
        let header = r#"Bearer error_description="scope=no, thanks", Scope = "a b",resource_metadata=https://x.test/m?a=1"#;
        let challenge =
            Challenge::of(&HeaderMap::from_iter([(WWW_AUTHENTICATE, header.parse().unwrap())]));
        assert_eq!(challenge.scopes.to_string(), "a b");
        assert_eq!(challenge.resource_metadata.as_deref(), Some("https://x.test/m?a=1"));
    }
}
