use serde_json::{Map, Value, json};

use super::*;

async fn check(schema: Value, value: Value) -> Result<(), String> {
    Schema::compile(&schema.into()).await?.check(&value.into()).await.map_err(|why| why.to_string())
}

/// `$defs` named 0 to `length`, each made by `link` from a reference to the next.
fn chain(length: usize, link: fn(Value) -> Value, last: Value) -> Value {
    let reference = |to: usize| json!({ "$ref": format!("#/$defs/{to}") });
    let mut defs: Map<_, _> =
        (0..length).map(|n| (n.to_string(), link(reference(n + 1)))).collect();
    defs.insert(length.to_string(), last);
    json!({ "$ref": "#/$defs/0", "$defs": defs })
}

#[tokio::test]
async fn a_violation_behind_a_local_reference_has_its_pointer() {
    let schema = json!({
        "properties": { "list": { "items": { "$ref": "#/$defs/n" } } },
        "$defs": { "n": { "type": "integer" } },
    });
    assert_eq!(check(schema.clone(), json!({ "list": [1] })).await, Ok(()));
    let problem = check(schema, json!({ "list": [1, "secret"] })).await.unwrap_err();
    assert_eq!(problem, "at /list/1: the value is not of type \"integer\"");
}

#[tokio::test]
async fn each_dialect_keeps_its_own_rules() {
    let mut schema = json!({
        "$ref": "#/definitions/pair",
        "maxItems": 0,
        "definitions": { "pair": { "type": "array" } },
    });
    assert!(check(schema.clone(), json!([1])).await.is_err());
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    assert_eq!(check(schema.clone(), json!([1])).await, Ok(()));
    assert!(check(schema.clone(), json!(1)).await.is_err());
    schema["$schema"] = "http://json-schema.org/draft-03/schema#".into();
    assert!(check(schema, json!([1])).await.unwrap_err().contains("not supported"));
}

#[tokio::test]
async fn references_still_count_for_unevaluated_properties_and_recursion() {
    let schema = json!({
        "$ref": "#/$defs/tree",
        "unevaluatedProperties": false,
        "$defs": { "tree": { "properties": { "child": { "$ref": "#" }, "const": { "const": { "$ref": "x" } } } } },
    });
    assert_eq!(
        check(schema.clone(), json!({ "child": { "const": { "$ref": "x" } } })).await,
        Ok(())
    );
    assert!(check(schema, json!({ "child": { "other": 1 } })).await.is_err());
}

#[tokio::test]
async fn no_outside_reference_is_fetched() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "true").unwrap();
    for uri in [
        format!("http://{}/s", listener.local_addr().unwrap()),
        format!("file://{}", file.path().display()),
    ] {
        assert!(Schema::compile(&json!({ "$ref": uri }).into()).await.is_err(), "{uri}");
    }
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn a_failing_schema_that_takes_exponential_time_is_cut_short() {
    let doubling = chain(100, |next| json!({ "anyOf": [next, next] }), json!({ "type": "string" }));
    assert!(check(doubling, json!(1)).await.is_err());
}

#[tokio::test]
async fn long_chains_and_loops_of_references_overflow_no_stack() {
    let deep = (0..200).fold(json!([]), |inner, _| json!([inner]));
    let long = chain(990, |next| json!({ "allOf": [next] }), json!({ "items": { "$ref": "#" } }));
    assert!(check(long, deep).await.unwrap_err().contains("too long"));
    let too_long = chain(2000, |next| next, json!(true));
    assert!(check(too_long, json!(1)).await.unwrap_err().contains("1000 references"));
    // Either verdict is sound for a loop; it must only end.
    let looping = Schema::compile(&json!({ "$ref": "#", "type": "string" }).into()).await.unwrap();
    assert!(looping.check(&json!(1).into()).await.is_err());
}

#[tokio::test]
async fn a_pattern_that_backtracks_is_cut_short() {
    let schema = json!({ "pattern": "^(?=(a+)+$)\\1b" });
    assert!(check(schema, json!("a".repeat(100) + "!")).await.is_err());
}

#[tokio::test]
async fn nested_unevaluated_properties_are_refused_before_they_take_exponential_time() {
    let nested = |depth| {
        (0..depth)
            .fold(json!({}), |inner, _| json!({ "allOf": [inner], "unevaluatedProperties": false }))
    };
    assert_eq!(check(nested(5), json!({})).await, Ok(()));
    assert!(check(nested(25), json!({})).await.unwrap_err().contains("too deep"));
}

/// On this runtime of one thread, a compile that blocked would be over before the other branch had a turn.
#[tokio::test]
async fn other_tasks_run_while_a_schema_is_compiled() {
    let field = |n: usize| (n.to_string(), json!({ "pattern": format!("^[a-z]{{1,50}}{n}$") }));
    let slow = json!({ "properties": (0..500).map(field).collect::<Value>() }).into();
    tokio::select! {
        biased;
        _ = Schema::compile(&slow) => panic!("compiling held the runtime's only thread"),
        () = tokio::task::yield_now() => {}
    }
}

#[tokio::test]
async fn an_optional_value_is_judged_by_the_choice_for_its_type() {
    let schema = json!({ "anyOf": [{ "type": "array", "minItems": 2 }, { "type": "null" }] });
    assert!(check(schema.clone(), json!([1])).await.unwrap_err().contains("less than 2 items"));
    assert!(check(schema, json!(1)).await.unwrap_err().contains("anyOf"));
}
