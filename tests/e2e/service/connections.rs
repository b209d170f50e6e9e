//! What load balancers and slow links need of the listener.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use packhost_tests::*;
use serde_json::json;

use super::{PROBE, serve};

fn connect(host: &Serving) -> BufReader<TcpStream> {
    let socket = TcpStream::connect(&host.address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    BufReader::new(socket)
}

/// Makes a request whose response has no body, and gives its status line.
fn ask(socket: &mut BufReader<TcpStream>) -> String {
    socket.get_mut().write_all(b"HEAD /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let head: Vec<_> =
        socket.lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    head.first().cloned().unwrap_or_default()
}

#[test]
fn an_idle_connection_outlasts_the_limit_on_a_slow_head() {
    let (_project, host) = serve("request_timeout = '1s'", &Scripted::plain(), "");
    let mut socket = connect(&host);
    assert_eq!(ask(&mut socket), "HTTP/1.1 200 OK");
    sleep(Duration::from_secs(3));
    assert_eq!(ask(&mut socket), "HTTP/1.1 200 OK");

    sleep(Duration::from_millis(100));
    socket.get_mut().write_all(b"GET /openapi.json HT").unwrap();
    assert_eq!(socket.read(&mut [0]).unwrap(), 0);
}

#[test]
fn an_idle_connection_is_closed_at_last() {
    let (_project, host) =
        serve("idle_timeout = '2s'\nrequest_timeout = '1h'", &Scripted::plain(), "");
    let mut socket = connect(&host);
    assert_eq!(ask(&mut socket), "HTTP/1.1 200 OK");
    assert_eq!(socket.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_body_that_keeps_moving_may_take_longer_than_the_request_timeout() {
    let (_project, host) = serve("request_timeout = '2s'", &Scripted::plain(), "");
    let body = json!({ "workflowId": PROBE, "inputs": [] }).to_string();
    let mut socket = connect(&host);
    let head = format!(
        "POST /runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer a\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    socket.get_mut().write_all(head.as_bytes()).unwrap();
    for byte in body.bytes() {
        sleep(Duration::from_millis(100));
        socket.get_mut().write_all(&[byte]).unwrap();
    }
    assert_eq!(socket.lines().next().unwrap().unwrap(), "HTTP/1.1 201 Created");
}

#[test]
fn a_trace_is_passed_on_with_its_state() {
    const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let server = Scripted::plain();
    let (_project, host) = serve("", &server, "");
    for parent in [PARENT, "not one"] {
        let request = format!(
            "POST /invoke/{PROBE}\ntraceparent: {parent}\ntracestate: a=1\ntracestate: b=2"
        );
        host.send("a", &request, json!([call("read", json!({}))]).to_string()).is(200);
    }
    let calls = server.requests("tools/call");
    let meta = &calls[0].params()["_meta"];
    assert_eq!([&meta["traceparent"], &meta["tracestate"]], [PARENT, "a=1,b=2"]);
    assert!(!calls[1].body.contains("trace"));
}
