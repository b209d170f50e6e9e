//! Remembers which of a connection's tools have `x-mcp-header` annotations.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;
use tokio::sync::Mutex;

use super::fault::{Fault, McpError};
use super::listing::Listing;
use super::param_headers::HeaderPlan;
use crate::json::Json;
use crate::time::Deadline;

/// How long a tool stays refused for its annotations before the server is asked again.
const INVALID_TOOL_MEMORY: Duration = Duration::from_secs(5);

/// Most servers give a `ttlMs` of 0, and a listing before every call would double its cost.
/// So the plans are kept until the server says, with -32020, that they are out of date.
#[derive(Default)]
pub(super) struct HeaderPlans(Mutex<Option<Known>>);

struct Known {
    since: Instant,
    /// `Err` says why the tool's annotations are invalid.
    by_tool: HashMap<String, Result<HeaderPlan, String>>,
}

impl Known {
    fn of(listing: Listing) -> Self {
        let plans = listing.tools.into_iter().map(|tool| (tool.name, HeaderPlan::of(&tool.json)));
        let by_tool =
            plans.filter(|(_, plan)| !plan.as_ref().is_ok_and(HeaderPlan::is_empty)).collect();
        Self { since: Instant::now(), by_tool }
    }
}

impl HeaderPlans {
    /// The headers of one call. `list` is called if the plans are not known.
    pub(super) async fn headers<F: Future<Output = Listing>>(
        &self,
        tool: &str,
        arguments: &Json,
        deadline: &Deadline,
        list: impl FnOnce() -> F,
    ) -> Result<HeaderMap, McpError> {
        let known = deadline.bound(self.0.lock()).await;
        let mut known = known.ok_or_else(Fault::timeout_before_sending)?;
        known.take_if(|known| {
            matches!(known.by_tool.get(tool), Some(Err(_)))
                && known.since.elapsed() > INVALID_TOOL_MEMORY
        });
        let known = match &mut *known {
            Some(known) => known,
            unknown => unknown.insert(Known::of(list().await)),
        };
        match known.by_tool.get(tool) {
            None => Ok(HeaderMap::new()),
            Some(Ok(plan)) => Ok(plan.headers(arguments)),
            Some(Err(why)) => {
                Err(McpError::InvalidTool(format!("the tool cannot be called: {why}")))
            }
        }
    }

    pub(super) async fn forget(&self) {
        self.0.lock().await.take();
    }
}
