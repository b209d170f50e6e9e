//! A platform that runs without restarts: rules, stored tenants, reloads, erasure, usage and traces.

mod erasure;
mod reload;
mod rules;
mod stored_tenants;
mod traces;
mod usage;

use std::io::{Read, Write};
use std::net::TcpStream;

use packhost_tests::*;
use serde_json::{Value, json};

use crate::long_runs::{PROBE, text};

const SCOPES: [&str; 9] =
    ["runs", "tools", "packs", "scripts", "approve", "signals", "state", "schedules", "logins"];

/// A config for `serve` with the probe pack and the operator `root`, and then `more`.
fn config(top: &str, more: &str) -> String {
    format!(
        "listen = '127.0.0.1:0'\npacks = [{:?}]\noperators = [{{ {} }}]\nencryption_key = {{ env = 'KEY' }}\n{top}\n{more}",
        pack("probe"),
        key_line("root"),
    )
}

fn project(database: &Database, top: &str, more: &str) -> Project {
    database.project(config(top, more)).env("KEY", "a".repeat(64))
}

#[track_caller]
fn put(host: &Serving, tenant: &str, table: Value) -> Answer {
    host.send("root", &format!("PUT /tenants/{tenant}"), table.to_string())
}

#[track_caller]
fn issue(host: &Serving, tenant: &str, key: Value) -> String {
    let issued = host.send("root", &format!("POST /tenants/{tenant}/keys"), key.to_string());
    text(&issued.is(201).json()["key"]).to_owned()
}

/// Makes a tenant, and gives a key that has most scopes.
#[track_caller]
fn enrol(host: &Serving, tenant: &str, table: Value) -> String {
    put(host, tenant, table).is(200);
    issue(host, tenant, json!({ "name": "app", "scopes": SCOPES }))
}

#[track_caller]
fn invoke(host: &Serving, key: &str, steps: Value) -> Answer {
    host.send(key, &format!("POST /invoke/{PROBE}"), steps.to_string())
}

/// What the probe saw of each step.
#[track_caller]
fn seen(host: &Serving, key: &str, steps: Value) -> Value {
    invoke(host, key, steps).is(200).json()["output"].take()
}

#[track_caller]
fn await_output(host: &Serving, key: &str, run: &str) -> Value {
    eventually("the run ends", || host.get(key, run)["status"] == "completed");
    host.get(key, &format!("{run}/details"))["output"].take()
}

/// A run's stream of events, whose head has arrived.
fn open_stream(host: &Serving, key: &str, run: &str) -> TcpStream {
    let mut socket = TcpStream::connect(&host.address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let head =
        format!("GET {run}/events HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {key}");
    socket.write_all(format!("{head}\r\n\r\n").as_bytes()).unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.0 200");
    socket
}

/// Keep-alives would let a plain read go on for ever.
#[track_caller]
fn await_end(mut stream: TcpStream) {
    eventually("the stream ends", || stream.read(&mut [0; 1 << 16]).unwrap() == 0);
}
