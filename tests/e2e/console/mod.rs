//! `/console` in a real browser, and the routes that it needs.

mod browser;
mod history;
mod servers;

use packhost_tests::*;
use serde_json::json;

const PROBE: &str = "private.test.probe.steps";
const MARKUP: &str = "<img src=x onerror=pwned=1><b>bold</b><script>pwned=1</script>";

/// `lost` never answers, `fails` has an error, and `asks` has a question.
fn bank() -> Scripted {
    Scripted::start(|request| match (request.method(), request.tool()) {
        ("tools/list", _) => {
            let to = json!({ "type": "string", "description": "The beneficiary" });
            let transfer = json!({
                "name": "transfer",
                "description": "Moves money\nbetween two accounts.",
                "inputSchema": { "type": "object", "properties": { "to": to } },
            });
            let write = json!({ "name": "write", "description": format!("about {MARKUP}"), "inputSchema": {} });
            Act::tools(json!([transfer, write, { "name": "lost", "inputSchema": {} }]))
        }
        (_, "asks") if request.count == 1 => question(),
        (_, "lost") => Act::close(),
        (_, "fails") => Act::result(json!({ "content": [], "isError": true })),
        (_, MARKUP) => Act::text(format!("result {MARKUP}")),
        _ => Act::Default,
    })
}

fn question() -> Act {
    let speeds = json!([{ "const": "s", "title": "Next week" }, { "const": "f", "title": "Within the hour" }]);
    let ways =
        json!([{ "const": "m", "title": "By e-mail" }, { "const": "t", "title": "By text" }]);
    let properties = json!({
        "amount": { "type": "integer", "title": "Amount", "minimum": 1 },
        "notify": { "type": "array", "items": { "anyOf": ways } },
        "speed": { "type": "string", "title": "Speed", "oneOf": speeds },
        "sure": { "type": "boolean" },
    });
    let schema =
        json!({ "type": "object", "properties": properties, "required": ["amount", "speed"] });
    let params = json!({ "message": "How much?", "requestedSchema": schema });
    let requests = json!({ "q": { "method": "elicitation/create", "params": params } });
    Act::result(
        json!({ "resultType": "input_required", "inputRequests": requests, "requestState": "1" }),
    )
}

/// The operator `root`, and the tenants `a` and `b` with the server `s`, whose table is `server`.
/// Each key's name is its secret: `a` has every scope, and `approver` and `settler` have one each.
fn config(server: &str, more: &str) -> String {
    let all = "['runs', 'scripts', 'tools', 'packs', 'approve', 'schedules', 'logins', 'reconcile-result']";
    let [root, a, approver, settler] = ["root", "a", "approver", "settler"].map(key_line);
    format!(
        "listen = '127.0.0.1:0'\nlease = '30s'\nmax_upload_size = '2MiB'\npacks = [{:?}]\noperators = [{{ {root} }}]
         {server}elicitation = 'ask'
         tools.'{MARKUP}'.approval = 'always'
         rules = [{{ tool = 'transfer', when = 'args.amount > 500', then = 'ask', reason = 'Large transfers need a second pair of eyes' }}]
         [tenants.b]\nservers.s = {{}}
         [tenants.a]\nservers.s = {{}}
         keys = [{{ {a}, scopes = {all} }}, {{ {approver}, scopes = ['approve'] }}, {{ {settler}, scopes = ['reconcile-error'] }}]
         {more}",
        pack("probe"),
    )
}
