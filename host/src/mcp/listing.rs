//! All of a server's tools, for the host's own use. A pack's `list-tools` never comes here.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;
use tokio::sync::Mutex;

use super::attempt::Attempt;
use super::client::{Client, Reply};
use super::connection::{Connection, ttl_of};
use super::fault::{Fault, McpError};
use super::param_headers::HeaderPlan;
use super::wire::{Continuation, Operation};
use crate::config::Server;
use crate::json::Json;
use crate::text::shorten;

/// All the pages together may be this many times `max_reply_size`.
const MAX_SIZE_FACTOR: usize = 4;
/// How long a tool stays refused for its annotations before the server is asked again.
const INVALID_TOOL_MEMORY: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct ListedTool {
    pub name: String,
    pub json: Json,
}

#[derive(Debug, Default)]
pub(crate) struct Listing {
    /// In the server's order. Of two tools with one name, the first.
    pub tools: Vec<ListedTool>,
    /// The shortest `ttlMs` of any page.
    pub ttl: Option<Duration>,
    /// The first thing that an open server is forgiven and a strict one is not.
    pub irregularity: Option<String>,
    /// Some page has no `ttlMs` or `cacheScope`, as is usual before 2026-07-28.
    pub lacks_cache_hints: bool,
    names: HashSet<String>,
    cursors: HashSet<String>,
    bytes: usize,
}

impl Listing {
    /// Adds a page, and returns the cursor of the next.
    fn add(&mut self, page: &Json, server: &Server) -> Result<Option<String>, Fault> {
        let too_much = |what: &str| {
            Fault::new("listing-too-large", format!("its list of tools has more than {what}"))
        };
        let [tools, cursor, ttl, scope] = page.pick(["tools", "nextCursor", "ttlMs", "cacheScope"]);
        let tools = tools
            .filter(Json::is_array)
            .ok_or_else(|| Fault::malformed("to `tools/list` has no `tools`"))?;
        self.ttl = Some(ttl_of(page).min(self.ttl.unwrap_or(Duration::MAX)));
        self.bytes += page.as_str().len();
        self.lacks_cache_hints |= ttl.is_none() || scope.is_none();
        tools.for_each(|_, json| match json.field::<String>("name") {
            _ if self.tools.len() > server.max_tools => {}
            Some(name) if self.names.insert(name.clone()) => {
                self.tools.push(ListedTool { name, json })
            }
            Some(name) => self.note(format!("has the tool `{}` twice", shorten(&name, 100))),
            None => self.note("has a tool with no name".into()),
        });
        if self.tools.len() > server.max_tools {
            return Err(too_much("`max_tools` tools"));
        } else if self.bytes > server.max_reply_size * MAX_SIZE_FACTOR {
            return Err(too_much("4 times `max_reply_size` bytes"));
        }
        let Some(cursor) = cursor.and_then(|cursor| cursor.parse::<String>().ok()) else {
            return Ok(None);
        };
        if cursor.is_empty() {
            self.note("has an empty cursor".into());
        }
        if !self.cursors.insert(cursor.clone()) {
            self.note("repeats a cursor".into());
            return Ok(None);
        }
        if self.cursors.len() >= server.max_pages {
            Err(too_much("`max_pages` pages"))
        } else {
            Ok(Some(cursor))
        }
    }

    fn note(&mut self, irregularity: String) {
        self.irregularity.get_or_insert(irregularity);
    }
}

/// The tools of one connection that have `x-mcp-header` annotations.
///
/// Most servers give a `ttlMs` of 0, and a listing before every call would double its cost.
/// So these are kept until the server says, with -32020, that they are out of date.
#[derive(Default)]
pub(super) struct HeaderPlans(Mutex<Option<(Instant, Plans)>>);

type Plans = HashMap<String, Result<HeaderPlan, String>>;

impl HeaderPlans {
    pub(super) async fn forget(&self) {
        self.0.lock().await.take();
    }
}

impl Client {
    /// Follows every page, within the server's limits.
    pub(crate) async fn list_all(&self, attempt: &Attempt) -> Result<Listing, McpError> {
        let (mut listing, mut cursor) = (Listing::default(), None);
        loop {
            let (Reply::Complete(page) | Reply::InputRequired(page)) = self
                .send(&Operation::ListTools { cursor }, &Continuation::default(), true, attempt)
                .await?;
            cursor = listing.add(&page, &self.server)?;
            if cursor.is_none() {
                return Ok(listing);
            }
        }
    }

    pub(super) async fn param_headers(
        &self,
        connection: &Connection,
        tool: &str,
        arguments: &Json,
        attempt: &Attempt,
    ) -> Result<HeaderMap, McpError> {
        let known = attempt.deadline.bound(connection.header_plans.0.lock()).await;
        let mut known = known.ok_or_else(|| McpError::from(Fault::timeout()).before_call())?;
        known.take_if(|(since, plans)| {
            matches!(plans.get(tool), Some(Err(_))) && since.elapsed() > INVALID_TOOL_MEMORY
        });
        let (_, plans) = match &mut *known {
            Some(known) => known,
            unknown => unknown
                .insert((Instant::now(), Box::pin(self.list_plans(connection, attempt)).await)),
        };
        match plans.get(tool) {
            None => Ok(HeaderMap::new()),
            Some(Ok(plan)) => Ok(plan.headers(arguments)),
            Some(Err(why)) => {
                Err(McpError::InvalidTool(format!("the tool cannot be called: {why}")))
            }
        }
    }

    /// A server that cannot list its tools is still called, so this takes what it can get.
    async fn list_plans(&self, connection: &Connection, attempt: &Attempt) -> Plans {
        let attempt = Attempt::within(attempt.deadline.left() / 2);
        let (mut listing, mut cursor) = (Listing::default(), None);
        loop {
            let operation = Operation::ListTools { cursor };
            let request = self.requests.operation(
                connection.revision,
                &operation,
                &Continuation::default(),
                false,
                None,
            );
            let page = connection.link.exchange(&request, &attempt).await;
            cursor = page.ok().and_then(|page| listing.add(&page, &self.server).ok()?);
            if cursor.is_none() {
                break;
            }
        }
        let plans = listing.tools.into_iter().map(|tool| (tool.name, HeaderPlan::of(&tool.json)));
        plans.filter(|(_, plan)| !plan.as_ref().is_ok_and(HeaderPlan::is_empty)).collect()
    }
}
