//! Whatever passes a schema as an integer is decoded as one.

use std::collections::BTreeMap;

use packhost_sdk::serde::Serialize;
use packhost_sdk::serde::de::DeserializeOwned;
use packhost_sdk::testing::{FakeHost, structured};
use packhost_sdk::{Outcome, Raw, ToolCall, Value, data, json, serde_json};

use crate::raw;

/// The text that a `T` has after it was decoded from this one.
fn reread<T: DeserializeOwned + Serialize>(text: &str) -> String {
    serde_json::to_string(&raw(text).parse::<T>().unwrap()).unwrap()
}

fn error<T: DeserializeOwned>(text: &str) -> String {
    raw(text).parse::<T>().err().unwrap().to_string()
}

#[data]
struct Id(u64);

#[data]
struct Count {
    n: u64,
}

#[data]
enum External {
    Unit,
    One(u8),
    Two(u8, i8),
    Named { n: u8 },
}

#[data]
#[serde(tag = "kind")]
enum Internal {
    A { n: Vec<i64>, ratio: f64, label: Option<String>, on: bool },
}

#[data]
#[serde(tag = "kind", content = "of")]
enum Adjacent {
    Number(u64),
    Any(Raw),
}

#[data]
#[serde(untagged)]
enum Untagged {
    Whole(u64),
    Fraction(f64),
    Text(String),
    List(Vec<Untagged>),
}

#[data]
struct Flat {
    kept: Raw,
    #[serde(flatten)]
    count: Option<Count>,
}

#[test]
fn in_every_container() {
    assert_eq!(reread::<Vec<Option<Id>>>("[1.0, null, 1e2]"), "[1,null,100]");
    assert_eq!(
        reread::<(i8, [usize; 1], u128)>("[-0, [2.0], 1e20]"),
        "[0,[2],100000000000000000000]"
    );
    assert_eq!(reread::<BTreeMap<u8, i32>>(r#"{"1": -2.50e1}"#), r#"{"1":-25}"#);
    assert_eq!(reread::<Count>(r#"{"n": 9007199254740993.0}"#), r#"{"n":9007199254740993}"#);
}

#[test]
fn in_every_kind_of_enum() {
    assert_eq!(
        reread::<Vec<External>>(r#"["Unit",{"One":1.0},{"Two":[2.0,-3.0]},{"Named":{"n":4.0}}]"#),
        r#"["Unit",{"One":1},{"Two":[2,-3]},{"Named":{"n":4}}]"#
    );
    assert_eq!(
        reread::<Internal>(
            r#"{"n":[-9007199254740993.0],"ratio":2.0,"label":null,"on":true,"kind":"A"}"#
        ),
        r#"{"kind":"A","n":[-9007199254740993],"ratio":2.0,"label":null,"on":true}"#
    );
    assert_eq!(
        reread::<Vec<Adjacent>>(r#"[{"of":1.0,"kind":"Number"},{"kind":"Any","of":1.0}]"#),
        r#"[{"kind":"Number","of":1},{"kind":"Any","of":1.0}]"#
    );
    assert_eq!(reread::<Untagged>(r#"[1.0, 1.5, "1.0", "\n"]"#), r#"[1,1.5,"1.0","\n"]"#);
}

#[test]
fn in_a_flattened_struct_beside_a_raw_value() {
    assert_eq!(
        reread::<Flat>(r#"{"n": 1.8446744073709551615e19, "kept": [ 1.0, 1e2 ]}"#),
        r#"{"kept":[ 1.0, 1e2 ],"n":18446744073709551615}"#
    );
}

#[test]
fn a_value_and_a_float_stay_as_they_are() {
    assert_eq!(
        reread::<(u8, Value, f64)>(r#"[1.0, {"a": [1.0]}, -0.0]"#),
        r#"[1,{"a":[1.0]},-0.0]"#
    );
}

#[test]
fn a_fraction_or_a_number_out_of_range_is_still_an_error() {
    assert_eq!(
        error::<Count>("{\n\"n\": 1.5}"),
        "invalid type: floating point `1.5`, expected u64 at line 2 column 9"
    );
    assert!(error::<u8>("2.56e2").starts_with("invalid value: integer `256`, expected u8"));
    assert!(error::<u64>("-1.0").contains("expected u64"));
    assert!(error::<u64>("1e20").contains("expected u64"));
    assert!(error::<u64>("1.00000000000000000001").contains("expected u64"));
    assert!(error::<u64>(r#""1""#).contains("expected u64"));
    assert!(error::<Internal>(r#"{"kind":"A","n":[1.00000000000000000001]}"#).contains("i64"));
}

#[test]
fn deep_nesting_is_an_error_and_no_overflow_of_the_stack() {
    let deep = "[".repeat(10_000) + &"]".repeat(10_000);
    assert!(error::<Untagged>(&deep).starts_with("recursion limit exceeded"));
}

#[test]
fn in_results_answers_signals_and_the_state() {
    let host = FakeHost::new()
        .on_tool("s", "t", [structured(json!({ "n": 1.0 }))])
        .on_ask([Outcome::Accepted(json!({ "n": 2.0 }))])
        .on_signal("paid", [Outcome::Accepted(3.0)])
        .with_state("k", 4.0);
    let ctx = host.context();
    let result = ctx.mcp.call_tool(ToolCall::new("s", "t")).unwrap();
    assert_eq!(result.structured::<Count>().unwrap().n, 1);
    assert_eq!(ctx.ask::<Count>("How many?", None).unwrap().accepted().unwrap().n, 2);
    assert_eq!(ctx.wait_for::<u8>("paid", None).unwrap(), Outcome::Accepted(3));
    assert_eq!(ctx.state.get::<u8>("k").unwrap(), Some(4));
}
