//! Reads what `packhost runs RUN --json` prints.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::recording::Step;
use super::request::Request;
use crate::{CallError, Effect, Failure, Raw, Retry};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A recorded failure has its code, but not its kind. Any other code is a refusal's.
const TRANSPORT_CODES: [&str; 6] = [
    "ambiguous_external_outcome",
    "interop_version_unsupported",
    "mcp_mrtr_rounds_exceeded",
    "reconciled_failure",
    "result_invalid",
    "upstream_unavailable",
];

/// What a test can use of a run.
pub(super) struct RecordedRun {
    pub(super) id: String,
    pub(super) started_ms: u64,
    pub(super) input: Raw,
    pub(super) steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunRecord {
    run_id: String,
    created_at: String,
    input: Raw,
    calls: Vec<CallRecord>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallRecord {
    request: Value,
    #[serde(default, deserialize_with = "null_is_present")]
    result: Option<Raw>,
    error: Option<ErrorRecord>,
    #[serde(default)]
    ended_ms: u64,
    effect_state: Option<Raw>,
}

#[derive(Deserialize)]
struct ErrorRecord {
    code: String,
    message: String,
    details: BTreeMap<String, Raw>,
}

fn null_is_present<'de, D: Deserializer<'de>>(
    value: D,
) -> std::result::Result<Option<Raw>, D::Error> {
    Raw::deserialize(value).map(Some)
}

pub(super) fn read_run(path: &Path) -> Result<RecordedRun> {
    let run: RunRecord = serde_json::from_str(&text_of(std::fs::read(path)?)?)?;
    let started = humantime::parse_rfc3339(&run.created_at)?.duration_since(UNIX_EPOCH)?;
    let started_ms: u64 = started.as_millis().try_into()?;
    let mut steps = Vec::new();
    for (position, call) in run.calls.into_iter().enumerate() {
        let answer = match (call.error, call.result) {
            (Some(error), _) => Err(rejection(error, call.effect_state)?),
            (None, Some(result)) => Ok(result),
            // A run that was stopped or is waiting has requests with no answer.
            (None, None) => continue,
        };
        steps.push(Step {
            position,
            request: request(&call.request).ok_or(format!("`calls[{position}]` has no request"))?,
            answer,
            ended_ms: started_ms.saturating_add(call.ended_ms),
            is_used: Cell::new(false),
        });
    }
    Ok(RecordedRun { id: run.run_id, started_ms, input: run.input, steps })
}

/// A shell's redirect may add a byte order mark, or write UTF-16.
fn text_of(bytes: Vec<u8>) -> Result<String> {
    let code_unit = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return Ok(String::from_utf8(bytes)?.trim_start_matches('\u{feff}').into()),
    };
    let (pairs, _) = bytes[2..].as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(code_unit).collect();
    Ok(String::from_utf16(&units)?)
}

fn request(recorded: &Value) -> Option<Request> {
    let (kind, fields) = recorded.as_object()?.iter().next()?;
    match kind.as_str() {
        "state" => request(fields),
        "interrupt" => {
            let awaited = request(fields.get("awaited")?)?;
            Some(awaited.with("timeoutMs", fields.get("timeoutMs").cloned()))
        }
        _ => {
            let mut request = Request::new(kind);
            for (name, value) in fields.as_object()? {
                request = request.with(name, value.clone());
            }
            Some(request)
        }
    }
}

fn rejection(error: ErrorRecord, effect_state: Option<Raw>) -> Result<CallError> {
    let ErrorRecord { code, message, mut details } = error;
    if code == "mcp_error" {
        return Ok(CallError::Mcp(details.remove("error").ok_or("an `mcp_error` has no error")?));
    }
    if let ("not_found", Some(server_id)) = (code.as_str(), details.get("serverId")) {
        return Ok(CallError::NotFound(server_id.parse()?));
    }
    // An earlier release's mismatch does not say what became of the key's write. Its record does.
    let reason = details.get("reason").map(Raw::as_str);
    if let (Some("\"other-arguments\""), Some(state)) = (reason, effect_state) {
        details.entry("effectState".into()).or_insert(state);
    }
    // The rest is what a node's failure adds to the details.
    details.remove("service");
    let effect = details.remove("effect").map_or(Ok(Effect::None), |effect| effect.parse())?;
    let retry = details.remove("retry").map_or(Ok(Retry::Never), |retry| retry.parse())?;
    let is_transport = TRANSPORT_CODES.contains(&code.as_str());
    let failure = Failure { code, message, effect, retry, details: Some(Raw::encode(&details)?) };
    Ok(if is_transport { CallError::Transport(failure) } else { CallError::Refused(failure) })
}
