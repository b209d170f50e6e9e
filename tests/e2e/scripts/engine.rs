//! What the engine has, what it says of what it lacks, and how it is stored.

use packhost_tests::*;
use serde_json::json;

use super::{error, eval, id_of, output};

on_both_stores! {
    scripts_share_one_stored_engine_and_are_purged_with_their_runs,
}

#[test]
fn its_web_apis_give_what_node_gives() {
    let code = r#"(() => {
        const url = new URL("../b?x=1 2#é", "HTTPS://Ｂücher.de:443/a/c");
        url.searchParams.append("y", "ü&");
        const cyclic = { map: new Map([[1, new Date(0)]]), bytes: new Uint8Array([1]), pattern: /a/g };
        cyclic.self = cyclic;
        const clone = structuredClone(cyclic);
        const thrown = (attempt) => { try { return attempt(); } catch (error) { return error.name; } };
        const ascii = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index));
        const words = ascii.flatMap((first) => [first, `${first}a`, `A${first}`, `a${first}B`]);
        return [
            url.href, URL.canParse("nope"), thrown(() => new URL("http://a b")), [...new URLSearchParams("a=%ZZ+b&a")],
            clone.self === clone, clone.map.get(1), clone.bytes[0], clone.pattern.flags, thrown(() => structuredClone(() => {})),
            [...new TextEncoder().encode("é😀\ud800")], new TextDecoder().decode(new Uint8Array([0xef, 0xbb, 0xbf, 0xff, 65])),
            new TextDecoder("utf-16le").decode(new Uint8Array([0xe9, 0])),
            thrown(() => new TextDecoder("utf-8", { fatal: true }).decode(new Uint8Array([0xff]))),
            btoa("é"), atob(" 6Q "), thrown(() => btoa("😀")),
            /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(crypto.randomUUID()),
            crypto.getRandomValues(new BigInt64Array(2)).length, thrown(() => crypto.getRandomValues(new Float32Array(1))),
            "é".normalize("NFD").length, /^\p{Script=Han}+$/u.test("仓库"), "İß".toLowerCase().toUpperCase(),
            ["0000-00-00 00:00:00", "2024-00-10", "2024-01-00", "2024-01-00T00:00Z", "00/00/0000", "2024-10-10", "2024-01-15t10:30:00z", "2024-01-15T10:30:00.1234567891Z"]
                .map((text) => [new Date(text), Date.parse(text)]),
            new (class extends Date {})(0) instanceof Date, new Date(0).constructor === Date, new Error("boom").stack.split("\n")[0],
            words.sort((a, b) => a.localeCompare(b)), new Date("2026-02-03T04:05:06+01:00").toISOString(),
        ];
    })()"#;
    let project = Project::empty();
    let mut in_node = project.command(node());
    in_node.args(["-p", &format!("JSON.stringify({code})")]).env("LC_ALL", "en_US.UTF-8");
    assert_eq!(output(&project, code), Running::start(&mut in_node).wait().succeeded().json());
}

#[test]
fn what_it_lacks_fails_and_says_so() {
    let project = Project::empty();
    for (code, explanation) in [
        ("new Intl.NumberFormat()", "has no Intl"),
        ("(1234.5).toLocaleString()", "has no Intl"),
        ("[new Date()].toLocaleString()", "has no Intl"),
        ("new Date().toLocaleDateString('de')", "has no Intl"),
        ("'é'.localeCompare('f')", "has no Intl"),
        ("'a2'.localeCompare('a10', undefined, { numeric: true })", "has no Intl"),
        ("'I'.toLocaleLowerCase('tr')", "has no Intl"),
        ("fetch('https://example.com')", "has no network"),
        ("require('fs')", "not Node"),
        ("process.env", "not Node"),
        ("await import('node:fs')", "none of Node's modules"),
        ("crypto.subtle.digest()", "no crypto.subtle"),
        ("/(a)/.test('a'); RegExp.$1", "no RegExp.$1"),
        ("[new Set([1])]", "a Set has no JSON form"),
        ("Object.keys(tools)", "cannot be listed"),
    ] {
        assert_contains!(error(&project, code), explanation);
    }
    assert_eq!(output(&project, "typeof Intl + typeof crypto.subtle"), "undefinedundefined");
}

#[test]
fn timers_fire_in_order_on_the_runs_clock() {
    let code = "const seen = [];
        const start = Date.now();
        clearTimeout(setTimeout(() => seen.push('cleared')));
        setTimeout((word) => seen.push(word), 20, 'late');
        setTimeout(() => seen.push('first'));
        setTimeout(() => seen.push('second'), 0);
        queueMicrotask(() => seen.push('job'));
        await new Promise((resolve) => setTimeout(resolve, 30));
        let ticks = 0;
        await new Promise((resolve) => { const id = setInterval(() => ++ticks === 3 && resolve(clearInterval(id))); });
        setTimeout(() => { throw 'never'; }, 1e9);
        return [seen, Date.now() - start >= 33, performance.now() === Date.now() - start];";
    assert_eq!(
        output(&Project::empty(), code),
        json!([["job", "first", "second", "late"], true, true])
    );
}

#[test]
fn console_writes_whole_values_to_the_log() {
    let project = Project::empty();
    let code = r"console.log('%s of', 1, { a: { b: { c: [new Map([[1, 2n]])] } } }); console.error(new RangeError('no'), '\ud800')";
    let run = eval(&project, code);
    assert_eq!(
        project.json(&["runs", id_of(&run)])["log"],
        json!([
            { "level": "info", "message": "1 of { a: { b: { c: [ Map(1) { 1 => 2n } ] } } }" },
            { "level": "error", "message": "RangeError: no \u{fffd}" },
        ])
    );
}

fn scripts_share_one_stored_engine_and_are_purged_with_their_runs(database: Database) {
    let project = database.project("");
    for number in 0..3 {
        assert_eq!(output(&project, &number.to_string()), number);
    }
    project.probing("probe-quickjs").step(json!("now"));
    assert_eq!(database.number("SELECT count(*) FROM engines"), 1);
    assert_eq!(database.number("SELECT count(*) FROM components WHERE length(bytes) < 10000"), 4);
    // So that a host of the last release leaves them alone.
    assert_eq!(database.number("SELECT min(journal_version) FROM runs"), 2);

    database.execute("UPDATE runs SET finished_at = 1; UPDATE packhost_schema SET purged_at = 0");
    output(&database.project(""), "'another'");
    assert_eq!(database.number("SELECT count(*) FROM components"), 1);
}

#[test]
fn a_run_keeps_its_engine_across_an_upgrade() {
    use sha2::{Digest, Sha256};
    let (database, server) = (Database::sqlite(), Scripted::plain());
    let project = database.project(server.config() + "tools.write.approval = 'always'");
    let run = eval(&project, "await tools.s.write(); 'a b'.localeCompare('é')");

    // The store is made to look as an earlier release left it, whose engine worded an error otherwise.
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let mut engine = std::fs::read(in_repository("host/engine.wasm")).unwrap();
    let words = b"this engine has no Intl";
    for at in 0..engine.len() - words.len() {
        if engine[at] == words[0] && engine[at..].starts_with(words) {
            engine[at..at + 4].copy_from_slice(b"that");
        }
    }
    let store = database.connection();
    let stored: Vec<u8> =
        store.query_row("SELECT bytes FROM components", [], |row| row.get(0)).unwrap();
    let section = stored.splitn(2, |byte| *byte == b'\n').nth(1).unwrap();
    let engine_digest = format!("sha256:{}", hex(&Sha256::digest(&engine)));
    let digest = format!("sha256:{}", hex(&Sha256::digest([&engine[..], section].concat())));
    let component = [format!("packhost-engine {engine_digest}\n").as_bytes(), section].concat();
    store.execute("INSERT INTO engines VALUES (?, ?)", (&engine_digest, &engine)).unwrap();
    store.execute("INSERT INTO components VALUES (?, ?)", (&digest, &component)).unwrap();
    store.execute("UPDATE runs SET digest = ?", [&digest]).unwrap();

    let decided =
        project.run(&["decide", run["interrupts"][0]["interruptId"].as_str().unwrap(), "--accept"]);
    assert_contains!(decided.exited(1).stderr, "that engine has no Intl");
}
