//! `ctx.mcp`: calls to MCP servers.

use std::collections::BTreeSet;

use crate::bindings::packhost::pack::{batch, mcp as wit};
use crate::{CallError, Health, HealthState, Raw, Resource, Tool, ToolCall, ToolPage, ToolResult};

/// Calls to the MCP servers that the operator configured.
#[non_exhaustive]
pub struct Mcp;

impl Mcp {
    /// Calls a tool. A result whose `isError` is true is still `Ok`.
    pub fn call_tool(&self, call: impl Into<ToolCall>) -> Result<ToolResult, CallError> {
        Ok(ToolResult(Raw::from_host(wit::call_tool(&call.into().into_wit()?)?)))
    }

    /// Makes the calls concurrently, and answers in the order given.
    pub fn call_tools<C: Into<ToolCall>>(
        &self,
        calls: impl IntoIterator<Item = C>,
    ) -> Vec<Result<ToolResult, CallError>> {
        let mut sendable = Vec::new();
        let checked: Vec<Result<(), CallError>> = calls
            .into_iter()
            .map(|call| call.into().into_wit().map(|call| sendable.push(call)))
            .collect();
        let mut answers = batch::call_tools(&sendable).into_iter();
        let mut next_answer = || answers.next().expect("the host answers every call of a batch");
        checked
            .into_iter()
            .map(|checked| checked.and_then(|()| Ok(ToolResult(Raw::from_host(next_answer()?)))))
            .collect()
    }

    /// One page of a server's tools.
    pub fn list_tools(&self, server_id: &str, cursor: Option<&str>) -> Result<ToolPage, CallError> {
        Ok(ToolPage(Raw::from_host(wit::list_tools(server_id, cursor)?)))
    }

    /// All of a server's tools, fetching pages as needed. It ends after an error, and
    /// when the server repeats a cursor.
    pub fn tools<'a>(&'a self, server_id: &'a str) -> Tools<'a> {
        Tools {
            mcp: self,
            server_id,
            page: Vec::new().into_iter(),
            next: NextPage::First,
            seen_cursors: BTreeSet::new(),
        }
    }

    /// Reads a resource.
    pub fn read_resource(&self, server_id: &str, uri: &str) -> Result<Resource, CallError> {
        Ok(Resource(Raw::from_host(wit::read_resource(server_id, uri)?)))
    }

    /// Probes a server. Fails only with [`CallError::NotFound`].
    pub fn server_health(&self, server_id: &str) -> Result<Health, CallError> {
        let health = wit::server_health(server_id)?;
        let state = match health.state {
            wit::HealthState::Reachable => HealthState::Reachable,
            wit::HealthState::Unreachable => HealthState::Unreachable,
            wit::HealthState::Incompatible => HealthState::Incompatible,
        };
        Ok(Health { state, discover: health.discover.map(Raw::from_host) })
    }
}

/// The iterator of [`Mcp::tools`].
pub struct Tools<'a> {
    mcp: &'a Mcp,
    server_id: &'a str,
    page: std::vec::IntoIter<Tool>,
    next: NextPage,
    seen_cursors: BTreeSet<String>,
}

enum NextPage {
    First,
    At(String),
    None,
}

impl Iterator for Tools<'_> {
    type Item = Result<Tool, CallError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(tool) = self.page.next() {
                return Some(Ok(tool));
            }
            let cursor = match std::mem::replace(&mut self.next, NextPage::None) {
                NextPage::First => None,
                NextPage::At(cursor) => Some(cursor),
                NextPage::None => return None,
            };
            let page = match self.mcp.list_tools(self.server_id, cursor.as_deref()) {
                Ok(page) => page,
                Err(error) => return Some(Err(error)),
            };
            if let Some(cursor) = page.next_cursor()
                && self.seen_cursors.insert(cursor.clone())
            {
                self.next = NextPage::At(cursor);
            }
            self.page = page.tools().into_iter();
        }
    }
}
