//! Settles an unknown write on someone's evidence, without contacting its server.

use crate::calls::{CallError, Effect, Failure};
use crate::error::{Result, error};
use crate::hash::hash_parts;
use crate::json::Json;
use crate::ledger::{AuditEvent, AuditKind};
use crate::schema::Schema;
use crate::store::LedgerStore;
use crate::tenants::Principal;
use crate::tools::check_result;

const MAX_RESULT_SIZE: usize = 16 << 20;
const MAX_TEXT_SIZE: usize = 16 << 10;

/// What really became of an unknown write.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// It has this `CallToolResult`, which every caller of its key now gets.
    Result(Json),
    /// It failed after it took effect. The message is for the callers of its key.
    Applied(String),
    /// It took no effect. Its key is still never sent again.
    NotApplied(String),
}

/// A request to settle an unknown write. Repeating it gives the same receipt.
#[derive(Clone, Debug)]
pub struct Reconciliation {
    effect_id: String,
    attempt_id: String,
    verdict: Verdict,
    actor: String,
    evidence: Option<String>,
    event_id: Option<String>,
}

impl Reconciliation {
    /// `actor` says who decided, for the audit. The caller has authenticated them.
    pub fn new(
        effect_id: impl Into<String>,
        attempt_id: impl Into<String>,
        verdict: Verdict,
        actor: impl Into<String>,
    ) -> Self {
        Self {
            effect_id: effect_id.into(),
            attempt_id: attempt_id.into(),
            verdict,
            actor: actor.into(),
            evidence: None,
            event_id: None,
        }
    }

    /// Says how the actor knows.
    #[must_use]
    pub fn evidence(mut self, evidence: impl Into<String>) -> Self {
        self.evidence = Some(evidence.into());
        self
    }

    /// Names the request with a UUID. Without one, it is derived from the request.
    #[must_use]
    pub fn event_id(mut self, event_id: impl Into<String>) -> Self {
        self.event_id = Some(event_id.into());
        self
    }

    fn event(&self) -> Result<AuditEvent> {
        let (kind, content) = match &self.verdict {
            Verdict::Result(result) => (AuditKind::ReconciledResult, result.as_str()),
            Verdict::Applied(message) => (AuditKind::ReconciledApplied, message.as_str()),
            Verdict::NotApplied(message) => (AuditKind::ReconciledNotApplied, message.as_str()),
        };
        let evidence = self.evidence.as_deref().unwrap_or_default();
        let content_limit =
            if kind == AuditKind::ReconciledResult { MAX_RESULT_SIZE } else { MAX_TEXT_SIZE };
        if content.is_empty()
            || content.len() > content_limit
            || evidence.len().max(self.actor.len()) > MAX_TEXT_SIZE
        {
            return Err(error!(
                Invalid,
                "a result is at most 16 MiB; a message is not empty, and it and the evidence are at most 16 KiB"
            ));
        }
        let digest = hash_parts(
            &[&self.effect_id, &self.attempt_id, &self.actor, kind.as_str(), content, evidence]
                .map(str::as_bytes),
        );
        let event_id = match &self.event_id {
            Some(id) => uuid::Uuid::try_parse(id)
                .map_err(|_| error!(Invalid, "the event id is not a UUID"))?,
            None => uuid::Builder::from_custom_bytes(std::array::from_fn(|index| digest[index]))
                .into_uuid(),
        };
        Ok(AuditEvent {
            event_id: event_id.to_string(),
            effect_id: self.effect_id.clone(),
            attempt_id: self.attempt_id.clone(),
            kind,
            at: 0,
            actor: self.actor.clone(),
            evidence: self.evidence.clone(),
            digest: digest.into(),
        })
    }
}

/// The receipt is the audit event, which is committed together with the new state.
pub(crate) async fn reconcile(
    ledger: &LedgerStore,
    principal: &Principal,
    request: Reconciliation,
) -> Result<AuditEvent> {
    let event = request.event()?;
    let tenant = &principal.tenant;
    let row = ledger.find_for(principal, &request.effect_id).await?;
    if !tenant.may_reconcile(&row.server_id, &row.tool) {
        return Err(error!(
            Forbidden,
            "tenant `{}` no longer has a grant for this tool", tenant.name
        ));
    }
    let failed = |effect, message| {
        let failure =
            Failure { effect, ..Failure::new("reconciled_failure", "reconciled", message) };
        Err(CallError::Transport(failure.with_detail("effectId", row.id.as_str())))
    };
    let answer = match request.verdict {
        Verdict::Result(result) => Ok(checked_result(result, row.output_schema.as_ref()).await?),
        Verdict::Applied(message) => failed(Effect::Applied, message),
        Verdict::NotApplied(message) => failed(Effect::NotApplied, message),
    };
    ledger.reconcile(&tenant.name, event, answer).await
}

async fn checked_result(result: Json, pinned_schema: Option<&Json>) -> Result<Json> {
    if !is_whole_result(&result) {
        return Err(error!(
            Invalid,
            r#"the result is not a whole CallToolResult, such as {{"content":[{{"type":"text","text":"done"}}]}}"#
        ));
    }
    if let Some(schema) = pinned_schema {
        let schema = Schema::compile(schema)
            .await
            .map_err(|why| error!(Store, "the write's pinned schema is unusable: {why}"))?;
        check_result(&result, &schema)
            .await
            .map_err(|(_, why)| error!(Invalid, "the result {why}"))?;
    }
    Ok(result)
}

/// Whether it is a `CallToolResult` that asks for nothing more, and whose blocks can be read.
fn is_whole_result(result: &Json) -> bool {
    let [kind, content, is_error] = result.pick(["resultType", "content", "isError"]);
    let Some(content) = content.filter(Json::is_array) else { return false };
    let mut are_blocks_whole = true;
    content.for_each(|_, block| {
        let has_text = block.member("text").is_some_and(|text| text.as_str().starts_with('"'));
        are_blocks_whole &=
            block.field::<String>("type").is_some_and(|kind| kind != "text" || has_text);
    });
    are_blocks_whole
        && !result.is_deeper_than(Json::MAX_DEPTH)
        && kind.is_none_or(|kind| kind.as_str() == "\"complete\"")
        && is_error.is_none_or(|flag| flag.parse::<bool>().is_ok())
}
