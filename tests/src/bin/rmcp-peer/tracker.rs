//! A toy issue tracker, for the triage example.

use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::model::{ReadResourceRequestParams, ReadResourceResponse, ServerConfig};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, schemars, tool, tool_handler, tool_router};
use serde::{Deserialize, Serialize};

const PAGE_SIZE: usize = 3;
const ISSUES: [(u64, &str, &str); 5] = [
    (101, "Typo in the changelog", "docs"),
    (102, "Logins fail after midnight", "outage"),
    (103, "Add a dark theme", "feature"),
    (104, "Tokens appear in the access log", "security"),
    (105, "Search is slow", "performance"),
];

#[derive(Clone)]
pub struct Tracker;

#[derive(Deserialize, schemars::JsonSchema)]
struct Listing {
    project: String,
    cursor: Option<String>,
}

#[derive(Serialize, schemars::JsonSchema)]
struct Page {
    ids: Vec<u64>,
    next: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Lookup {
    id: u64,
}

#[derive(Serialize, schemars::JsonSchema)]
struct Issue {
    id: u64,
    title: &'static str,
    labels: Vec<&'static str>,
}

#[tool_router]
impl Tracker {
    #[tool(description = "Lists the ids of a project's open issues, a page at a time")]
    fn list_issues(&self, Parameters(listing): Parameters<Listing>) -> Result<Json<Page>, String> {
        if listing.project != "api" {
            return Err("the only project is `api`".into());
        }
        let start = listing.cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        let ids = ISSUES.iter().skip(start).take(PAGE_SIZE).map(|issue| issue.0).collect();
        let next = Some(start + PAGE_SIZE).filter(|next| *next < ISSUES.len());
        Ok(Json(Page { ids, next: next.map(|next| next.to_string()) }))
    }

    #[tool(description = "Gets one issue")]
    fn get_issue(&self, Parameters(lookup): Parameters<Lookup>) -> Result<Json<Issue>, String> {
        let (id, title, label) =
            *ISSUES.iter().find(|issue| issue.0 == lookup.id).ok_or("there is no such issue")?;
        Ok(Json(Issue { id, title, labels: vec![label] }))
    }
}

#[tool_handler]
impl ServerHandler for Tracker {
    fn get_info(&self) -> ServerConfig {
        crate::introduction("tracker")
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        crate::only_resource(&request.uri, "tracker://policy/urgent-labels", "outage\nsecurity\n")
    }
}
