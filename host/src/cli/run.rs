//! `run`, `call`, `resume`, `replay` and `cancel`.

use std::path::Path;

use futures_util::{StreamExt, stream};
use serde_json::json;

use super::args::{RunArgs, WritesArg};
use super::{Context, Status, json_argument};
use crate::{ErrorKind, Json, Result, Run, RunError, RunStatus, ToolCall, Writes};

/// How many runs `resume` waits for and works on at once.
const RESUMES_AT_ONCE: usize = 8;

impl Context {
    pub(super) async fn run(&self, args: RunArgs) -> Result<Status> {
        let (tenant, input) = (self.tenant().await?, json_argument("--input", &args.input)?);
        let pack = match args.target {
            Some(_) => self.built(&args.pack, args.target).await?,
            None => self.pack(&args.pack).await?,
        };
        let tenant = tenant.with_writes(match args.writes {
            None | Some(WritesArg::Send) => Writes::Send,
            Some(WritesArg::Ask) => Writes::Ask,
            Some(WritesArg::Refuse) => Writes::Refuse,
        });
        self.attend(
            &tenant,
            tenant.run(&pack, pack.node(args.node.as_deref())?.name(), input).await?,
        )
        .await
    }

    /// A result whose `isError` is true is still a result, so the exit status is 0.
    pub(super) async fn call(
        &self,
        server: String,
        tool: String,
        args: &str,
        key: Option<String>,
    ) -> Result<Status> {
        let mut call = ToolCall::new(server, tool).arguments(json_argument("--args", args)?);
        if let Some(key) = key {
            call = call.idempotency_key(key);
        }
        match self.tenant().await?.call(call).await? {
            Ok(result) => self.terminal.print_raw(&result).map(|()| Status::Done),
            Err(rejection) => {
                #[derive(serde::Serialize)]
                struct Rejected {
                    error: RunError,
                }
                let error = RunError::from(rejection);
                self.show_error(&error);
                if self.options.json {
                    self.terminal.print_json(&Rejected { error })?;
                }
                Ok(Status::Failed)
            }
        }
    }

    pub(super) async fn resume_one(&self, run: &str) -> Result<Status> {
        let (tenant, id) = self.owner_of(run).await?;
        self.attend(&tenant, tenant.resume(&id).await?).await
    }

    pub(super) async fn resume_all(&self) -> Result<Status> {
        let mut unfinished = Vec::new();
        for tenant in self.tenants().await? {
            unfinished.extend(
                tenant.unfinished_runs().await?.into_iter().map(|run| (tenant.clone(), run.run_id)),
            );
        }
        let is_idle = unfinished.is_empty();
        let resumes: Vec<_> = unfinished
            .into_iter()
            .map(|(tenant, id)| async move { tenant.resume(&id).await })
            .collect();
        let mut outcomes = stream::iter(resumes).buffered(RESUMES_AT_ONCE);
        let (mut runs, mut all_well) = (Vec::new(), true);
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(run) => runs.push(run),
                Err(why) if why.kind() == ErrorKind::Busy => self.terminal.note(&why.to_string()),
                Err(why) => {
                    self.terminal.error(&why.to_string());
                    all_well = false;
                }
            }
        }
        if self.options.json {
            self.terminal.print_json(&std::collections::BTreeMap::from([("runs", &runs)]))?;
        } else if !runs.is_empty() {
            let outcome = |run: &Run| {
                run.output
                    .as_ref()
                    .map(Json::to_string)
                    .or(run.error.as_ref().map(RunError::to_string))
            };
            let row = |run: &Run| {
                [run.run_id.clone(), run.status.as_str().into(), outcome(run).unwrap_or_default()]
            };
            self.terminal.print_table(runs.iter().map(row))?;
        } else if is_idle {
            self.terminal.note("There is no run to resume.");
        }
        runs.iter().for_each(|run| self.show_interrupts(run));
        all_well &= runs.iter().all(|run| run.status != RunStatus::Failed);
        Ok(if all_well && runs.iter().any(|run| run.status.is_waiting()) {
            Status::Waiting
        } else {
            Status::done_if(all_well)
        })
    }

    pub(super) async fn replay(&self, run: &str, pack: Option<&Path>) -> Result<Status> {
        let (tenant, id) = self.owner_of(run).await?;
        let pack = match pack {
            Some(path) => Some(self.pack(path).await?),
            None => None,
        };
        let (replayed, recorded) =
            (tenant.replay(&id, pack.as_ref()).await?, tenant.run_details(&id).await?.run);
        if recorded.output.is_none() && recorded.error.is_none() {
            self.terminal.note(&format!(
                "The run is {}, so its journal ends before it does.",
                recorded.status.as_str()
            ));
        } else if replayed.output.is_some() && replayed.output != recorded.output {
            self.terminal
                .warning(&format!("this is not the recorded outcome; see `packhost runs {id}`"));
        }
        self.show_outcome(&replayed)
    }

    pub(super) async fn cancel(&self, run: &str) -> Result<Status> {
        let (tenant, id) = self.owner_of(run).await?;
        let run = tenant.cancel(&id).await?;
        if self.options.json {
            self.terminal.print_json(&run)?
        } else {
            self.terminal.print(&format!("{id} is cancelled"))?
        }
        Ok(Status::Done)
    }

    pub(super) fn show_outcome(&self, run: &Run) -> Result<Status> {
        match (&run.output, &run.error) {
            (_, Some(error)) => self.show_error(error),
            (Some(output), _) if !self.options.json => self.terminal.print_raw(output)?,
            (Some(_), _) => {}
            (None, None) if run.status.is_waiting() => self.show_interrupts(run),
            (None, None) => {
                self.terminal.error(&format!("run {} is {}", run.run_id, run.status.as_str()))
            }
        }
        if self.options.json {
            self.terminal.print_json(run)?;
        }
        Ok(if run.status.is_waiting() {
            Status::Waiting
        } else {
            Status::done_if(run.status == RunStatus::Completed)
        })
    }

    fn show_interrupts(&self, run: &Run) {
        run.interrupts.iter().for_each(|interrupt| self.terminal.note(&self.explain(interrupt)));
    }

    fn show_error(&self, error: &RunError) {
        self.terminal.error(&error.to_string());
        let details = error.details.clone().unwrap_or_else(|| json!({}).into());
        let is_unknown =
            details.field::<String>("effect").is_some_and(|effect| effect == "unknown");
        if let Some(effect) = details.field::<String>("effectId").filter(|_| is_unknown) {
            self.terminal.note(&format!(
                "To settle it, see `packhost effects {effect}`. Its key is not sent again, but if it had none, repeating this command is a new write."
            ));
        } else if error.code == "not_found" && details.member("serverId").is_some() {
            self.terminal.note(
                "Name the server in packhost.toml and grant it to the tenant, if any; or pass --server ID=URL or --mcp-config FILE.",
            );
        } else if let Some(answer) = details.member("error").filter(|_| error.code == "mcp_error") {
            self.terminal.note(&crate::base::text::shorten(answer.as_str(), 2000));
        }
    }
}
