//! Registries that are slow, broken or hostile.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use packhost_tests::*;
use serde_json::json;

use super::front::{Front, answer};
use super::*;

type Chunk = std::io::Result<Bytes>;

fn endless() -> Option<Response> {
    let chunks = stream::repeat_with(|| Chunk::Ok(Bytes::from_static(&[b' '; 1 << 16])));
    Some(Response::new(Body::from_stream(chunks)))
}

#[test]
fn every_answer_is_bounded_and_checked_by_its_digest() {
    let registry = Registry::open();
    let project = machine("");
    let digest = publish(&project, "a", "1.0.0", &registry.reference("acme/a:1"));
    let huge = json!({ "layers": [{ "mediaType": "application/wasm", "digest": digest, "size": 1_u64 << 40 }] });
    let front = Front::start(&registry, move |asked| match asked.target.rsplit('/').next()? {
        _ if asked.target.contains("/blobs/") => endless(),
        "endless" => endless(),
        "huge" => Some(huge.to_string().into_response()),
        "loop" => answer(307, "location", "loop"),
        "busy" => answer(429, "retry-after", "1"),
        "page" => Some("<html>".into_response()),
        last if last.starts_with("sha256:") => Some("{}".into_response()),
        _ => None,
    });

    for (name, cause) in [
        (format!("acme/a@{digest}"), "manifest does not match its digest"),
        ("acme/a:1".into(), "layer does not match its digest"),
        ("acme/a:endless".into(), "manifest is larger than 4.0 MiB"),
        ("acme/a:huge".into(), "larger than 256.0 MiB"),
        ("acme/a:loop".into(), "redirects more than 10 times"),
        ("acme/a:busy".into(), "429 Too Many Requests"),
        ("acme/a:page".into(), "manifest is malformed"),
    ] {
        assert_contains!(refusal(&project, &["pull", &front.reference(&name)]), cause);
    }
    assert!(!project.path("packhost.lock").exists());
}

#[test]
fn a_slow_pull_shows_progress_and_leaves_nothing_if_it_is_cut_off() {
    let registry = Registry::open();
    let project = machine("");
    let digest = publish(&project, "a", "1.0.0", &registry.reference("acme/a:1"));
    let front = Front::start(&registry, |asked| {
        let trickle = stream::iter(0..200).then(|_| async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            Chunk::Ok(Bytes::from_static(b"\0"))
        });
        asked.target.contains("/blobs/").then(|| Response::new(Body::from_stream(trickle)))
    });
    project.write("a.wasm", "the old one");

    let pull = project.spawn(&["pull", &front.reference("acme/a:1"), "--out", "a.wasm"]);
    pull.wait_for(" B of ");
    pull.kill();

    assert_eq!(project.read("a.wasm"), "the old one");
    assert!(!project.path("packhost.lock").exists());
    let kept = std::fs::read_dir(project.path("cache/pulled")).unwrap();
    let kept: Vec<_> = kept.map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(kept, [digest.trim_start_matches("sha256:")], "only the manifest, which is whole");
}
