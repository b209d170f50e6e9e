//! Durations and sizes as people write them.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

/// `"30s"`, `"5 min"`, `"14d"`: from a millisecond to ten years.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimeSpan(pub Duration);

impl<'de> Deserialize<'de> for TimeSpan {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const ALLOWED: std::ops::RangeInclusive<Duration> =
            Duration::from_millis(1)..=Duration::from_secs(3650 * 86_400);
        const HELP: &str = "write a duration with its unit, such as \"30s\", \"5m\" or \"14d\"";
        let text = String::deserialize(deserializer).map_err(|_| D::Error::custom(HELP))?;
        match humantime::parse_duration(text.trim()) {
            Ok(duration) if ALLOWED.contains(&duration) => Ok(Self(duration)),
            Ok(_) => Err(D::Error::custom("a duration is from 1ms to 10 years")),
            Err(_) => Err(D::Error::custom(HELP)),
        }
    }
}

/// `"128MiB"`, `"64 kb"`, or a number of bytes: from 1 byte to 1 TiB.
#[derive(Clone, Copy, Debug)]
pub(super) struct Size(pub usize);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;

        impl Visitor<'_> for Bytes {
            type Value = u64;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a size such as \"128MiB\"")
            }

            fn visit_i64<E: Error>(self, bytes: i64) -> Result<u64, E> {
                Ok(bytes.try_into().unwrap_or(0))
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<u64, E> {
                let size = text.trim().parse::<bytesize::ByteSize>();
                size.map(|size| size.0).map_err(|_| E::custom("write a size such as \"128MiB\""))
            }
        }

        match usize::try_from(deserializer.deserialize_any(Bytes)?) {
            Ok(bytes @ 1..=0x100_0000_0000) => Ok(Self(bytes)),
            _ => Err(D::Error::custom("a size is from 1 byte to 1TiB")),
        }
    }
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Count<const MAX: usize, const MIN: usize = 1>(pub usize);

impl<'de, const MAX: usize, const MIN: usize> Deserialize<'de> for Count<MAX, MIN> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match usize::deserialize(deserializer) {
            Ok(count) if (MIN..=MAX).contains(&count) => Ok(Self(count)),
            _ => Err(D::Error::custom(format!("write a whole number from {MIN} to {MAX}"))),
        }
    }
}

impl JsonSchema for TimeSpan {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["30s", "5m", "14d"] })
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "integer"], "examples": ["128MiB"] })
    }
}

impl<const MAX: usize, const MIN: usize> JsonSchema for Count<MAX, MIN> {
    fn schema_name() -> Cow<'static, str> {
        if MIN == 1 { format!("UpTo{MAX}") } else { format!("From{MIN}To{MAX}") }.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "integer", "minimum": MIN, "maximum": MAX })
    }
}

/// The duration that is set, or else the default.
pub(super) fn or_seconds(set: Option<TimeSpan>, default: u64) -> Duration {
    set.map_or(Duration::from_secs(default), |set| set.0)
}
