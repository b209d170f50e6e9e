//! How a tenant's servers are just now.

use serde::Serialize;

use crate::config::{Endpoint, Grant};
use crate::mcp::ServerInfo;
use crate::tenants::Principal;
use crate::text::shorten;
use crate::tools::{ServerProblem, Upstreams};

const LONGEST_REASON: usize = 4000;

#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ServerState {
    /// It has just listed its tools.
    Reachable,
    /// It has not answered yet, but its `timeout` has not passed.
    Slow,
    Unreachable,
    /// It answers, but not in a revision that can be used, or not as its pin says.
    Incompatible,
}

/// For a tenant's key it names no address or command, which are the operator's.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ServerStatus {
    server_id: String,
    state: ServerState,
    /// Why it is not `reachable`. An operator is told the cause and the fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// `http`, `stdio` or `provider`.
    transport: &'static str,
    /// `open` or `strict`.
    profile: &'static str,
    /// The revision of MCP that was agreed.
    revision: Option<&'static str>,
    /// What the server calls itself.
    server_info: Option<ServerInfo>,
    /// Whose its login is, `tenant` or `user`, if it has a `login` table or has wanted one.
    #[serde(skip_serializing_if = "Option::is_none")]
    login_per: Option<&'static str>,
    /// It cannot be used until someone logs in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    needs_login: bool,
}

impl ServerStatus {
    pub(super) async fn probe(upstreams: &Upstreams, reader: &Principal, grant: &Grant) -> Self {
        let server = &grant.server;
        let problem = upstreams.probe(reader, server).await.err();
        let upstream = upstreams.get(reader, server);
        let needs_login = problem.is_some() && upstream.client.wants_login();
        let login = server.login().filter(|login| needs_login || !login.is_optional);
        let connection = upstream.client.connection();
        let info = connection.as_ref().and_then(|connection| connection.server_info.as_ref());
        Self {
            server_id: server.id.clone(),
            state: match problem {
                None => ServerState::Reachable,
                Some(ServerProblem::Slow) => ServerState::Slow,
                Some(ServerProblem::Unreachable(_)) => ServerState::Unreachable,
                Some(ServerProblem::Incompatible(_) | ServerProblem::Unpinned(_)) => {
                    ServerState::Incompatible
                }
            },
            reason: problem.map(|problem| reason_for(reader, &problem)),
            transport: match server.endpoint {
                Endpoint::Http(_) => "http",
                Endpoint::Stdio(_) => "stdio",
                Endpoint::Provider => "provider",
            },
            login_per: login.map(|_| if server.is_per_user() { "user" } else { "tenant" }),
            needs_login,
            profile: server.profile.name,
            revision: connection.as_ref().map(|connection| connection.revision.as_str()),
            server_info: info.map(|info| ServerInfo {
                name: shorten(&info.name, 100).into(),
                version: shorten(&info.version, 100).into(),
            }),
        }
    }
}

fn reason_for(reader: &Principal, problem: &ServerProblem) -> String {
    let (summary, cause) = match problem {
        ServerProblem::Slow => return "it has not answered yet, and may still be starting".into(),
        ServerProblem::Unreachable(cause) => ("it cannot be reached", cause),
        ServerProblem::Incompatible(cause) => ("it does not speak MCP as the host needs", cause),
        ServerProblem::Unpinned(cause) => ("it does not match a pin that was reviewed", cause),
    };
    match reader.is_operator() {
        true => shorten(cause, LONGEST_REASON).into(),
        false => format!("{summary}; the host's operator can see why"),
    }
}
