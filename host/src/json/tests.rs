use std::collections::HashSet;

use super::value::Json;

#[test]
fn members_are_found_beside_values_that_do_not_decode() {
    let text = r#" {"\ud800":1e999, "a":1, "\u0061" : [1.0 , "\udc00"] } "#;
    let [a, b] = Json::pick_from(text.into(), ["a", "b"]).unwrap().members;
    assert_eq!((a.unwrap().as_str(), b), (r#"[1.0 , "\udc00"]"#, None));
}

#[test]
fn serde_jsons_own_marker_is_a_key_like_any_other() {
    let inner = r#"{"$serde_json::private::RawValue":"1"}"#;
    let member = Json::new(format!(r#"{{"a":[{inner}]}}"#)).unwrap().member("a").unwrap();
    assert_eq!(Json::of(&[member]).as_str(), format!("[[{inner}]]"));
}

#[test]
fn only_one_whole_object_is_picked_from() {
    for text in [
        "",
        " ",
        "[1]",
        "{",
        r#"{"a":1}x"#,
        r#"{"a":01}"#,
        "{\"a\":\"\n\"}",
        r#"{"b":[}"#,
        r#"{"a":1,}"#,
        "{1:1}",
        r#"{"a":1 "b":2}"#,
        r#"{"a" 1}"#,
    ] {
        assert!(Json::pick_from(text.into(), ["a"]).is_err(), "{text}");
    }
}

fn json(text: &str) -> Json {
    Json::new(text).unwrap()
}

#[test]
fn depth_ignores_brackets_in_strings() {
    let value = json(r#"{"a":["\"[[[\\",{}]}"#);
    assert!(value.is_deeper_than(2) && !value.is_deeper_than(3));
}

#[test]
fn a_digest_ignores_order_spacing_and_escapes() {
    let digest = json(r#"{"a":[1,{"x":"é","y":null}],"b":2}"#).digest();
    assert_eq!(json(r#"{ "b":2, "\u0061":[1, {"y":null,"x":"\u00e9"}] }"#).digest(), digest);
}

#[test]
fn a_digest_tells_different_values_apart() {
    let values = [
        "1",
        "1.0",
        "\"1\"",
        "9007199254740992",
        "9007199254740993",
        "[]",
        "{}",
        "[1,2]",
        "[2,1]",
        "[[1],2]",
        r#""\ud800""#,
        r#""\ud801""#,
        r#"{"a":1,"a":2}"#,
        r#"{"a":2,"a":1}"#,
    ];
    let digests: HashSet<_> = values.iter().map(|text| json(text).digest()).collect();
    assert_eq!(digests.len(), values.len());
}

/// Stores hold these digests, so they can never change.
#[test]
fn a_digest_is_stable() {
    let digest = hex::encode(json(r#"{"b":[1.0,"x"],"a":null}"#).digest());
    assert_eq!(digest, "d27895e1b19ae67ac424eacd14de26491037bb07c6b3f181dd3863b218659233");
}

#[test]
fn every_value_decodes() {
    let value =
        json(r#"{"$serde_json::private::RawValue":"1","n":-1e999,"s":"\ud800"}"#).to_value();
    assert_eq!(value["n"], f64::MIN);
    assert!(value["s"].is_string());
}

#[test]
fn duplicate_keys_are_found_at_any_depth() {
    assert!(json(r#"[{"b":{"a":1,"\u0061":2}}]"#).has_duplicate_keys());
    assert!(!json(r#"[{"a":{"a":1}},{"a":1}]"#).has_duplicate_keys());
}
