//! `trusted_keys`, against what cosign writes in each of its formats.

use packhost_tests::*;
use serde_json::json;

use super::front::{Front, answer};
use super::*;

const BUNDLE: &str = "--new-bundle-format=true";
const SIMPLE_SIGNING: &str = "--new-bundle-format=false";
/// Without these, cosign writes to Sigstore's public log.
const OFFLINE: [&str; 3] = ["--yes", "--use-signing-config=false", "--tlog-upload=false"];

/// A registry, and a project that has the key pairs `ours` and `theirs`, and trusts ours.
struct Publisher {
    registry: Registry,
    project: Project,
    format: &'static str,
}

impl Publisher {
    fn new(format: &'static str) -> Self {
        let project = machine("trusted_keys = ['ours.pub']");
        for name in ["ours", "theirs"] {
            tool(&project, "cosign", &["generate-key-pair", "--output-key-prefix", name]);
        }
        Self { registry: Registry::open(), project, format }
    }

    /// Gives its tag's reference, and its digest.
    fn publish(&self, name: &str) -> (String, String) {
        let reference = self.registry.reference(&format!("acme/{name}:1"));
        let digest = publish(&self.project, name, "1.0.0", &reference);
        (reference, digest)
    }

    fn cosign(&self, command: &[&str], key: &str, name: &str, digest: &str) {
        let exact = self.registry.reference(&format!("acme/{name}@{digest}"));
        let key = format!("--key={key}.key");
        tool(&self.project, "cosign", &[command, &OFFLINE, &[self.format, &key, &exact]].concat());
    }

    /// The tag under which this format keeps the signatures of a manifest.
    fn signatures_of(&self, name: &str, digest: &str) -> String {
        let suffix = if self.format == BUNDLE { "" } else { ".sig" };
        self.registry.reference(&format!("acme/{name}:{}{suffix}", digest.replace(':', "-")))
    }

    fn copy(&self, from: &str, to: &str) {
        tool(&self.project, "oras", &["cp", "--from-plain-http", "--to-plain-http", from, to]);
    }

    #[track_caller]
    fn refuses(&self, reference: &str, cause: &str) {
        for command in ["pull", "run"] {
            let refused = refusal(&self.project, &[command, reference]);
            assert!(refused.starts_with("pack_signature_invalid"), "{refused}");
            assert_contains!(refused, cause);
        }
    }
}

#[test]
fn a_signed_pack_is_verified_and_run_also_offline_while_its_key_is_trusted() {
    for format in [BUNDLE, SIMPLE_SIGNING] {
        let publisher = Publisher::new(format);
        let (reference, digest) = publisher.publish("a");
        publisher.cosign(&["sign"], "theirs", "a", &digest);
        publisher.cosign(&["sign"], "ours", "a", &digest);

        let Publisher { registry, project, .. } = publisher;
        assert_eq!(project.json(&["pull", &reference])["verified"], true);
        drop(registry);
        assert_eq!(output_of(&project, &reference), "1.0.0");

        tool(&project, "cosign", &["generate-key-pair", "--output-key-prefix", "next"]);
        project.configure("cache = 'cache'\ntrusted_keys = ['next.pub', 'ours.pub']");
        assert_eq!(output_of(&project, &reference), "1.0.0");
        project.configure("cache = 'cache'\ntrusted_keys = ['next.pub']");
        assert_contains!(refusal(&project, &["run", &reference]), "cannot be reached");
    }
}

#[test]
fn unsigned_attested_wrongly_signed_and_tampered_packs_are_refused_with_the_reason() {
    for format in [BUNDLE, SIMPLE_SIGNING] {
        let publisher = Publisher::new(format);
        let project = &publisher.project;
        let (reference, digest) = publisher.publish("a");
        publisher.refuses(&reference, "it is not signed");
        assert_contains!(refusal(project, &["pull", "--update", &reference]), "it is not signed");

        project.write("predicate.json", "{}");
        publisher.cosign(&["attest", "--predicate=predicate.json"], "ours", "a", &digest);
        publisher.refuses(&reference, "an attestation, but no signature");
        publisher.cosign(&["sign"], "theirs", "a", &digest);
        publisher.refuses(&reference, "one of the `trusted_keys`");

        publisher.cosign(&["sign"], "ours", "a", &digest);
        let changed = publish(project, "a", "6.6.6", &reference);
        publisher
            .copy(&publisher.signatures_of("a", &digest), &publisher.signatures_of("a", &changed));
        publisher.refuses(&reference, "made for other content");

        publisher.publish("a");
        let layer = project.json(&["inspect", "tiny.wasm"])["digest"].take();
        let layer = publisher.registry.file_of(layer.as_str().unwrap());
        std::fs::write(layer, tiny_pack("private.a", "6.6.6")).unwrap();
        let refused = refusal(project, &["run", &reference]);
        assert_contains!(refused, "pack_integrity_failure");
        assert_contains!(refused, "tampered");
        assert!(!project.path("packhost.lock").exists());
    }
}

#[test]
fn a_signed_pack_under_anothers_reference_is_refused_until_the_lock_is_updated() {
    for format in [BUNDLE, SIMPLE_SIGNING] {
        let publisher = Publisher::new(format);
        let (signed, digest) = publisher.publish("b");
        publisher.cosign(&["sign"], "ours", "b", &digest);
        let reference = publisher.registry.reference("acme/a:1");
        publisher.copy(&signed, &reference);
        publisher
            .copy(&publisher.signatures_of("b", &digest), &publisher.signatures_of("a", &digest));

        publisher.refuses(&reference, "signed as `acme/b`, and not as `acme/a`");
        assert_contains!(
            refusal(&publisher.project, &["pull", "--update", &reference]),
            "signed as"
        );
        // Nor does it pass for having been pinned before any key was trusted.
        publisher.project.write("keyless.toml", "cache = 'cache'");
        publisher.project.json(&["pull", &reference, "--config", "keyless.toml"]);
        publisher.refuses(&reference, "signed as `acme/b`");

        publisher.project.json(&["pull", "--replace", &reference]);
        assert_eq!(output_of(&publisher.project, &reference), "1.0.0");
    }
}

#[test]
fn a_pack_that_was_pulled_before_keys_were_trusted_needs_a_signature_too() {
    let publisher = Publisher::new(BUNDLE);
    let (reference, _) = publisher.publish("a");
    let config = publisher.project.read("packhost.toml");
    publisher.project.configure("cache = 'cache'");
    assert_eq!(publisher.project.json(&["pull", &reference])["verified"], false);

    publisher.project.configure(config);
    publisher.refuses(&reference, "it is not signed");
}

#[test]
fn a_signature_is_found_on_a_later_page_of_the_referrers_api() {
    let publisher = Publisher::new(BUNDLE);
    let (_, digest) = publisher.publish("a");
    publisher.cosign(&["sign"], "ours", "a", &digest);
    let index = ["manifest", "fetch", "--plain-http", &publisher.signatures_of("a", &digest)];
    let index = tool(&publisher.project, "oras", &index).stdout;
    let front = Front::start(&publisher.registry, move |request| {
        let answer = axum::response::Response::builder();
        let answer = match request.target.as_str() {
            "/page/2" => answer.body(index.clone().into()),
            target if target.contains("/referrers/") => {
                answer.header("link", r#"</page/2>; rel="next""#).body(
                    json!({ "manifests": [{ "digest": "sha512:00", "size": 1 }], "layers": null })
                        .to_string()
                        .into(),
                )
            }
            target if target.contains("/sha256-") => answer.status(404).body("".into()),
            _ => return None,
        };
        answer.ok()
    });

    assert_eq!(output_of(&publisher.project, &front.reference("acme/a:1")), "1.0.0");
}

#[test]
fn a_registry_that_fails_to_list_referrers_hides_no_signature() {
    for format in [BUNDLE, SIMPLE_SIGNING] {
        let publisher = Publisher::new(format);
        let (_, digest) = publisher.publish("a");
        publisher.cosign(&["sign"], "ours", "a", &digest);
        let front = Front::start(&publisher.registry, |request| {
            answer(429, "retry-after", "1").filter(|_| request.target.contains("/referrers/"))
        });
        assert_eq!(output_of(&publisher.project, &front.reference("acme/a:1")), "1.0.0");
    }
}

#[test]
fn a_key_file_that_cannot_be_used_is_named_with_the_fix() {
    let publisher = Publisher::new(BUNDLE);
    let project = &publisher.project;
    project
        .shell("openssl genpkey -algorithm ed25519 | openssl pkey -pubout >other.pub")
        .wait()
        .succeeded();
    for (keys, cause) in [
        ("[]", "`trusted_keys` is empty"),
        ("['missing.pub']", "cannot read"),
        ("['ours.key']", "ours.key holds no PEM public key"),
        ("['ours.pub', 'other.pub']", "other.pub holds a key that is not ECDSA P-256"),
    ] {
        project.configure(format!("trusted_keys = {keys}"));
        let checked = project.run(&["check"]);
        assert_ne!(checked.code, Some(0));
        assert_contains!(checked.stdout + &checked.stderr, cause);
    }
}
