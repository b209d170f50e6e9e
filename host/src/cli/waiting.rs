//! `waiting` and `decide`, and what becomes of a run that needs a person.

use std::collections::BTreeMap;

use super::args::DecideArgs;
use super::prompt::Response;
use super::{Context, Status, actor, json_argument, shell_word};
use crate::base::text::{one_line, timestamp};
use crate::{
    Decision, ErrorKind, Interrupt, InterruptKind, Reconciliation, Result, Run, TenantHost,
};

impl Context {
    /// On a terminal, asks for each decision and goes on. The run is parked meanwhile, so
    /// nothing is lost if nobody answers.
    pub(super) async fn attend(&self, tenant: &TenantHost, mut run: Run) -> Result<Status> {
        while let (Some(prompt), Some(interrupt)) = (&self.prompt, run.interrupts.first()) {
            let taken = match prompt.respond(interrupt).await {
                Some(Response::Decision(decision)) => {
                    tenant.decide(&interrupt.interrupt_id, decision, &actor()).await.map(drop)
                }
                Some(Response::Verdict(verdict)) => {
                    let effect =
                        tenant.effect(interrupt.effect_id.as_deref().unwrap_or_default()).await?;
                    tenant
                        .reconcile(Reconciliation::new(
                            effect.effect_id,
                            effect.attempt_id,
                            verdict,
                            actor(),
                        ))
                        .await
                        .map(drop)
                }
                None => break,
            };
            match taken {
                Err(why)
                    if matches!(
                        why.kind(),
                        ErrorKind::Conflict | ErrorKind::Busy | ErrorKind::Invalid
                    ) =>
                {
                    self.terminal.warning(&why.to_string())
                }
                taken => taken?,
            }
            run = tenant.resume(&run.run_id).await?;
        }
        self.show_outcome(&run)
    }

    pub(super) async fn decide(&self, args: DecideArgs) -> Result<Status> {
        let decision = match (args.answer, args.decline) {
            (Some(answer), _) => Decision::Answer(json_argument("--answer", &answer)?),
            (None, true) => Decision::Decline,
            (None, false) => Decision::Accept,
        };
        let (tenant, id) = self.owner_of(&args.interrupt).await?;
        let decided = tenant.decide(&id, decision, &actor()).await?;
        self.terminal.note(&format!("{id} is {}.", decided.state.as_str()));
        if tenant.is_parked_here(&decided.run_id).await? {
            return self.attend(&tenant, tenant.resume(&decided.run_id).await?).await;
        } else if self.options.json {
            self.terminal.print_json(&tenant.run_details(&decided.run_id).await?.run)?;
        }
        self.terminal.note(&format!("Run {} goes on in the host that has it.", decided.run_id));
        Ok(Status::Done)
    }

    pub(super) async fn list_waiting(&self, limit: usize) -> Result<Status> {
        let mut interrupts = Vec::new();
        for tenant in self.tenants().await? {
            interrupts.extend(tenant.interrupts(limit).await?);
        }
        interrupts.sort_by_key(|interrupt| interrupt.created_at);
        interrupts.truncate(limit);
        if self.options.json {
            self.terminal.print_json(&BTreeMap::from([("interrupts", interrupts)]))?;
        } else if interrupts.is_empty() {
            self.terminal.note("No run is waiting.");
        } else {
            self.terminal.print(
                &interrupts.iter().map(|it| self.explain(it)).collect::<Vec<_>>().join("\n\n"),
            )?;
        }
        Ok(Status::Done)
    }

    /// What is needed, and the commands that decide it.
    pub(super) fn explain(&self, interrupt: &Interrupt) -> String {
        let Interrupt { interrupt_id: id, run_id, .. } = interrupt;
        let (flags, effect) =
            (self.repeated_flags(), interrupt.effect_id.as_deref().unwrap_or_default());
        let (need, yes) = match interrupt.kind {
            InterruptKind::Approval => ("approval of", format!("decide {id}{flags} --accept")),
            InterruptKind::Input => {
                ("an answer during", format!("decide {id}{flags} --answer JSON"))
            }
            InterruptKind::External => (
                "the outcome of",
                format!(
                    "reconcile {effect}{flags} --text TEXT | --result JSON | --failed applied|not-applied"
                ),
            ),
        };
        let mut lines = vec![format!("Run {run_id} waits for {need} {}", call_of(interrupt))];
        lines.extend(interrupt.message.iter().map(|message| one_line(message).into()));
        lines.extend(
            interrupt.schema.iter().map(|schema| format!("Schema: {}", one_line(schema.as_str()))),
        );
        lines.push(format!("Until {}, decide with one of:", timestamp(interrupt.expires_at)));
        lines.extend([
            format!("  packhost {yes}"),
            format!("  packhost decide {id}{flags} --decline"),
        ]);
        lines.join("\n")
    }

    /// What another command needs to find the same store and servers. A URL may hold a secret.
    pub(super) fn repeated_flags(&self) -> String {
        let config = self
            .options
            .config
            .iter()
            .filter(|path| *path != "packhost.toml")
            .map(|path| ("--config", path));
        let files = config.chain(self.options.mcp_config.iter().map(|path| ("--mcp-config", path)));
        let files = files
            .map(|(flag, path)| format!(" {flag} {}", shell_word(&path.display().to_string())));
        let servers =
            self.options.server.iter().filter_map(|pair| pair.split_once('=')).map(|(id, url)| {
                let is_bare = url::Url::parse(url)
                    .is_ok_and(|url| url.query().is_none() && matches!(url.path(), "/" | "/mcp"));
                format!(
                    " --server {}",
                    shell_word(&format!("{id}={}", if is_bare { url } else { "URL" }))
                )
            });
        files.chain(servers).collect()
    }
}

/// The whole call on one line, so that nothing in it can hide.
pub(super) fn call_of(interrupt: &Interrupt) -> String {
    let name = interrupt.tool.as_ref().or(interrupt.uri.as_ref()).map_or("", String::as_str);
    let arguments = interrupt
        .arguments
        .as_ref()
        .map(|arguments| format!(" with {arguments}"))
        .unwrap_or_default();
    one_line(&format!("`{} {name}`{arguments}", interrupt.server_id)).into()
}
