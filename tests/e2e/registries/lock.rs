//! `packhost.lock` decides what a tag means.

use packhost_tests::*;
use serde_json::Value;

use super::*;

#[test]
fn a_tag_that_moved_is_refused_until_the_lock_is_updated() {
    let registry = Registry::open();
    let project = machine("");
    let reference = registry.reference("acme/a:stable");
    let first = publish(&project, "a", "1.0.0", &reference);
    assert_contains!(project.run(&["run", &reference]).succeeded().stderr, "is now pinned");
    let lock = project.read("packhost.lock");
    assert_eq!(lock.parse::<Value>().unwrap()["packs"][&reference]["digest"], first);

    let second = publish(&project, "a", "2.0.0", &reference);
    assert_eq!(output_of(&project, &reference), "1.0.0");
    forget_cache(&project);
    assert_eq!(output_of(&project, &reference), "1.0.0", "it is fetched by its digest");
    let refused = refusal(&project, &["pull", &reference]);
    for part in ["pack_integrity_mismatch", &first, &second, "pull --update"] {
        assert_contains!(refused, part);
    }

    let exact = registry.reference(&format!("acme/a@{first}"));
    tool(&project, "oras", &["manifest", "delete", "--force", "--plain-http", &exact]);
    forget_cache(&project);
    assert_contains!(refusal(&project, &["run", &reference]), "no longer has");
    assert_eq!(project.read("packhost.lock"), lock);

    let updated = project.run(&["pull", "--update", &reference]).succeeded();
    assert_contains!(updated.stderr, r#"+      "version": "2.0.0""#);
    assert_eq!(output_of(&project, &reference), "2.0.0");
}

#[test]
fn a_tag_must_hold_the_pack_that_its_repository_is_known_for() {
    let registry = Registry::open();
    let project = machine("");
    let [first, second, other] =
        ["1", "2", "3"].map(|tag| registry.reference(&format!("acme/a:{tag}")));
    publish(&project, "a", "1.0.0", &first);
    publish(&project, "a", "2.0.0", &second);
    publish(&project, "b", "3.0.0", &other);

    assert_eq!([output_of(&project, &first), output_of(&project, &second)], ["1.0.0", "2.0.0"]);
    assert_contains!(refusal(&project, &["run", &other]), "it is the pack `private.b`");
    project.json(&["pull", "--replace", &other]);
    assert_eq!(output_of(&project, &other), "3.0.0");

    publish(&project, "b", "3.0.0", &first);
    assert_contains!(
        refusal(&project, &["pull", "--update", &first]),
        "it is the pack `private.b`"
    );
    assert_eq!(output_of(&project, &first), "1.0.0");
}

#[test]
fn a_pulled_pack_works_offline_and_a_damaged_cache_is_never_used() {
    let registry = Registry::open();
    let project = machine("");
    let reference = registry.reference("acme/a:1");
    let digest = publish(&project, "a", "1.0.0", &reference);
    let exact = registry.reference(&format!("acme/a@{digest}"));
    assert_eq!(output_of(&project, &exact), "1.0.0");
    assert!(!project.path("packhost.lock").exists(), "a digest pins itself");
    project.json(&["pull", &reference]);
    let damage = || {
        for entry in std::fs::read_dir(project.path("cache/pulled")).unwrap() {
            std::fs::write(entry.unwrap().path(), tiny_pack("private.a", "6.6.6")).unwrap();
        }
    };

    damage();
    assert_eq!(output_of(&project, &reference), "1.0.0");
    drop(registry);
    assert_eq!([output_of(&project, &reference), output_of(&project, &exact)], ["1.0.0"; 2]);
    let offline = project.run(&["pull", &reference, "--out", "a.wasm"]).succeeded();
    assert_contains!(offline.stderr, "has moved is not known");
    damage();
    assert_contains!(refusal(&project, &["run", &reference]), "cannot be reached");
}

#[test]
fn pulls_at_once_lose_no_entry_and_keep_the_servers_pins() {
    let registry = Registry::open();
    let server = Peer::start("common", "json");
    let project = machine(&server.config());
    project.json(&["pin", "s"]);
    let lock = || project.read("packhost.lock").parse::<Value>().unwrap();
    let before = lock();
    assert_eq!(before["version"], 1, "release 0.1.0 reads a lock with no packs");

    let references = ["a", "b", "c", "d"].map(|name| registry.reference(&format!("acme/{name}:1")));
    references.iter().for_each(|it| drop(publish(&project, "a", "1.0.0", it)));
    let pulls = references.each_ref().map(|reference| project.spawn(&["pull", reference]));
    pulls.into_iter().for_each(|pull| drop(pull.wait().succeeded()));
    project.json(&["pin", "s"]);

    assert_eq!(lock()["packs"].as_object().unwrap().len(), 4);
    assert_eq!(lock()["servers"], before["servers"]);
}
