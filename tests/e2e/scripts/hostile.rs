//! Hostile source is as contained as a hostile pack.

use packhost_tests::*;
use serde_json::json;

use super::{error_of, service_config};

#[test]
fn each_hostile_script_fails_alone_and_the_host_goes_on() {
    let server = Scripted::plain();
    let limits =
        "limits = { cpu_time = '500ms', memory = '32MiB', calls = 50, output_size = '1MiB' }";
    let project = Project::new(service_config(limits, &server.config()));
    let host = Serving::start(&project);
    let submit =
        |code: &str| host.send("scripts", "POST /scripts", json!({ "code": code }).to_string());
    for (code, explanation) in [
        ("for (;;) {}", "limits.cpu_time"),
        ("for (;;) try { for (;;) await null } catch {}", "limits.cpu_time"),
        ("await new Promise(function again() { setTimeout(again) })", "limits.cpu_time"),
        ("/^(a+)+$/.test('a'.repeat(60) + '!')", "limits.cpu_time"),
        ("export const pack = { name: 'p' }; for (;;) {}", "limits.cpu_time"),
        ("throw { get message() { for (;;) {} } }", "limits.cpu_time"),
        (
            "const all = []; for (;;) try { all.push(new Uint8Array(1e6)) } catch {}",
            "limits.memory",
        ),
        ("'x'.repeat(2e6)", "limits.output_size"),
        ("await new Promise(() => setInterval(() => {}))", "limits.calls"),
        ("await new Promise(() => {})", "nothing will ever settle"),
        ("const f = () => f() + 1; f()", "RangeError"),
        ("JSON.parse('['.repeat(1e5))", "stack"),
        ("const a = []; a.push(a); a", "stack"),
        (&"(".repeat(100_000), "stack"),
        (&format!("let a: {}", "A<".repeat(100_000)), "stack"),
        ("await import('/etc/passwd')", "cannot import"),
        ("Array.prototype.map = Object.entries = null; throw new Error()", "node_failed"),
    ] {
        assert_contains!(error_of(&submit(code).is(200).json()), explanation);
    }
    let refused = submit(&" ".repeat((1 << 20) + 1));
    assert_eq!(refused.refusal(), "400 validation_error");
    assert_contains!(refused.body, "larger than 1 MiB");

    submit("globalThis.left = Object.prototype.left = 1").is(200);
    assert_eq!(
        submit("[typeof left, typeof {}.left, typeof natives]").json()["output"],
        json!(["undefined", "undefined", "undefined"])
    );
}
