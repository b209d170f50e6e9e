//! Lays out a step before anything is sent: matches it with the journal, and names its writes.

use std::collections::HashSet;
use std::sync::Arc;

use super::admission::arguments_of;
use super::session::Session;
use crate::calls::{CallError, Halt, Request, RunError, ToolCall};
use crate::config::SafetyTier;
use crate::effects::{DerivedKeys, Intent, explicit_id};
use crate::json::Json;
use crate::store::Entry;
use crate::sync::lock;
use crate::text::shorten;

/// One request of a step, on its way to an answer.
pub(super) struct Slot {
    pub request: Request,
    pub entry: Entry,
    /// The journal has this request, with or without its answer.
    pub is_stored: bool,
    /// For a tool call: its checked arguments.
    pub arguments: Option<Result<Json, CallError>>,
    /// For a write.
    pub intent: Option<Arc<Intent>>,
}

impl Slot {
    fn new(step: u64, slot: u64, request: Request) -> Self {
        let entry =
            Entry { step, slot, request: Json::of(&request), effect_id: None, recorded: None };
        Self { request, entry, is_stored: false, arguments: None, intent: None }
    }
}

impl Session {
    /// Counts the step against the limits, and matches it with the journal.
    pub(super) fn plan(&self, requests: Vec<Request>) -> Result<Vec<Slot>, Halt> {
        let mut state = lock(&self.state);
        state.calls += requests.len();
        if state.calls > self.scope.limits.calls {
            let what = format!("made more than {} calls", self.scope.limits.calls);
            return Err(RunError::over_limit("sandbox_invocation_error", "calls", what).into());
        }
        let step = state.step;
        let mut slots: Vec<Slot> =
            (0..).zip(requests).map(|(slot, request)| Slot::new(step, slot, request)).collect();
        let (stored, is_whole) =
            self.journal.as_ref().map(|journal| journal.replay(step)).unwrap_or_default();
        for entry in stored {
            let recorded = entry.request()?;
            match slots.get_mut(entry.slot as usize) {
                Some(slot) if slot.request == recorded => {
                    (slot.entry, slot.is_stored) = (entry, true)
                }
                other => {
                    return Err(
                        diverged(step, other.map(|slot| &slot.request), Some(&recorded)).into()
                    );
                }
            }
        }
        if let Some(extra) = slots.iter().find(|slot| is_whole && slot.entry.recorded.is_none()) {
            return Err(diverged(step, Some(&extra.request), None).into());
        }
        let taken: Vec<String> =
            slots.iter().filter_map(|slot| slot.entry.effect_id.clone()).collect();
        let taken = taken.iter().map(String::as_str).collect();
        for slot in slots.iter_mut().filter(|slot| slot.entry.recorded.is_none()) {
            self.prepare(slot, &mut state.keys, &taken);
        }
        Ok(slots)
    }

    /// Checks a tool call's form and, if it is a write, names its effect.
    fn prepare(&self, slot: &mut Slot, keys: &mut DerivedKeys, taken: &HashSet<&str>) {
        let Request::CallTool(call @ ToolCall { server_id, name, idempotency_key, .. }) =
            &slot.request
        else {
            return;
        };
        let Ok(arguments) =
            slot.arguments.insert(arguments_of(call, self.scope.limits.arguments_size))
        else {
            return;
        };
        let is_write_now = self
            .grant(server_id)
            .is_ok_and(|grant| grant.server.rules(name).safety_tier == SafetyTier::Write);
        // What began as a write stays one, whatever the config says today.
        if slot.entry.effect_id.is_none() && !is_write_now {
            return;
        }
        let (tenant, digest) = (&self.scope.tenant.name, arguments.digest());
        let effect_id = slot.entry.effect_id.get_or_insert_with(|| match idempotency_key {
            Some(key) => explicit_id(tenant, server_id, name, key),
            None => keys.next(server_id, name, &digest, taken),
        });
        slot.intent = Some(Arc::new(Intent {
            effect_id: effect_id.clone(),
            tenant: tenant.clone(),
            server_id: server_id.clone(),
            tool: name.clone(),
            key: idempotency_key.clone(),
            arguments: arguments.clone(),
            digest,
        }));
    }
}

fn diverged(step: u64, now: Option<&Request>, before: Option<&Request>) -> RunError {
    let describe = |request: Option<&Request>| match request {
        Some(request @ Request::CallTool(call)) => {
            let key = call
                .idempotency_key
                .as_ref()
                .map(|key| format!(" and the key `{}`", shorten(key, 200)));
            format!(
                "`{request}` with {}{}",
                shorten(call.arguments.as_deref().unwrap_or("{}"), 1000),
                key.unwrap_or_default()
            )
        }
        Some(request) => format!("`{request}`"),
        None => "no answer to it".into(),
    };
    let now = if now.is_some() { describe(now) } else { "fewer calls".into() };
    RunError::new(
        "replay_diverged",
        format!(
            "at step {step} the pack asked for {now}, where the journal has {}",
            describe(before)
        ),
    )
}
