//! Every route, once: the router, the access checks and the OpenAPI document all come from this table.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::call::Call;
use super::guard::{Access, PROTOCOL_VERSION};
use super::reply::{Refusal, Reply};
use super::state::Api;
use super::{
    console, discovery, effects, events, health, interrupts, mcp, metrics, openapi, overview,
    packs, runs, tools,
};
use crate::config::Scope;
use crate::effects::EffectRecord;
use crate::json::Json;
use crate::runs::{Interrupt, Run, RunDetails};
use crate::store::{AuditEvent, StoredPack};

/// A media type, and the schema of what has it.
pub(super) type Content = (&'static str, fn(&mut SchemaGenerator) -> Schema);

pub(super) struct Route {
    pub method: Method,
    pub path: &'static str,
    pub access: Access,
    pub summary: &'static str,
    pub query: &'static [&'static str],
    pub takes: Option<Content>,
    pub status: StatusCode,
    pub gives: Option<Content>,
    handler: Box<dyn Fn(Call) -> BoxFuture<'static, Reply> + Send + Sync>,
}

fn route<F>(
    method: Method,
    path: &'static str,
    access: Access,
    summary: &'static str,
    handler: fn(Call) -> F,
) -> Route
where
    F: Future<Output = Reply> + Send + 'static,
{
    let handler = Box::new(move |call| handler(call).boxed());
    Route {
        method,
        path,
        access,
        summary,
        query: &[],
        takes: None,
        status: StatusCode::OK,
        gives: None,
        handler,
    }
}

const JSON: &str = "application/json";

impl Route {
    fn query(self, query: &'static [&'static str]) -> Self {
        Self { query, ..self }
    }

    fn takes<T: JsonSchema>(self, media_type: &'static str) -> Self {
        Self { takes: Some((media_type, SchemaGenerator::subschema_for::<T>)), ..self }
    }

    fn gives<T: JsonSchema>(self, media_type: &'static str) -> Self {
        Self { gives: Some((media_type, SchemaGenerator::subschema_for::<T>)), ..self }
    }

    fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

pub(super) fn table() -> Vec<Route> {
    const RUNS: Access = Access::AnyOf(&[Scope::Runs]);
    const TOOLS: Access = Access::AnyOf(&[Scope::Tools]);
    const PACKS: Access = Access::AnyOf(&[Scope::Packs]);
    const LEDGER: Access =
        Access::AnyOf(&[Scope::Runs, Scope::ReconcileResult, Scope::ReconcileError]);
    const RESULT: Access = Access::AnyOf(&[Scope::ReconcileResult]);
    const ERROR: Access = Access::AnyOf(&[Scope::ReconcileError]);
    const APPROVE: Access = Access::AnyOf(&[Scope::Approve]);
    const WAITS: Access = Access::AnyOf(&[Scope::Runs, Scope::Approve]);
    use Method as M;
    vec![
        route(M::GET, "/healthz", Access::Probe, "Whether the process is alive", health::alive)
            .gives::<Json>(JSON),
        route(M::GET, "/readyz", Access::Probe, "Whether the store takes a commit", health::ready)
            .gives::<Json>(JSON),
        route(M::GET, "/.well-known/openwop", Access::Public, "OpenWOP discovery", discovery::show)
            .gives::<Json>(JSON),
        route(M::GET, "/openapi.json", Access::Public, "This document", openapi::show)
            .gives::<Json>(JSON),
        route(M::GET, "/console", Access::Public, "The operator's page", console::show)
            .gives::<String>("text/html"),
        route(M::GET, "/console/{file}", Access::Public, "A part of that page", console::show)
            .gives::<String>("*/*"),
        route(M::GET, "/me", Access::Key, "Whose the key is", overview::me)
            .gives::<overview::Me>(JSON),
        route(M::GET, "/metrics", Access::Operator, "Prometheus metrics", metrics::show)
            .gives::<String>(metrics::MEDIA_TYPE),
        route(
            M::POST,
            "/runs",
            RUNS,
            "Starts a run, which is durable once this answers",
            runs::create,
        )
        .takes::<runs::NewRun>(JSON)
        .status(StatusCode::CREATED)
        .gives::<runs::Created>(JSON),
        route(M::GET, "/runs", RUNS, "Lists runs, newest first", runs::list)
            .query(&["status", "limit", "cursor", "view"])
            .gives::<runs::Page>(JSON),
        route(M::GET, "/runs/{runId}", RUNS, "A run's snapshot", runs::show)
            .gives::<runs::Snapshot>(JSON),
        route(M::GET, "/runs/{runId}/events", RUNS, "Streams a run's events", events::stream)
            .query(&["streamMode"])
            .gives::<String>("text/event-stream"),
        route(
            M::GET,
            "/runs/{runId}/events/poll",
            RUNS,
            "Waits for a run's next events",
            events::poll,
        )
        .query(&["afterSequence", "timeout"])
        .gives::<events::Polled>(JSON),
        route(
            M::GET,
            "/runs/{runId}/effects",
            RUNS,
            "A run's writes, without payloads",
            effects::of_run,
        )
        .gives::<effects::OfRun>(JSON),
        route(M::POST, "/runs/{runId}/cancel", RUNS, "Ends a run", runs::cancel)
            .takes::<runs::Cancel>(JSON)
            .gives::<Run>(JSON),
        route(
            M::GET,
            "/runs/{runId}/details",
            RUNS,
            "A run's input, calls, decisions and log",
            runs::details,
        )
        .gives::<RunDetails>(JSON),
        route(M::GET, "/interrupts", WAITS, "What runs wait for, oldest first", interrupts::list)
            .query(&["limit"])
            .gives::<interrupts::List>(JSON),
        route(
            M::POST,
            "/runs/{runId}/interrupts/{nodeId}",
            APPROVE,
            "Decides what a run waits for",
            interrupts::decide,
        )
        .takes::<interrupts::Resume>(JSON)
        .gives::<Interrupt>(JSON),
        route(M::GET, "/stats", RUNS, "The last hour's runs, by minute", overview::stats)
            .gives::<overview::Stats>(JSON),
        route(M::GET, "/servers", TOOLS, "Probes the tenant's servers", overview::servers)
            .gives::<overview::Servers>(JSON),
        route(
            M::POST,
            "/invoke/{typeId}",
            RUNS,
            "Runs a node until it ends or waits",
            runs::invoke,
        )
        .takes::<Json>(JSON)
        .gives::<Run>(JSON),
        route(M::GET, "/tools", TOOLS, "The catalog", tools::list)
            .query(&["view", "source"])
            .gives::<tools::Catalog>(JSON),
        route(M::GET, "/tools/{toolId}", TOOLS, "One tool", tools::show)
            .query(&["view"])
            .gives::<tools::Entry>(JSON),
        route(M::PUT, "/packs", PACKS, "Uploads a component", packs::put)
            .takes::<packs::Component>("application/octet-stream")
            .gives::<StoredPack>(JSON),
        route(M::GET, "/packs", PACKS, "Lists the tenant's own packs", packs::list)
            .gives::<packs::List>(JSON),
        route(
            M::DELETE,
            "/packs/{name}",
            PACKS,
            "Deletes one of the tenant's packs",
            packs::delete,
        )
        .status(StatusCode::NO_CONTENT),
        route(M::GET, "/effects", LEDGER, "Lists writes, newest first", effects::list)
            .query(&["state", "limit"])
            .gives::<effects::List>(JSON),
        route(
            M::GET,
            "/effects/{effectId}",
            LEDGER,
            "One write, with its result and audit events",
            effects::show,
        )
        .gives::<EffectRecord>(JSON),
        route(
            M::POST,
            "/effects/{effectId}/reconcile-result",
            RESULT,
            "Settles an unknown write with its result",
            effects::reconcile_result,
        )
        .takes::<effects::WithResult>(JSON)
        .gives::<AuditEvent>(JSON),
        route(
            M::POST,
            "/effects/{effectId}/reconcile-error",
            ERROR,
            "Settles an unknown write as failed",
            effects::reconcile_error,
        )
        .takes::<effects::WithError>(JSON)
        .gives::<AuditEvent>(JSON),
        route(M::POST, "/mcp", RUNS, "The tenant's nodes as MCP tools", mcp::handle)
            .takes::<Json>(JSON)
            .gives::<Json>(JSON),
    ]
}

pub(super) fn router(api: &Arc<Api>) -> Router {
    let add = |router: Router, route: Route| {
        let filter = MethodFilter::try_from(route.method.clone())
            .expect("the table has only common methods");
        let (path, route, api) = (route.path, Arc::new(route), api.clone());
        router.route(path, on(filter, move |request: Request| serve(api, route, request)))
    };
    let wrong_method = || async {
        Refusal::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "validation_error",
            "this path takes another method",
        )
    };
    let router = table().into_iter().fold(Router::new(), add);
    router
        .method_not_allowed_fallback(wrong_method)
        .fallback(|| async {
            Refusal::not_found(
                "there is no such route; see /openapi.json, and write the slash in an id as %2F",
            )
        })
        .layer(axum::middleware::map_response(stamp))
}

async fn stamp(mut response: Response) -> Response {
    response.headers_mut().insert("openwop-version", HeaderValue::from_static(PROTOCOL_VERSION));
    response.headers_mut().insert("x-content-type-options", HeaderValue::from_static("nosniff"));
    response
}

async fn serve(api: Arc<Api>, route: Arc<Route>, request: Request) -> Response {
    let (start, (parts, body)) = (Instant::now(), request.into_parts());
    let handle = async {
        let identity = api.admit(route.access, &parts.headers).await?;
        let mut segments = route.path.split('/').zip(parts.uri.path().split('/'));
        let parameter =
            segments.find(|(pattern, _)| pattern.starts_with('{')).unwrap_or_default().1.to_owned();
        let call = Call { api: api.clone(), identity, parts, parameter, body: Some(body) };
        if route.method != Method::GET {
            call.idempotency_key()?;
        }
        (route.handler)(call).await
    };
    let response = handle.await.into_response();
    api.metrics.count_request(&route, response.status(), start.elapsed());
    response
}
