//! The proxies and load balancers that stand between the host and its servers.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use packhost_tests::*;
use serde_json::{Value, json};

fn behind(nginx: &Nginx, authority: &Authority, more: &str) -> Project {
    let project =
        Project::new(format!("[servers.s]\nurl = {:?}\nca_file = 'ca.pem'\n{more}", nginx.url()));
    project.write("ca.pem", authority.pem());
    project
}

#[test]
fn ten_thousand_writes_through_nginx_and_its_reloads_each_run_once() {
    const WRITES: usize = 10_000;
    let server = Scripted::on_call(|request| Act::text(&request.args()["n"]));
    let authority = Authority::default();
    let nginx = Nginx::start(server.port(), &authority);
    let project = behind(&nginx, &authority, "timeout = '5m'\n[limits]\ncpu_time = '5m'");
    let writes: Vec<_> = (0..WRITES).map(|n| call("write", json!({ "n": n }))).collect();
    let batches: Value = writes.chunks(1000).map(|chunk| batch(chunk.to_vec())).collect();

    let mut run = project.spawn_steps(batches, &["--quiet"]);
    let mut reloads = 0;
    while !run.has_ended() {
        std::thread::sleep(Duration::from_millis(300));
        nginx.reload();
        reloads += 1;
    }
    let seen = run.wait().succeeded().json();
    let answers = seen.as_array().unwrap().iter().flat_map(|batch| batch.as_array().unwrap());
    assert!(answers.map(Seen::text).eq((0..WRITES).map(|n| n.to_string())));
    assert_eq!(server.calls("write"), WRITES);
    let connections = nginx.connections();
    assert!(reloads > 1 && connections.len() >= WRITES / 1000);
    assert!(connections.iter().all(|connection| connection.starts_with("HTTP/2")));
}

#[test]
fn a_write_that_nginx_had_passed_on_when_it_stopped_is_unknown_and_not_sent_again() {
    let server = Scripted::on_call(|_| Act::Hang);
    let authority = Authority::default();
    let nginx = Nginx::start(server.port(), &authority);
    let project = behind(&nginx, &authority, "");
    let run = project.spawn_steps(json!([call("write", json!({}))]), &[]);
    eventually("the write arrives", || server.calls("write") == 1);
    nginx.reload();
    drop(nginx);
    assert_eq!(run.wait().succeeded().json()[0].failure(), AMBIGUOUS);
    assert_eq!(server.calls("write"), 1);
}

#[test]
fn a_handshake_that_is_closed_or_reset_is_tried_again() {
    let server = Scripted::plain();
    let authority = Authority::default();
    let nginx = Nginx::start(server.port(), &authority);
    let link = Link::to(nginx.port(), Duration::ZERO, f64::MAX);
    link.cut_next(&[1, 1 << 16, 1, 1 << 16]);
    let url = format!("https://localhost:{}/mcp", link.port());
    let project = Project::new(format!("[servers.s]\nurl = {url:?}\nca_file = 'ca.pem'"));
    project.write("ca.pem", authority.pem());
    assert_eq!(project.steps(json!([call("write", json!({}))]))[0].text(), "call 1");
    assert_eq!(server.calls("write"), 1);
}

#[test]
fn an_idle_http_2_connection_is_used_again() {
    let server = Scripted::plain();
    let authority = Authority::default();
    let nginx = Nginx::start(server.port(), &authority);
    let write = call("write", json!({}));
    behind(&nginx, &authority, "").steps(json!([write, { "sleep": 5000 }, write]));
    assert_eq!((server.calls("write"), nginx.connections().len()), (2, 1));
}

#[test]
fn an_idle_http_1_connection_is_kept_as_the_server_or_the_config_says() {
    for (announced, setting, is_kept) in [
        ("max=100", "", false),
        ("timeout=30", "", true),
        ("max=100", "keep_alive = '30s'", true),
        ("timeout=2", "keep_alive = '30s'", false),
    ] {
        let server =
            Scripted::start(move |request| Act::Default.header(request, "keep-alive", announced));
        let read = call("read", json!({}));
        Project::new(server.config() + setting).steps(json!([read, { "sleep": 2100 }, read]));
        let received = server.received();
        let (last, earlier) = received.split_last().unwrap();
        let was_used = earlier.iter().any(|request| request.connection == last.connection);
        assert_eq!(was_used, is_kept, "{announced} {setting}");
    }
}

fn compressed(function: &str, text: &str) -> Vec<u8> {
    let script = format!("process.stdout.write(zlib.{function}Sync(fs.readFileSync(0)))");
    let mut command = Command::new(node());
    let mut node =
        command.args(["-e", &script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    node.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    node.wait_with_output().unwrap().stdout
}

#[test]
fn a_compressed_reply_arrives_unaltered_and_is_bounded_after_decoding() {
    const RESULT: &str = r#"{"content":[], "n":1.0,"é":"\u00e9"}"#;
    for (encoding, function) in [
        ("gzip", "gzip"),
        ("deflate", "deflate"),
        ("br", "brotliCompress"),
        ("zstd", "zstdCompress"),
    ] {
        let server = Scripted::on_call(move |request| {
            let (media_type, text) = match request.tool() {
                "json" => ("application/json", request.answer(RESULT)),
                "events" => ("text/event-stream", format!("data: {}\n\n", request.answer(RESULT))),
                _ => ("application/json", request.answer(RESULT) + &" ".repeat(2 << 20)),
            };
            Act::Encoded { media_type, encoding, body: compressed(function, &text) }
        });
        let seen = Project::new(server.config() + "max_reply_size = '1MiB'")
            .steps(json!(["json", "events", "bomb"].map(|tool| call(tool, json!({})))));
        assert_eq!([seen[0].raw(), seen[1].raw()], [RESULT; 2], "{encoding}");
        assert_eq!(seen[2]["details"]["reason"], "reply-too-large");
    }
}

#[test]
fn cookies_last_as_long_as_their_session() {
    let server = Scripted::start(|request| match (request.method(), request.tool()) {
        ("initialize", _) => Act::legacy(request).header(
            request,
            "set-cookie",
            format!("node{}=a; Path=/; HttpOnly", request.count),
        ),
        (_, "expire") if request.count == 1 => Act::status(404),
        ("tools/call", _) => Act::text(request.header("cookie")),
        _ => Act::legacy(request),
    });
    let seen = Project::new(server.config() + "headers.Cookie = 'own=1'")
        .steps(json!([call("write", json!({})), call("expire", json!({}))]));
    assert_eq!([seen[0].text(), seen[1].text()], ["own=1; node1=a", "own=1; node2=a"]);
}

#[test]
fn tenants_share_no_cookie() {
    let server = Scripted::start(|request| {
        Act::Default.header(request, "set-cookie", format!("who={}", request.header("x-who")))
    });
    let grants =
        "[tenants.a.servers.s]\nheaders.x-who = 'a'\n[tenants.b.servers.s]\nheaders.x-who = 'b'";
    let project = Project::new(server.config() + grants);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let host = project.host_builder().build().await.unwrap();
        for name in ["a", "b", "a"] {
            let tenant = host.tenant(name).await.unwrap();
            tenant.call(packhost::ToolCall::new("s", "read")).await.unwrap().unwrap();
        }
        host.shutdown().await;
    });
    let pair =
        |request: &Received| format!("{} {}", request.header("x-who"), request.header("cookie"));
    let pairs: BTreeSet<_> = server.received().iter().map(pair).collect();
    assert_eq!(Vec::from_iter(pairs), ["a ", "a who=a", "b ", "b who=b"]);
}

#[test]
fn a_socks_proxy_is_used_and_its_password_is_not_shown() {
    let server = Scripted::plain();
    let proxy = Socks::start("hunter2");
    // This address reaches the test's own server, and yet is not loopback, which no proxy is used for.
    let config = format!(
        "[servers.s]\nurl = 'http://0.0.0.0:{}/mcp'\nallow_insecure_http = true",
        server.port()
    );
    let call_through = |scheme: &str, password: &str| {
        let url = format!("{scheme}://me:{password}@127.0.0.1:{}", proxy.port);
        Project::new(&config).env("ALL_PROXY", url).run(&["call", "s", "write", "--json", "-v"])
    };
    let refused = call_through("socks5", "hunter3").exited(1);
    assert_eq!(refused.json()["error"]["details"]["retry"], "safe");
    assert!(server.received().is_empty() && !format!("{refused:?}").contains("hunter3"));
    call_through("socks5", "hunter2").succeeded();
    call_through("socks5h", "hunter2").succeeded();
    assert_eq!(server.calls("write"), 2);
}
