//! The JSON Schema of an author's type, in words that every validator knows.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, RestrictFormats};
use schemars::{JsonSchema, Schema};
use serde_json::Value;

/// The schema of what a `T` is decoded from.
pub(crate) fn accepted<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

/// The schema of what a `T` is encoded as.
pub(crate) fn produced<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let generator = settings
        .with_transform(RecursiveTransform(state_bounds))
        .with_transform(RestrictFormats::default())
        .into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

/// Says with `minimum` and `maximum` what an integer's format said. A tighter bound stays.
fn state_bounds(schema: &mut Schema) {
    let format = schema.get("format").and_then(Value::as_str);
    let Some((minimum, maximum)) = format.and_then(bounds_of) else { return };
    if !number(schema, "minimum").is_some_and(|own| own >= minimum as f64) {
        schema.insert("minimum".into(), minimum.into());
    }
    if !number(schema, "maximum").is_some_and(|own| own <= maximum as f64) {
        schema.insert("maximum".into(), maximum.into());
    }
}

fn number(schema: &Schema, keyword: &str) -> Option<f64> {
    schema.get(keyword)?.as_f64()
}

/// `schemars` itself bounds the narrower types, and gives every unsigned one its minimum. The
/// limits of the wider ones would be rounded by any validator that reads numbers as doubles.
fn bounds_of(format: &str) -> Option<(i64, i64)> {
    // `int` and `uint` are `isize` and `usize`, which have 32 bits in a pack.
    match format {
        "int32" | "int" => Some((i32::MIN.into(), i32::MAX.into())),
        "uint32" | "uint" => Some((0, u32::MAX.into())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::net::{IpAddr, Ipv4Addr};
    use std::num::NonZeroU32;

    use serde_json::json;

    use super::*;

    fn bounds<T: JsonSchema>() -> Value {
        let schema = accepted::<T>();
        assert_eq!(schema.get("format"), None);
        json!([schema["minimum"], schema["maximum"]])
    }

    #[test]
    fn a_number_has_its_bounds_where_every_validator_holds_them_exactly() {
        assert_eq!(bounds::<u8>(), json!([0, 255]));
        assert_eq!(bounds::<i16>(), json!([-32768, 32767]));
        assert_eq!(bounds::<Option<i32>>(), json!([i32::MIN, i32::MAX]));
        assert_eq!(bounds::<usize>(), json!([0, u32::MAX]));
        assert_eq!(bounds::<NonZeroU32>(), json!([1, u32::MAX]));
        assert_eq!(bounds::<u64>(), json!([0, null]));
        assert_eq!(bounds::<i128>(), json!([null, null]));
        assert_eq!(bounds::<f64>(), json!([null, null]));
    }

    #[derive(JsonSchema)]
    #[expect(dead_code, reason = "only its schema is used")]
    struct Tree {
        #[schemars(range(min = 1, max = 100))]
        format: i32,
        address: Ipv4Addr,
        leaves: BTreeMap<String, Vec<Leaf>>,
    }

    #[derive(JsonSchema)]
    #[expect(dead_code, reason = "only its schema is used")]
    enum Leaf {
        Pair(u64, f32),
        Host { address: IpAddr, port: u32 },
    }

    #[test]
    fn only_standard_formats_are_left_and_an_authors_range_stays() {
        for schema in [accepted::<Tree>(), produced::<Tree>()] {
            let range = json!({ "type": "integer", "minimum": 1, "maximum": 100 });
            assert_eq!(schema["properties"]["format"], range);
            assert_eq!(schema["properties"]["address"]["format"], "ipv4");
            let leaf = schema["$defs"]["Leaf"].to_string();
            assert!(!leaf.contains("format") && leaf.contains("4294967295"), "{leaf}");
        }
    }
}
