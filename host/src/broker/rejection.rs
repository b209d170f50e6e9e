//! What a pack sees when a request fails, and what the ledger records of a failed write.

use crate::calls::{Answer, CallError, Effect, Failure, Retry};
use crate::config::Server;
use crate::json::Json;
use crate::ledger::{ChainWrite, Intent, Outcome, WriteOutcome};
use crate::mcp::{
    CREDENTIAL_UNAVAILABLE, Delivery, Fault, McpError, RpcError, TOKEN_EXPIRED, TaskEnd,
};
use crate::task::Task;
use crate::text::shorten;
use crate::tools::{BindingProblem, PinnedTool};

/// A failure is not counted against a run's limits as a result is, so it stays small.
const MAX_QUOTED_ERROR: usize = 8 << 10;

pub(super) const LOGIN_REQUIRED: &str = "login_required";

/// The rejection of a request that changed nothing.
pub(super) fn harmless(server: &Server, error: McpError) -> CallError {
    let id = &server.id;
    match error {
        McpError::Rpc(error) if error.refusal && error.retry_after_ms.is_some() => {
            CallError::Transport(told_to_wait(server, &error))
        }
        McpError::Rpc(error) => CallError::Mcp(error.json),
        McpError::Fault(fault) if fault.needs_login() => {
            let failure = Failure { code: LOGIN_REQUIRED.into(), ..failure(&server.id, fault) };
            CallError::Refused(failure.with_detail("serverId", id.as_str()))
        }
        McpError::Fault(fault) => CallError::Transport(failure(&server.id, fault)),
        McpError::Unsupported { message, .. } => {
            let message = format!("server `{id}`: {message}");
            CallError::Transport(Failure::new(
                "interop_version_unsupported",
                "no-common-revision",
                message,
            ))
        }
        McpError::InvalidTool(message) => {
            CallError::refused("validation_error", "invalid-header-annotation", message)
        }
    }
}

/// Whether a write did not run, and would with a newer token.
pub(super) fn needs_newer_token(answer: &Answer) -> bool {
    let Err(CallError::Transport(Failure { effect: Effect::None, details, .. })) = answer else {
        return false;
    };
    details.field::<String>("reason").is_some_and(|reason| reason == TOKEN_EXPIRED)
}

/// A refusal with a `Retry-After`, which an `mcp` rejection has no room for.
fn told_to_wait(server: &Server, error: &RpcError) -> Failure {
    let said: String = error.json.field("message").unwrap_or_default();
    let message = format!("it asks to be tried again later: {}", shorten(&said, 500));
    let fault = Fault {
        http_status: error.http_status,
        retry_after_ms: error.retry_after_ms,
        ..Fault::new("http-status", message)
    };
    let failure = failure(&server.id, fault);
    let exact = error.json.as_str();
    if exact.len() > MAX_QUOTED_ERROR { failure } else { failure.with_detail("rpcError", exact) }
}

/// The part of a fault that a pack may see. The rest goes to the operator's log.
fn failure(server_id: &str, fault: Fault) -> Failure {
    if fault.detail.is_some() {
        tracing::warn!(server = server_id, "{}", McpError::from(fault.clone()));
    }
    let mut failure =
        Failure::unavailable(fault.reason, format!("server `{server_id}`: {}", fault.message));
    if let Some(status) = fault.http_status {
        failure = failure.with_detail("httpStatus", status);
    }
    match fault.retry_after_ms {
        Some(ms) => failure.with_detail("retryAfterMs", ms),
        None => failure,
    }
}

/// What a write's failure proves. After an input round the server has seen the write, and
/// a profile may take no refusal on trust.
pub(super) fn of_write(server: &Server, error: McpError, after_round: bool) -> Outcome {
    let delivery = match &error {
        McpError::Rpc(error) if error.hides_outcome() => Delivery::Unknown,
        McpError::Rpc(error) if !error.refusal => {
            return Outcome::Answered(Err(CallError::Mcp(error.json.clone())));
        }
        McpError::Rpc(_) => Delivery::TurnedAway,
        McpError::Fault(fault) => fault.delivery,
        McpError::Unsupported { .. } | McpError::InvalidTool(_) => Delivery::NotSent,
    };
    if !after_round
        && (delivery == Delivery::NotSent
            || delivery == Delivery::TurnedAway && server.profile.trusts_refusals)
    {
        return Outcome::NotSent(harmless(server, error));
    }
    let (fault, evidence) = match error {
        McpError::Fault(fault) => (fault, None),
        McpError::Rpc(error) if error.hides_outcome() => (
            Fault::new("unaddressed-error", "it failed without saying what became of the request"),
            Some(error.json),
        ),
        McpError::Rpc(error) => (
            Fault::new("refused-after-send", "it refused the write after it had received it"),
            Some(error.json),
        ),
        other => (
            Fault::new("round-not-sent", "the next input round could not be sent").because(other),
            None,
        ),
    };
    maybe_written(failure(&server.id, fault), evidence)
}

/// What the end of a write's task proves.
pub(super) fn of_task(server_id: &str, task: &Task, end: TaskEnd) -> Outcome {
    match end {
        TaskEnd::Completed(result) => Outcome::Answered(Ok(result)),
        TaskEnd::Failed(error) => Outcome::Answered(Err(CallError::Mcp(error))),
        TaskEnd::Lost(fault) => maybe_written(failure(server_id, fault), Some(task.evidence())),
    }
}

/// A read whose task is lost can simply be made again.
pub(super) fn of_read_task(server_id: &str, end: TaskEnd) -> Answer {
    match end {
        TaskEnd::Completed(result) => Ok(result),
        TaskEnd::Failed(error) => Err(CallError::Mcp(error)),
        TaskEnd::Lost(fault) => Err(CallError::Transport(failure(server_id, fault))),
    }
}

/// Whether a call was not sent because its login could not be read or refreshed, which may pass.
pub(super) fn lacks_credential(rejection: &CallError) -> bool {
    let CallError::Transport(Failure { details, .. }) = rejection else { return false };
    details.field::<String>("reason").is_some_and(|reason| reason == CREDENTIAL_UNAVAILABLE)
}

fn maybe_written(failure: Failure, evidence: Option<Json>) -> Outcome {
    let message = format!("{}, so the write may or may not have happened", failure.message);
    Outcome::Unknown {
        failure: Failure { code: "ambiguous_external_outcome".into(), message, ..failure },
        evidence,
    }
}

/// For a call that was planned as a read, and so has no key in the ledger.
pub(super) fn now_a_write(server: &Server) -> CallError {
    let message = format!(
        "a tool of server `{}` became a write while this call of it waited; make the call again",
        server.id
    );
    CallError::Refused(Failure {
        retry: Retry::Safe,
        ..Failure::new("forbidden", "tier-changed", message)
    })
}

pub(super) fn rounds_exceeded(server: &Server) -> Failure {
    let message = format!(
        "server `{}`: it asked for input more than {} times (`max_rounds`)",
        server.id, server.max_rounds
    );
    Failure::new("mcp_mrtr_rounds_exceeded", "rounds-exceeded", message)
        .with_detail("maxRounds", server.max_rounds)
}

/// Fails if the result breaks its tool's pin.
pub(super) async fn check_result(
    server: &Server,
    pinned: Option<&PinnedTool>,
    result: &Json,
) -> Result<(), Failure> {
    let Some(pinned) = pinned else { return Ok(()) };
    pinned.check_result(result).await.map_err(|(reason, problem)| {
        Failure::new(
            "result_invalid",
            reason,
            format!("server `{}`: its result {problem}", server.id),
        )
    })
}

pub(super) fn unbound(server: &Server, problem: BindingProblem) -> CallError {
    let id = &server.id;
    match problem {
        BindingProblem::NotPinned => CallError::refused(
            "forbidden",
            "not-pinned",
            format!("server `{id}` is strict and has no pin"),
        ),
        BindingProblem::Drifted(how) => CallError::refused(
            "binding_drift",
            "drifted",
            format!("server `{id}` no longer matches its pin: {how}"),
        ),
        // An error that answered the host's own listing is no answer to this call.
        BindingProblem::Down(error @ McpError::Rpc(_)) => harmless(
            server,
            Fault::new("not-verified", "it has not been verified against its pin")
                .because(error)
                .into(),
        ),
        BindingProblem::Down(error) | BindingProblem::Rejected(error) => harmless(server, error),
    }
}

/// A retry's new write, while an earlier one to its tool has not been asked for again.
pub(super) fn retry_conflict(intent: &Intent, earlier: &ChainWrite) -> CallError {
    let arguments = shorten(intent.arguments.as_str(), 500);
    let fate =
        if earlier.outcome == WriteOutcome::Succeeded { "already made" } else { "may have made" };
    let message = format!(
        "this retry calls `{}` on server `{}` with {arguments}, but an earlier run {fate} that write with {}, \
         and the retry has not repeated it. If they are the same write, give the earlier arguments or leave the \
         call out. If this is another write, give it an idempotency key, which sends it anyway",
        shorten(&intent.tool, 128),
        intent.server_id,
        earlier.arguments,
    );
    let failure = Failure::new("retry_conflict", "earlier-write-unmatched", message)
        .with_detail("arguments", &*arguments)
        .with_detail("earlierArguments", &*earlier.arguments)
        .with_detail("earlierEffectId", &*earlier.effect_id);
    CallError::Refused(failure)
}
