//! What a run's events say of one request. It holds no arguments, results or addresses.

use serde::{Deserialize, Serialize};

use super::session::Session;
use crate::calls::{Answer, Request};
use crate::text::shorten;
use crate::tools::mcp_tool_id;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Summary {
    /// Set for a tool call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_id: Option<String>,
    /// It was rejected, or its result's `isError` is true.
    pub failed: bool,
    pub took_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub negotiation: Option<Negotiation>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Negotiation {
    /// SHA-256 of the server's origin.
    pub peer_digest: String,
    pub floor: String,
    /// `None` if there was no revision in common.
    pub version: Option<String>,
}

impl Session {
    pub(super) fn summarize(
        &self,
        request: &Request,
        answer: &Answer,
        took: std::time::Duration,
        noted: &mut Vec<Negotiation>,
    ) -> Summary {
        let negotiation = self.negotiation(request, answer).filter(|found| !noted.contains(found));
        noted.extend(negotiation.clone());
        let tool_id = match request {
            Request::CallTool(call) => {
                Some(mcp_tool_id(&shorten(&call.server_id, 128), &shorten(&call.name, 256)))
            }
            _ => None,
        };
        let failed = answer
            .as_ref()
            .map_or(true, |result| tool_id.is_some() && result.field("isError") == Some(true));
        Summary { tool_id, failed, took_ms: took.as_millis() as u64, negotiation }
    }

    fn negotiation(&self, request: &Request, answer: &Answer) -> Option<Negotiation> {
        let grant = self.grant(request.server_id()?).ok()?;
        let upstream = self.upstream(grant);
        let version = match answer {
            Err(rejection) if rejection.code() == "interop_version_unsupported" => None,
            _ => Some(upstream.client.connection()?.revision.as_str().to_owned()),
        };
        Some(Negotiation {
            peer_digest: upstream.peer_digest.clone(),
            floor: grant.server.minimum_revision.as_str().into(),
            version,
        })
    }
}
