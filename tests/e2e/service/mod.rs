//! `packhost serve`.

mod access;
mod agents;
mod connections;
mod failover;
mod fairness;
mod hosts;
mod listings;
mod memory;
mod openwop;
mod operations;
mod uploads;
mod waits;

use packhost_tests::*;

const PROBE: &str = "private.test.probe.steps";

/// A config with the probe and hostile packs, the operator `root`, and the tenants `a` and `b`.
/// The server's rules go in `top`, as `servers.s.…`. Each key's name is its secret. `a` and `b` have every scope and the server `s`.
fn config(top: &str, server: &Scripted, more: &str) -> String {
    let all = "['runs', 'tools', 'packs', 'signals', 'state', 'schedules', 'reconcile-result', 'reconcile-error']";
    format!(
        "listen = '127.0.0.1:0'\npacks = {:?}\noperators = [{{ {} }}]\n{top}\n{}
         [tenants.a]\nkeys = [{{ {}, scopes = {all} }}, {{ {}, scopes = ['approve'] }}, {{ {}, scopes = ['reconcile-error'] }}]\nservers.s = {{}}
         [tenants.b]\nkeys = [{{ {}, scopes = {all} }}]\nservers.s = {{ tools = ['read', 'write'] }}\n{more}",
        ["probe", "hostile"].map(pack),
        key_line("root"),
        server.config().replace("[servers.s]", "").replace("\n", "\nservers.s.").trim_end_matches("servers.s."),
        key_line("a"),
        key_line("a-approver"),
        key_line("a-errors"),
        key_line("b"),
    )
}

fn serve(top: &str, server: &Scripted, more: &str) -> (Project, Serving) {
    let project = Project::new(config(top, server, more));
    let host = Serving::start(&project);
    (project, host)
}
