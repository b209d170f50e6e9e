//! `ctx.mcp`: calls to MCP servers.

use std::collections::BTreeSet;

use crate::host::Host;
use crate::{CallError, Health, Resource, Tool, ToolCall, ToolPage, ToolResult};

/// Calls to the MCP servers that the operator configured.
pub struct Mcp(pub(crate) Host);

impl Mcp {
    /// Calls a tool. A result whose `isError` is true is still `Ok`.
    pub fn call_tool(&self, call: impl Into<ToolCall>) -> Result<ToolResult, CallError> {
        self.0.call_tool(&call.into().into_wit()?).map(ToolResult)
    }

    /// Like [`Mcp::call_tool`], but gives `None` if the call's key was used for a write that was
    /// answered, and that had other arguments or whose answer is gone. With the same arguments it
    /// gives the stored result. If the earlier write is unknown, is in flight or was never sent, it
    /// fails as `call_tool` does. A call with no key is refused.
    ///
    /// ```
    /// # use packhost_sdk::testing::{FakeHost, text};
    /// # use packhost_sdk::{ToolCall, json};
    /// # let ctx = FakeHost::new().on_tool("chat", "post", [text("sent")]).context();
    /// let welcome = |text| {
    ///     ToolCall::new("chat", "post").arguments(json!({ "text": text })).idempotency_key("ada")
    /// };
    /// assert!(ctx.mcp.call_tool_unless_used(welcome("Hello"))?.is_some());
    /// assert!(ctx.mcp.call_tool_unless_used(welcome("Good morning"))?.is_none());
    /// # Ok::<(), packhost_sdk::CallError>(())
    /// ```
    pub fn call_tool_unless_used(&self, call: ToolCall) -> Result<Option<ToolResult>, CallError> {
        if !call.has_key() {
            let message = "`call_tool_unless_used` needs a call with an `idempotency_key`";
            return Err(CallError::invalid(message, None));
        }
        match self.call_tool(call) {
            Err(error) if error.key_was_used() => Ok(None),
            answer => answer.map(Some),
        }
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
        let mut answers = self.0.call_tools(&sendable).into_iter();
        let mut next_answer = || answers.next().expect("the host answers every call of a batch");
        checked
            .into_iter()
            .map(|checked| checked.and_then(|()| next_answer().map(ToolResult)))
            .collect()
    }

    /// One page of a server's tools.
    pub fn list_tools(&self, server_id: &str, cursor: Option<&str>) -> Result<ToolPage, CallError> {
        self.0.list_tools(server_id, cursor).map(ToolPage)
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
        self.0.read_resource(server_id, uri).map(Resource)
    }

    /// Probes a server. Fails only with [`CallError::NotFound`].
    pub fn server_health(&self, server_id: &str) -> Result<Health, CallError> {
        self.0.server_health(server_id)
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
