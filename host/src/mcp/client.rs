//! One tenant's or user's client for one server: keeps a connection, and sends requests on it.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::HeaderMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::connection::Connection;
use super::context::CallContext;
use super::fault::{Fault, METHOD_NOT_FOUND, McpError};
use super::listing::Listing;
use super::login::{Account, ClientLogin, LoginSource};
use super::negotiate::Handshake;
use super::resources::ClientResources;
use super::symptom::Symptom;
use super::transport::Transport;
use super::wire::{Continuation, Operation, RequestWriter};
use crate::config::{Revision, Server};
use crate::json::Json;
use crate::share::Share;
use crate::sync::lock;

pub(crate) struct Client {
    pub server: Arc<Server>,
    /// Its tenant's.
    pub share: Arc<Share>,
    pub(super) requests: RequestWriter,
    transport: Transport,
    in_flight: Arc<Semaphore>,
    connection: Mutex<Option<Arc<Connection>>>,
    /// Held while negotiating, so that concurrent calls share one handshake.
    negotiating: tokio::sync::Mutex<()>,
    was_legacy: AtomicBool,
}

/// A result of one round.
pub(crate) enum RoundResult {
    Complete(Json),
    InputRequired(Json),
    /// The server goes on with the call in the background.
    Task(Json),
}

impl RoundResult {
    pub(super) fn into_result(self) -> Json {
        let (Self::Complete(result) | Self::InputRequired(result) | Self::Task(result)) = self;
        result
    }
}

impl Client {
    pub(crate) fn new(
        server: Arc<Server>,
        tenant: &str,
        login: Option<Arc<dyn LoginSource>>,
        resources: Arc<ClientResources>,
    ) -> Self {
        let login = login.map(|source| Arc::new(ClientLogin::new(source)));
        Self {
            share: resources.shares.of(tenant),
            requests: RequestWriter::new(&server),
            transport: Transport::new(server.clone(), tenant, resources, login),
            in_flight: Arc::new(Semaphore::new(server.max_in_flight)),
            connection: Mutex::default(),
            negotiating: tokio::sync::Mutex::default(),
            was_legacy: AtomicBool::new(false),
            server,
        }
    }

    /// Makes its calls count towards the `max_in_flight` of another client of its tenant.
    pub(crate) fn sharing_room_with(self, other: &Self) -> Self {
        Self { in_flight: other.in_flight.clone(), ..self }
    }

    /// Fails unless its login, if it has one, is good for a request. A connection that was made
    /// for another account is dropped.
    pub(crate) async fn check_login(&self) -> Result<Account, Fault> {
        let Some(login) = &self.transport.login else { return Ok(Account::Same) };
        let slow = |_| Fault::not_sent("timeout", "its login was not ready within its `timeout`");
        let account =
            tokio::time::timeout(self.server.timeout, login.check()).await.map_err(slow)??;
        if account == Account::Changed {
            lock(&self.connection).take();
        }
        Ok(account)
    }

    /// Whether its server was last seen to want a login.
    pub(crate) fn wants_login(&self) -> bool {
        self.transport.login.as_ref().is_some_and(|login| login.is_wanted())
    }

    /// Waits for room among the calls in flight.
    pub(crate) async fn room_for_call(&self) -> Result<OwnedSemaphorePermit, Fault> {
        if let Ok(permit) = self.in_flight.clone().try_acquire_owned() {
            return Ok(permit);
        }
        let permit =
            tokio::time::timeout(self.server.timeout, self.in_flight.clone().acquire_owned()).await;
        let busy = || {
            Fault::not_sent(
                "too-many-in-flight",
                "it has had `max_in_flight` calls for all of its `timeout`",
            )
        };
        permit.ok().and_then(Result::ok).ok_or_else(busy)
    }

    /// Does whatever must precede a tool's first call, so that a write's own time is not spent on it.
    pub(crate) async fn warm_up(&self, tool: &str) -> Result<(), McpError> {
        let context = CallContext::within(self.server.timeout);
        let connection = self.connect(&context).await?;
        self.param_headers(&connection, tool, &Json::empty_object(), &context).await.map(drop)
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.connection().is_some_and(|connection| !connection.link.is_closed())
    }

    /// One round of an operation. `repeatable` says that executing it twice would do no harm.
    pub(crate) async fn send(
        &self,
        operation: &Operation,
        round: &Continuation,
        repeatable: bool,
        context: &CallContext,
    ) -> Result<RoundResult, McpError> {
        // One more try for each kind of refusal that can be put right.
        let mut tried = Vec::new();
        loop {
            let connection = self.connect(context).await?;
            let error = match self.send_on(&connection, operation, round, context).await {
                Ok(result) => {
                    match Symptom::of_result(&connection, operation, &result) {
                        Symptom::Suspect => self.forget(&connection),
                        Symptom::Doubtful => connection.is_in_doubt.store(true, Ordering::Relaxed),
                        _ => {}
                    }
                    return self.classify(operation, result);
                }
                Err(error) if !self.server.profile.trusts_refusals => return Err(error),
                Err(error) => error,
            };
            let symptom = Symptom::of_error(&connection, operation, &error);
            match symptom {
                Symptom::None => return Err(error),
                Symptom::Doubtful => {
                    connection.is_in_doubt.store(true, Ordering::Relaxed);
                    return Err(error);
                }
                Symptom::Expired | Symptom::Suspect => self.forget(&connection),
                Symptom::StaleHeaders => connection.header_plans.forget().await,
            }
            if tried.contains(&symptom) || symptom == Symptom::Suspect && !repeatable {
                return Err(error);
            }
            tried.push(symptom);
        }
    }

    async fn send_on(
        &self,
        connection: &Connection,
        operation: &Operation,
        round: &Continuation,
        context: &CallContext,
    ) -> Result<Json, McpError> {
        let wants_progress = self.server.profile.asks_for_progress
            && context.listener.as_ref().is_some_and(|listener| listener.wants_progress());
        let mut request = self.requests.operation(
            connection.revision,
            operation,
            round,
            wants_progress,
            context.listener.as_ref().and_then(|listener| listener.trace()),
        );
        if let Operation::CallTool { name, arguments } = operation {
            request.param_headers =
                self.param_headers(connection, name, arguments, context).await?;
        }
        connection.link.exchange(&request, context).await
    }

    fn classify(&self, operation: &Operation, result: Json) -> Result<RoundResult, McpError> {
        let kind = result.member("resultType").filter(|kind| kind.as_str() != "null");
        let fault = match kind.map(|kind| kind.parse::<String>().unwrap_or_default()).as_deref() {
            None | Some("complete") => return Ok(RoundResult::Complete(result)),
            // The pin's own check rejects it, and keeps it as evidence.
            Some(_) if self.server.profile.requires_pin => {
                return Ok(RoundResult::Complete(result));
            }
            Some("input_required") if !operation.is_listing() => {
                return Ok(RoundResult::InputRequired(result));
            }
            Some("task")
                if matches!(operation, Operation::CallTool { .. } | Operation::Task { .. }) =>
            {
                return Ok(RoundResult::Task(result));
            }
            Some(_) => Fault::malformed("has a `resultType` that the host did not offer to take"),
        };
        Err(fault.into())
    }

    /// The connection, negotiated first if there is none.
    pub(crate) async fn connect(&self, context: &CallContext) -> Result<Arc<Connection>, McpError> {
        let connect = async {
            if let Some(connection) = self.current().await?
                && !connection.is_in_doubt.load(Ordering::Relaxed)
            {
                return Ok(connection);
            }
            let _turn = self.negotiating.lock().await;
            if let Some(connection) = self.connection() {
                if Box::pin(self.still_works(&connection, context)).await {
                    return Ok(connection);
                }
                self.forget(&connection);
            }
            let handshake = Handshake {
                server: &self.server,
                transport: &self.transport,
                requests: &self.requests,
                context,
            };
            let was_legacy = self.was_legacy.swap(false, Ordering::Relaxed);
            let connection = Arc::new(Box::pin(handshake.run(was_legacy)).await?);
            self.was_legacy.store(connection.revision < Revision::MODERN, Ordering::Relaxed);
            // A gateway may have refused only the probe.
            if let Some(login) = &self.transport.login {
                login.set_wanted(false);
            }
            *lock(&self.connection) = Some(connection.clone());
            Ok(connection)
        };
        context.deadline.bound(pin!(connect)).await.ok_or_else(Fault::timeout_before_sending)?
    }

    /// Settles a doubt about a session with a request that changes nothing. A listing is the
    /// better test, since many servers answer a `ping` from anyone.
    async fn still_works(&self, connection: &Connection, context: &CallContext) -> bool {
        if !connection.is_in_doubt.load(Ordering::Relaxed) {
            return true;
        }
        let request = if connection.offers_tools {
            self.requests.list_tools(connection.revision, None)
        } else {
            self.requests.probe(connection.revision)
        };
        let context = CallContext::within(context.deadline.left() / 2);
        let works = match connection.link.exchange(&request, &context).await {
            Ok(_) => true,
            Err(McpError::Rpc(error)) if error.code == Some(METHOD_NOT_FOUND) => true,
            Err(error) => error.is_unrelated_to_session(),
        };
        connection.is_in_doubt.store(!works, Ordering::Relaxed);
        works
    }

    /// Negotiates afresh, so that what the connection says of the server is true now.
    pub(crate) async fn reconnect(
        &self,
        context: &CallContext,
    ) -> Result<Arc<Connection>, McpError> {
        lock(&self.connection).take();
        self.connect(context).await
    }

    /// Whether calls carry `Mcp-Param-*` headers, as far as is known.
    pub(crate) fn mirrors_arguments(&self) -> bool {
        self.connection().is_some_and(|connection| connection.mirrors_arguments())
    }

    pub(crate) fn connection(&self) -> Option<Arc<Connection>> {
        lock(&self.connection).clone()
    }

    async fn current(&self) -> Result<Option<Arc<Connection>>, Fault> {
        let Some(connection) = self.connection() else { return Ok(None) };
        if self.transport.is_current(&connection.link).await? {
            return Ok(Some(connection));
        }
        self.forget(&connection);
        Ok(None)
    }

    /// New calls will negotiate again. Those in flight finish on the old connection.
    pub(super) fn forget(&self, connection: &Arc<Connection>) {
        lock(&self.connection).take_if(|current| Arc::ptr_eq(current, connection));
    }

    /// Follows every page, within the server's limits.
    pub(crate) async fn list_all(&self, context: &CallContext) -> Result<Listing, McpError> {
        let mut listing = Listing::default();
        let mut cursor = None;
        loop {
            let operation = Operation::ListTools { cursor };
            let page = self.send(&operation, &Continuation::default(), true, context).await;
            cursor = listing.add(page.map(RoundResult::into_result), &self.server)?;
            if cursor.is_none() {
                return Ok(listing);
            }
        }
    }

    /// Like [`Client::list_all`], but a server that offers no tools may refuse to list them.
    pub(crate) async fn list_offered(
        &self,
        connection: &Connection,
        context: &CallContext,
    ) -> Result<Listing, McpError> {
        match self.list_all(context).await {
            Err(McpError::Rpc(_)) if !connection.offers_tools => Ok(Listing::default()),
            listed => listed,
        }
    }

    /// The `Mcp-Param-*` headers of a call.
    async fn param_headers(
        &self,
        connection: &Connection,
        tool: &str,
        arguments: &Json,
        context: &CallContext,
    ) -> Result<HeaderMap, McpError> {
        if !self.server.profile.mirrors_arguments || !connection.mirrors_arguments() {
            return Ok(HeaderMap::new());
        }
        let list = || Box::pin(self.list_what_it_can(connection, context.deadline.left() / 2));
        connection.header_plans.headers(tool, arguments, &context.deadline, list).await
    }

    /// A server that cannot list its tools is still called, so this never fails.
    async fn list_what_it_can(&self, connection: &Connection, time: Duration) -> Listing {
        let context = CallContext::within(time);
        let mut listing = Listing::default();
        let mut cursor = None;
        loop {
            let request = self.requests.list_tools(connection.revision, cursor.as_deref());
            let page = connection.link.exchange(&request, &context).await;
            cursor = listing.add(page, &self.server).ok().flatten();
            if cursor.is_none() {
                return listing;
            }
        }
    }
}
