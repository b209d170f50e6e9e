//! Runs that last: parked sleeps, a pack's own questions, state, schedules, retries and tasks.

mod followed_tasks;
mod interrupts;
mod offered_tasks;
mod retries;
mod schedules;
mod sleeps;
mod state;

use packhost_tests::*;
use serde_json::Value;

pub const PROBE: &str = "private.test.probe.steps";
const PROBE_PACK: &str = "private.test.probe";

/// A config for `serve` with the probe pack, and `more`, which has the server `s`. The keys `a`
/// and `b` have every scope of their tenants, and `webhook` and `runner` have one of `a`'s.
pub fn config(top: &str, more: &str) -> String {
    let key = |name, scopes: &[&str]| format!("{{ {}, scopes = {scopes:?} }}", key_line(name));
    let all = ["runs", "scripts", "approve", "signals", "state", "schedules", "reconcile-result"];
    format!(
        "listen = '127.0.0.1:0'\npacks = [{:?}]\n{top}\n{more}
         [tenants.a]\nkeys = [{}, {}, {}]\nservers.s = {{}}\n[tenants.b]\nkeys = [{}]\n",
        pack("probe"),
        key("a", &all),
        key("webhook", &["signals"]),
        key("runner", &["runs"]),
        key("b", &all),
    )
}

/// Waits until a run of tenant `a` has this status, and gives its details.
#[track_caller]
pub fn await_status(host: &Serving, run: &str, status: &str) -> Value {
    eventually(status, || host.get("a", run)["status"] == status);
    host.get("a", &format!("{run}/details"))
}

/// Waits until a run of tenant `a` is asleep.
#[track_caller]
pub fn await_sleep(host: &Serving, run: &str) {
    eventually("the run sleeps", || {
        host.get("a", run)["extensions"]["packhost.sleep"]["wakeAt"].is_string()
    });
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("expected a string, not {value}"))
}
