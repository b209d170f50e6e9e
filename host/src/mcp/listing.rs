//! All of a server's tools, for the host's own use. A pack's `list-tools` never comes here.

use std::collections::HashSet;
use std::time::Duration;

use super::fault::{Fault, McpError};
use super::message::Outcome;
use crate::config::Server;
use crate::json::Json;
use crate::text::shorten;

/// All the pages together may be this many times `max_reply_size`.
pub(super) const MAX_SIZE_FACTOR: usize = 4;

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
    /// Adds a page, and returns the cursor of the next. One odd tool does not hide the others.
    pub(super) fn add(
        &mut self,
        page: Outcome,
        server: &Server,
    ) -> Result<Option<String>, McpError> {
        let page = match page {
            Err(McpError::Fault(Fault { salvage: Some(page), message, .. })) => {
                self.note(format!("had to be mended, since {message}"));
                page
            }
            page => page?,
        };
        Ok(self.add_page(&page, server)?)
    }

    fn add_page(&mut self, page: &Json, server: &Server) -> Result<Option<String>, Fault> {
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
            Some(name) if json.is_deeper_than(server.max_json_depth) => {
                let name = shorten(&name, 100);
                self.irregularity = Some(format!(
                    "has the tool `{name}`, which nests deeper than `max_json_depth`"
                ));
            }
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
        let Some(cursor) = cursor.and_then(|cursor| cursor.parse_lossy::<String>()) else {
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

/// How long a result may be kept: its `ttlMs`, but at most a day.
pub(super) fn ttl_of(result: &Json) -> Duration {
    const LONGEST_MS: f64 = 86_400_000.0;
    Duration::from_millis(result.field::<f64>("ttlMs").unwrap_or(0.0).min(LONGEST_MS) as u64)
}
