//! Every route, once: the router, the access checks and the OpenAPI document all come from this table.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};

use super::guard::{Access, Guard, PROTOCOL_VERSION, guard};
use super::reply::{Refusal, Reply, ok};
use super::resume_value::Resume;
use super::route::Route;
use super::state::Api;
use super::{
    agent, attention, console, discovery, effects, events, health, history, interrupts,
    login_pages, logins, mcp, metrics, openapi, overview, pack_state, packs, run_control, runs,
    schedules, scripts, tenants, tools,
};
use crate::config::Scope;
use crate::host::{Attention, IssuedKey, NewKey, Schedule, TenantRecord};
use crate::json::Json;
use crate::ledger::{AuditEvent, EffectRecord};
use crate::logins::{Login, LoginLink};
use crate::runs::{Interrupt, Polled, RetryPlan, Run, RunDetails};
use crate::schedules::ScheduleDefinition;
use crate::store::{StoredPack, Usage};

type Handlers = MethodRouter<Arc<Api>>;

const RUN_PATH: &str = "/runs/{runId}";

fn table() -> Vec<Route> {
    const RUNS: Access = Access::AnyOf(&[Scope::Runs]);
    const SCRIPTS: Access = Access::AnyOf(&[Scope::Scripts]);
    // With `scripts` alone, a key sees only the runs of submitted scripts.
    const ANY_RUNS: Access = Access::AnyOf(&[Scope::Runs, Scope::Scripts]);
    const TOOLS: Access = Access::AnyOf(&[Scope::Tools]);
    const PACKS: Access = Access::AnyOf(&[Scope::Packs]);
    const LEDGER: Access =
        Access::AnyOf(&[Scope::Runs, Scope::ReconcileResult, Scope::ReconcileError]);
    const RESULT: Access = Access::AnyOf(&[Scope::ReconcileResult]);
    const ERROR: Access = Access::AnyOf(&[Scope::ReconcileError]);
    const APPROVE: Access = Access::AnyOf(&[Scope::Approve]);
    const WAITS: Access = Access::AnyOf(&[Scope::Runs, Scope::Approve]);
    const ATTENTION: Access = Access::HostWide(&[
        Scope::Runs,
        Scope::Approve,
        Scope::ReconcileResult,
        Scope::ReconcileError,
    ]);
    const SIGNALS: Access = Access::AnyOf(&[Scope::Signals]);
    const STATE: Access = Access::AnyOf(&[Scope::State]);
    const SCHEDULES: Access = Access::AnyOf(&[Scope::Schedules]);
    const LOGINS: Access = Access::AnyOf(&[Scope::Logins]);
    vec![
        Route::get("/healthz", Access::Probe, health::alive)
            .summary("Whether the process is alive")
            .gives::<Json>(),
        Route::get("/readyz", Access::Probe, health::ready)
            .summary("Whether the store takes a commit")
            .gives::<Json>(),
        Route::get("/.well-known/openwop", Access::Public, discovery::show)
            .summary("OpenWOP discovery")
            .gives::<Json>()
            .or_no_body(StatusCode::NOT_MODIFIED, "It still matches `If-None-Match`"),
        Route::get("/openapi.json", Access::Public, show_openapi)
            .summary("This document")
            .gives::<Json>(),
        Route::get("/console", Access::Public, console::index)
            .alias("/console/")
            .summary("The operator's page")
            .gives_as::<String>("text/html"),
        Route::get("/console/{file}", Access::Public, console::show)
            .summary("A part of that page")
            .gives_as::<String>("*/*"),
        Route::get("/me", Access::Key, overview::me)
            .summary("Whose the key is")
            .gives::<overview::Me>(),
        Route::get("/metrics", Access::Operator, health::show_metrics)
            .summary("Prometheus metrics")
            .gives_as::<String>(metrics::MEDIA_TYPE),
        Route::get("/tenants", Access::Operator, tenants::list)
            .summary("Lists the config's tenants, and then the store's")
            .query(&["limit", "cursor"])
            .gives::<tenants::List>(),
        Route::put("/tenants/{name}", Access::Operator, tenants::put)
            .summary("Makes a stored tenant, or replaces its table")
            .takes::<Json>()
            .gives::<TenantRecord>(),
        Route::get("/tenants/{name}", Access::Operator, tenants::show)
            .summary("One tenant, without its secrets")
            .gives::<TenantRecord>(),
        Route::delete("/tenants/{name}", Access::Operator, tenants::delete)
            .summary("Disables a stored tenant on every host, and erases all that it stored")
            .query(&["force"])
            .status(StatusCode::NO_CONTENT),
        Route::get("/tenants/{name}/audit", Access::Operator, tenants::audit)
            .summary("Who changed a stored tenant and its keys, newest first")
            .query(&["limit", "cursor"])
            .gives::<tenants::Audit>(),
        Route::post("/tenants/{name}/keys", Access::Operator, tenants::issue_key)
            .summary("Makes an API key, and gives it this once")
            .takes::<NewKey>()
            .status(StatusCode::CREATED)
            .gives::<IssuedKey>(),
        Route::delete("/tenants/{name}/keys/{keyName}", Access::Operator, tenants::revoke_key)
            .summary("Revokes a key, and ends its open streams")
            .status(StatusCode::NO_CONTENT),
        Route::post("/runs", RUNS, runs::create)
            .summary("Starts a run, which is durable once this answers")
            .takes::<runs::NewRun>()
            .status(StatusCode::CREATED)
            .gives::<runs::Created>(),
        Route::get("/runs", ANY_RUNS, runs::list)
            .summary("Lists and searches runs, newest first")
            .query(&[
                "id", "node", "status", "asleep", "tag", "user", "since", "until", "limit",
                "cursor", "view",
            ])
            .gives::<runs::Page>(),
        Route::get("/runs/{runId}", ANY_RUNS, runs::show)
            .summary("A run's snapshot")
            .gives::<runs::Snapshot>(),
        Route::get("/runs/{runId}/events", ANY_RUNS, events::stream)
            .summary("Streams a run's events")
            .query(&["streamMode", "bufferMs"])
            .gives_as::<String>("text/event-stream"),
        Route::get("/runs/{runId}/events/poll", ANY_RUNS, events::poll)
            .summary("Waits for a run's next events")
            .query(&["afterSequence", "timeout"])
            .gives::<Polled>(),
        Route::get("/runs/{runId}/effects", ANY_RUNS, effects::of_run)
            .summary("A run's writes, without payloads")
            .gives::<effects::OfRun>(),
        Route::post("/runs/{runId}/cancel", ANY_RUNS, run_control::cancel)
            .summary("Ends a run")
            .takes::<run_control::WithReason>()
            .gives::<Run>(),
        Route::post("/runs:bulk-cancel", ANY_RUNS, run_control::bulk_cancel)
            .summary("Ends up to 100 runs")
            .takes::<run_control::BulkCancel>()
            .gives::<run_control::BulkResults>(),
        Route::post("/runs/{runId}:pause", ANY_RUNS, run_control::pause)
            .summary("Pauses a run")
            .takes::<run_control::PauseRequest>()
            .status(StatusCode::ACCEPTED)
            .gives::<run_control::Paused>(),
        Route::post("/runs/{runId}:resume", ANY_RUNS, run_control::resume)
            .summary("Ends a run's pause")
            .takes::<run_control::WithReason>()
            .status(StatusCode::ACCEPTED)
            .gives::<run_control::Resumed>(),
        Route::post("/runs/{runId}/retry", ANY_RUNS, scripts::retry)
            .summary("Continues a failed or cancelled run in a new one, without writing twice")
            .takes::<scripts::Retry>()
            .gives::<Run>()
            .also_gives(StatusCode::ACCEPTED, "The run waits"),
        Route::get("/runs/{runId}/retry", ANY_RUNS, scripts::retry_plan)
            .summary("What a retry would reuse")
            .gives::<RetryPlan>(),
        Route::get("/runs/{runId}/details", ANY_RUNS, runs::details)
            .summary("A run's input, calls, decisions and log")
            .gives::<RunDetails>(),
        Route::get("/attention", ATTENTION, attention::show)
            .summary("What runs wait for and the unknown writes, for an operator in every tenant")
            .query(&["limit", "interruptsCursor", "effectsCursor"])
            .gives::<Attention>(),
        Route::get("/decisions", WAITS, history::decisions)
            .summary("The interrupts that have ended, latest first")
            .query(&["limit", "cursor"])
            .gives::<history::Decisions>(),
        Route::get("/settlements", LEDGER, history::settlements)
            .summary("Who settled which unknown write, latest first")
            .query(&["limit", "cursor"])
            .gives::<history::Settlements>(),
        Route::get("/interrupts", WAITS, interrupts::list)
            .summary("What runs wait for, oldest first")
            .query(&["limit", "cursor"])
            .gives::<interrupts::List>(),
        Route::post("/runs/{runId}/interrupts/{nodeId}", APPROVE, interrupts::decide)
            .summary("Decides what a run waits for")
            .takes::<Resume>()
            .gives::<Interrupt>(),
        Route::post("/runs/{runId}/signals/{name}", SIGNALS, interrupts::signal)
            .summary("Gives a run an event from outside, which is kept until the run waits for it")
            .takes::<Json>()
            .gives::<interrupts::Signalled>(),
        Route::get("/state", STATE, pack_state::packs)
            .summary("Lists the packs that keep something")
            .query(&["limit", "cursor"])
            .gives::<pack_state::Packs>(),
        Route::get("/state/{name}", STATE, pack_state::entries)
            .summary("Lists a pack's keys and their values")
            .query(&["limit", "cursor"])
            .gives::<pack_state::Entries>(),
        Route::delete("/state/{name}", STATE, pack_state::clear)
            .summary("Deletes one of a pack's keys, or all of them")
            .query(&["key"])
            .gives::<pack_state::Cleared>(),
        Route::get("/schedules", SCHEDULES, schedules::list)
            .summary("Lists schedules, with their next and latest firings")
            .query(&["limit", "cursor"])
            .gives::<schedules::List>(),
        Route::put("/schedules/{name}", SCHEDULES, schedules::put)
            .summary("Makes or replaces a schedule")
            .takes::<ScheduleDefinition>()
            .gives::<Schedule>(),
        Route::get("/schedules/{name}", SCHEDULES, schedules::show)
            .summary("One schedule")
            .gives::<Schedule>(),
        Route::delete("/schedules/{name}", SCHEDULES, schedules::delete)
            .summary("Deletes a schedule")
            .status(StatusCode::NO_CONTENT),
        Route::get("/stats", RUNS, overview::stats)
            .summary("The last hour's runs, by minute")
            .gives::<overview::Stats>(),
        Route::get("/usage", RUNS, overview::usage)
            .summary("The tenant's runs, calls, CPU time and stored bytes, by day")
            .gives::<Usage>(),
        Route::get("/servers", TOOLS, overview::servers)
            .summary("Probes the tenant's servers")
            .gives::<overview::Servers>(),
        Route::post("/invoke/{typeId}", RUNS, runs::invoke)
            .summary("Runs a node until it ends or waits")
            .takes::<Json>()
            .gives::<Run>()
            .also_gives(StatusCode::ACCEPTED, "The run waits"),
        Route::post("/scripts", SCRIPTS, scripts::submit)
            .summary("Runs JavaScript or TypeScript until it ends or waits")
            .takes::<scripts::NewScript>()
            .gives::<Run>()
            .also_gives(StatusCode::ACCEPTED, "The run waits"),
        Route::get("/tools", TOOLS, tools::list)
            .summary("The catalog")
            .query(&["view", "source"])
            .gives::<tools::Catalog>(),
        Route::get("/tools/{toolId}", TOOLS, tools::show)
            .summary("One tool")
            .query(&["view"])
            .gives::<tools::Entry>(),
        Route::put("/packs", PACKS, packs::put)
            .summary("Uploads a component or a script")
            .query(&["name"])
            .takes_as::<packs::Component>("application/octet-stream")
            .gives::<StoredPack>(),
        Route::get("/packs", PACKS, packs::list)
            .summary("Lists the tenant's own packs")
            .gives::<packs::List>(),
        Route::delete("/packs/{name}", PACKS, packs::delete)
            .summary("Deletes one of the tenant's packs")
            .status(StatusCode::NO_CONTENT),
        Route::get("/effects", LEDGER, effects::list)
            .summary("Lists writes, newest first")
            .query(&["state", "limit", "cursor"])
            .gives::<effects::List>(),
        Route::get("/effects/{effectId}", LEDGER, effects::show)
            .summary("One write, with its result and audit events")
            .gives::<EffectRecord>(),
        Route::post("/effects/{effectId}/reconcile-result", RESULT, effects::reconcile_result)
            .summary("Settles an unknown write with its result")
            .takes::<effects::WithResult>()
            .gives::<AuditEvent>(),
        Route::post("/effects/{effectId}/reconcile-error", ERROR, effects::reconcile_error)
            .summary("Settles an unknown write as failed")
            .takes::<effects::WithError>()
            .gives::<AuditEvent>(),
        Route::post("/logins", LOGINS, logins::begin)
            .summary("Begins a login to a server, and gives the link for a browser")
            .takes::<logins::NewLogin>()
            .gives::<LoginLink>(),
        Route::post("/logins/confirm", LOGINS, logins::confirm)
            .summary("Makes a login usable, for the tenant and user who began it")
            .takes::<logins::Confirmation>()
            .gives::<Login>(),
        Route::get("/logins", LOGINS, logins::list)
            .summary("Lists logins, newest first, without their tokens")
            .query(&["limit", "cursor"])
            .gives::<logins::List>(),
        Route::delete("/logins/{serverId}", LOGINS, logins::delete)
            .summary("Forgets a login, and has it revoked")
            .query(&["force"])
            .status(StatusCode::NO_CONTENT),
        Route::get("/logins/{serverId}/callback", Access::Public, login_pages::callback)
            .summary("Where an authorization server sends the browser back to")
            .query(&["state", "code", "iss", "error"])
            .gives_as::<String>("text/html")
            .also_gives(StatusCode::BAD_REQUEST, "The login did not succeed")
            .or_no_body(StatusCode::SEE_OTHER, "On to the login's `returnUrl`"),
        Route::get("/logins/{serverId}/client.json", Access::Public, login_pages::document)
            .summary("The host's client ID metadata document")
            .gives::<Json>(),
        Route::post("/mcp", RUNS, mcp::handle)
            .alias("/mcp/")
            .summary("The tenant's nodes as MCP tools")
            .takes::<Json>()
            .gives::<Json>()
            .also_gives(StatusCode::BAD_REQUEST, "A JSON-RPC error, or a refusal")
            .or_no_body(StatusCode::ACCEPTED, "A notification was taken"),
        Route::post("/mcp/agent", ANY_RUNS, agent::handle)
            .alias("/mcp/agent/")
            .summary("Code mode for agents: search, describe, execute and get_run, as MCP tools")
            .takes::<Json>()
            .gives::<Json>()
            .also_gives(StatusCode::BAD_REQUEST, "A JSON-RPC error, or a refusal")
            .or_no_body(StatusCode::ACCEPTED, "A notification was taken"),
    ]
}

async fn show_openapi() -> Reply {
    ok(&openapi::document(&table()))
}

pub(super) fn router<S: Clone + Send + Sync + 'static>(api: &Arc<Api>) -> Router<S> {
    let mut router = Router::new();
    let mut run_verbs = Vec::new();
    for Route { method, path, alias, access, handler, .. } in table() {
        let state = Guard { api: api.clone(), access, method, path };
        let handler = handler.route_layer(from_fn_with_state(state, guard));
        match path.strip_prefix(RUN_PATH).filter(|rest| rest.starts_with(':')) {
            Some(verb) => run_verbs.push((verb, handler)),
            None => {
                for path in [path].into_iter().chain(alias) {
                    router = router.route(path, handler.clone());
                }
            }
        }
    }
    router
        .route(RUN_PATH, by_verb(run_verbs.into()))
        .method_not_allowed_fallback(|| async { wrong_method() })
        .route_layer(map_response(stamp))
        .with_state(api.clone())
}

/// Serves the likes of `/runs/{runId}:pause`, since axum cannot match text after a parameter.
fn by_verb(verbs: Arc<[(&'static str, Handlers)]>) -> Handlers {
    post(async move |State(api): State<Arc<Api>>, request: Request| {
        let path = request.uri().path();
        match verbs.iter().find(|(verb, _)| path.ends_with(verb)) {
            Some((_, handler)) => handler.clone().call(request, api).await,
            None if path.contains(':') => no_such_route().into_response(),
            None => wrong_method_for_run(request.uri()).into_response(),
        }
    })
    .fallback(async |uri: Uri| wrong_method_for_run(&uri))
}

/// To axum a run and its verbs are one path, so its own `Allow` would name the methods of both.
fn wrong_method_for_run(uri: &Uri) -> impl IntoResponse + use<> {
    let allowed = if uri.path().contains(':') { "POST" } else { "GET,HEAD" };
    ([(header::ALLOW, allowed)], wrong_method())
}

fn wrong_method() -> Refusal {
    Refusal::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "validation_error",
        "this path takes another method",
    )
}

fn no_such_route() -> Refusal {
    Refusal::not_found(
        "there is no such route; see /openapi.json, and write the slash in an id as %2F",
    )
}

/// For a server that serves nothing else. In an embedder's, `/` is the embedder's own.
pub(super) fn with_fallback(router: Router) -> Router {
    router.route("/", get(console::from_root)).fallback(|| stamp(no_such_route().into_response()))
}

async fn stamp(mut response: Response) -> Response {
    response.headers_mut().insert("openwop-version", HeaderValue::from_static(PROTOCOL_VERSION));
    response.headers_mut().insert("x-content-type-options", HeaderValue::from_static("nosniff"));
    response
}
