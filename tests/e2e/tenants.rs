//! Tenants have their own grants, credentials, settings, processes and ledgers.

use packhost::{ErrorKind, ToolCall};
use packhost_tests::*;
use serde_json::json;

#[test]
fn a_tenant_reaches_only_what_it_was_granted_with_its_own_credential() {
    let server = Scripted::on_call(|request| Act::text(request.header("authorization")));
    let tenants = "bearer.env = 'SHARED'
        [tenants.own.servers.s]\nbearer.env = 'OWN'\ntools = ['read']
        [tenants.own.settings.'private.test.probe']\nmine = true
        [tenants.sharing.servers.s]\nshared_credential = true
        [tenants.none.limits]\ncalls = 4";
    let project = Project::new(server.config() + tenants).env("SHARED", "shared").env("OWN", "own");
    let steps = json!([call("read", json!({})), call("write", json!({})), { "read": ["s", "u"] }, "settings"]);
    let as_tenant =
        |name| project.spawn_steps(&steps, &["--tenant", name]).wait().succeeded().json();

    let own = as_tenant("own");
    assert_eq!((own[0].text(), &own[3]), ("Bearer own".into(), &json!(r#"{"mine":true}"#)));
    assert_eq!([own[1].failure(), own[2].failure()], ["refused forbidden none never"; 2]);
    let sharing = as_tenant("sharing");
    assert_eq!((sharing[1].text(), &sharing[3]), ("Bearer shared".into(), &json!("{}")));
    assert_eq!(as_tenant("none")[0], json!({ "not_found": "s" }));
    assert_contains!(
        project
            .spawn_steps(json!(vec![&steps[0]; 5]), &["--tenant", "none"])
            .wait()
            .exited(1)
            .stderr,
        "limits.calls"
    );
    assert_contains!(
        project.run(&["call", "s", "read"]).exited(2).stderr,
        "--tenant: none, own, sharing"
    );
}

#[tokio::test]
async fn tenants_share_no_process_key_or_record() {
    let project = Project::new(faulty_stdio(&[]) + "[tenants.a.servers.s]\n[tenants.b.servers.s]");
    let host = project.host_builder().build().await.unwrap();
    let (a, b) = (host.tenant("a").await.unwrap(), host.tenant("b").await.unwrap());
    let pid = || ToolCall::new("s", "pid").idempotency_key("same");
    assert_ne!(a.call(pid()).await.unwrap().unwrap(), b.call(pid()).await.unwrap().unwrap());

    let run = a
        .run(&host.load_pack_file(pack("probe")).await.unwrap(), "steps", json!([]))
        .await
        .unwrap()
        .run_id;
    let effect = a.effects(None, 10).await.unwrap().remove(0).effect_id;
    assert_eq!((b.effects(None, 10).await.unwrap().len(), b.runs(10).await.unwrap().len()), (1, 0));
    let errors = [
        b.effect(&effect).await.err(),
        b.run_details(&run).await.err(),
        b.resume(&run).await.err(),
        b.cancel(&run).await.err(),
    ];
    assert_eq!(errors.map(|error| error.unwrap().kind()), [ErrorKind::NotFound; 4]);
    host.shutdown().await;
}

#[test]
fn a_secret_in_a_shared_url_works_and_is_warned_of() {
    let server = Scripted::plain();
    let url = server.url();
    let project = Project::new(format!(
        "listen = '127.0.0.1:0'\n[servers.s]\nurl = '{url}?api_key=hunter2'
         [tenants]\nshares.servers.s = {{}}\nmeans_to.servers.s.shared_credential = true\nowns.servers.s.url = '{url}?api_key=own'"
    ));
    project.run(&["call", "s", "write", "--tenant", "shares"]).succeeded();

    let checked = project.run(&["check"]).succeeded();
    let served = Serving::start(&project).process.kill();

    for said in [checked.stdout + &checked.stderr, served.stderr] {
        let warnings: Vec<_> =
            said.lines().filter(|line| line.contains("shared_credential")).collect();
        assert_eq!(warnings.len(), 1, "{said}");
        assert_contains!(warnings[0], "shares");
        assert_contains!(warnings[0], "`api_key`");
        assert!(!said.contains("hunter2"));
    }
}
