//! Answers an agent's requests.

use std::time::Duration;

use axum::Extension;
use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams, ContentBlock,
    GetTaskParams, GetTaskResult, ListToolsResult, PaginatedRequestParams, ServerConfig,
    UpdateTaskParams,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::asking::{Asking, Round, take_answers};
use super::following::{BeingAsked, Followed, Follower};
use super::report::Report;
use super::{catalog, listing};
use crate::api::body::JsonBody;
use crate::api::extract::{AsTenant, IdempotencyKey};
use crate::api::mcp::{output_of, start_node};
use crate::api::mcp_progress::Reporter;
use crate::api::mcp_tasks::{Tasks, takes_tasks};
use crate::api::mcp_transport::{
    Arguments, Caller, Output, failure, protocol_error, serve_http, serve_stdio, server_config,
};
use crate::api::reply::{Refusal, Reply};
use crate::config::Scope;
use crate::declarations::{ServerTool, server_tools};
use crate::error::{Result, error};
use crate::host::TenantHost;
use crate::json::Json;
use crate::packs::Node;
use crate::run_state::RunStatus;
use crate::runs::{Labels, RequestKey, RetryRequest, Started, Submission};
use crate::scripts::Script;
use crate::store::RunRow;
use crate::text::shorten;
use crate::tools::Patience;

/// Clients give up after 60 seconds and send the script again, so an answer comes within 50.
const LONGEST_WAIT: Duration = Duration::from_secs(45);
const MAX_KEY_SIZE: usize = 128;

pub(in crate::api) async fn handle(
    Extension(tenant): AsTenant,
    IdempotencyKey(key): IdempotencyKey,
    parts: Parts,
    body: JsonBody,
) -> Reply {
    serve_http(Agent::new, tenant, key, parts, body).await
}

/// Serves one desktop client until it closes stdin.
pub(crate) async fn serve_agent_stdio(tenant: TenantHost) -> Result<()> {
    serve_stdio(Agent::new, tenant).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Execute {
    code: Option<String>,
    input: Option<Json>,
    retry_of: Option<String>,
    key: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct GetRun {
    run_id: String,
    wait_seconds: Option<f64>,
}

#[derive(Clone)]
struct Agent {
    caller: Caller,
    being_asked: BeingAsked,
}

impl ServerHandler for Agent {
    fn get_info(&self) -> ServerConfig {
        server_config().with_instructions(listing::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tenant = self.caller.tenant.clone();
        let list = async move { listing::tools_for(&tenant).await };
        let tools = self.caller.tenant.quota().share.cpu.run(list).await;
        Ok(ListToolsResult::with_all_items(tools.map_err(protocol_error)?))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let agent = self.clone();
        let call = async move { agent.call(request, context).await };
        self.caller.tenant.quota().share.cpu.run(call).await
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        Tasks(&self.caller)
            .get(&request.task_id, &context, async |row| self.result_of(row).await)
            .await
    }

    async fn update_task(
        &self,
        request: UpdateTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Tasks(&self.caller).update(&request.task_id, request.input_responses).await
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Tasks(&self.caller).cancel(&request.task_id).await
    }
}

impl Agent {
    fn new(caller: Caller) -> Self {
        Self { caller, being_asked: BeingAsked::default() }
    }

    async fn call(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tenant = &self.caller.tenant;
        let follower = Follower {
            tenant: tenant.clone(),
            // Over HTTP, deciding needs the scope `approve`, which is not an agent's to have.
            asking: if self.caller.is_on_stdio() { Asking::of(&context) } else { Asking::Never },
            being_asked: self.being_asked.clone(),
            round: 1,
            deadline: Instant::now() + LONGEST_WAIT,
            waits_for_people: false,
            takes_tasks: takes_tasks(&context),
            reporter: Reporter::new(&self.caller, &context).into(),
        };
        let labels = self.caller.labels(&context.meta);
        let answer = match &*request.name {
            "search" | "describe" => self.read_catalog(&request).await,
            "execute" | "get_run" => self.run(&request, None, labels, follower).await,
            name => {
                let type_id = listing::node_named(tenant, name).await.map_err(protocol_error)?;
                let unknown = || {
                    protocol_error(error!(NotFound, "there is no tool `{}`", shorten(name, 128)))
                };
                let type_id = type_id.ok_or_else(unknown)?;
                let (pack, node) = tenant.find_node(&type_id).await.map_err(protocol_error)?;
                let node = pack.node(Some(&node)).map_err(protocol_error)?;
                self.run(&request, Some((&type_id, node)), labels, follower).await
            }
        };
        Ok(answer.unwrap_or_else(|why| failure(&Refusal::from(why)).into()))
    }

    async fn read_catalog(&self, request: &CallToolRequestParams) -> Result<CallToolResponse> {
        let arguments = self.caller.take_arguments(request);
        let tenant = &self.caller.tenant;
        let text = match &*request.name {
            "search" => catalog::search(&parse(&arguments)?, &self.server_tools().await?, tenant),
            _ => catalog::describe(&parse(&arguments)?, &self.server_tools().await?, tenant)?,
        };
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }

    async fn server_tools(&self) -> Result<Vec<ServerTool>> {
        let tenant = &self.caller.tenant;
        let tools = server_tools(tenant.catalog(Vec::new(), Patience::Brief).await);
        let size = tools.iter().map(|tool| tool.descriptor.size()).sum();
        tenant.quota().share.cpu.expect(size).await;
        Ok(tools)
    }

    /// `execute`, `get_run`, or a node with its type id.
    async fn run(
        &self,
        request: &CallToolRequestParams,
        node: Option<(&str, &Node)>,
        labels: Labels,
        mut follower: Follower,
    ) -> Result<CallToolResponse> {
        let arguments = self.caller.take_arguments(request);
        let state =
            request.request_state.as_ref().filter(|_| matches!(follower.asking, Asking::ByResult));
        let followed = if let Some(state) = state {
            let round: Round = Json::new(state.as_str())?.parse()?;
            let answers = request.input_responses.clone().unwrap_or_default();
            if !take_answers(&self.caller.tenant, answers).await {
                follower.asking = Asking::Never;
            }
            follower.round = round.number.saturating_add(1);
            follower.follow(round.run_id).await?
        } else if let Some((type_id, node)) = node {
            let started = start_node(&self.caller, type_id, node, arguments, labels).await?;
            follower.follow_new(started).await?
        } else if request.name == "execute" {
            follower.follow_new(self.execute(arguments, labels).await?).await?
        } else {
            let GetRun { run_id, wait_seconds } = parse(&arguments)?;
            if let Some(seconds) = wait_seconds {
                follower.deadline = Instant::now()
                    + Duration::from_secs_f64(seconds.clamp(0.0, LONGEST_WAIT.as_secs_f64()));
                follower.waits_for_people = true;
            }
            follower.follow(run_id).await?
        };
        match followed {
            Followed::Questions(questions) => Ok(CallToolResponse::InputRequired(questions)),
            Followed::Task(task) => Ok(CallToolResponse::Task(task)),
            Followed::Report { run_id } => {
                Ok(self.report(&run_id, node.map(|(_, node)| node)).await?.into())
            }
        }
    }

    async fn execute(&self, arguments: Arguments, labels: Labels) -> Result<Started> {
        let tenant = &self.caller.tenant;
        tenant.principal().require(Scope::Scripts, "`execute`")?;
        let Execute { code, input, retry_of, key } = parse(&arguments)?;
        // Some models fill in every member, with an empty string for none.
        let [code, retry_of, key] =
            [code, retry_of, key].map(|text| text.filter(|text| !text.is_empty()));
        let key = key.or_else(|| self.caller.idempotency_key.clone());
        if key.as_ref().is_some_and(|key| key.len() > MAX_KEY_SIZE) {
            return Err(error!(Invalid, "`key` is at most {MAX_KEY_SIZE} bytes"));
        }
        let script = code.map(Script::new);
        let Some(run_id) = retry_of else {
            let script = script.ok_or_else(|| error!(Invalid, "give the script as `code`"))?;
            let key = key.map(|key| {
                RequestKey::new(tenant.principal(), "/mcp/agent", &key, &arguments.json)
            });
            let submission =
                Submission::awaited(input.unwrap_or_else(Json::empty_object), labels, key);
            return tenant.start_script(script, submission).await;
        };
        let pack = match script {
            Some(script) => Some(tenant.submitted_script(script).await?),
            None => None,
        };
        // An empty one is filled in likewise, and must not erase the earlier run's.
        let input = input.filter(|input| input.clone().compacted().as_str() != "{}");
        let key = key.map(|key| (key, arguments.json.clone()));
        tenant.start_retry(&run_id, RetryRequest { pack, node: None, input, labels, key }).await
    }

    /// What the call that became a task would have given.
    async fn result_of(&self, row: &RunRow) -> Result<CallToolResult> {
        let found = self.caller.tenant.find_node(&row.type_id()).await.ok();
        let node = found.as_ref().and_then(|(pack, node)| pack.node(Some(node)).ok());
        self.report(&row.id, node).await
    }

    /// A node that has completed gives its output, as on `/mcp`.
    async fn report(&self, run_id: &str, node: Option<&Node>) -> Result<CallToolResult> {
        let tenant = &self.caller.tenant;
        if let Some(node) = node
            && let Some(output) = output_of(&tenant.standing(run_id).await?, Some(node))
        {
            return Ok(self.caller.result(output));
        }
        let report = Report::read(tenant, run_id).await?;
        let text = Json::of(&report);
        let mut result = self.caller.result(Output { structured: text.clone(), text });
        result.is_error =
            Some(matches!(report.run.status, RunStatus::Failed | RunStatus::Cancelled));
        Ok(result)
    }
}

fn parse<T: DeserializeOwned>(arguments: &Arguments) -> Result<T> {
    arguments.json.parse().map_err(|why| why.about("the arguments are wrong"))
}
