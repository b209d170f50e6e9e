//! The wall clock, and how its times are written.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub(crate) fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// Milliseconds since the Unix epoch, in RFC 3339.
pub(crate) fn timestamp(ms: u64) -> String {
    const END_OF_9999: u64 = 253_402_300_799_999;
    let time = UNIX_EPOCH + Duration::from_millis(ms.min(END_OF_9999));
    humantime::format_rfc3339_millis(time).to_string()
}

/// For `#[serde(serialize_with)]`: a [`timestamp`].
pub(crate) fn serialize_timestamp<S: serde::Serializer>(
    ms: &u64,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&timestamp(*ms))
}

/// Like [`serialize_timestamp`], with null for `None`.
pub(crate) fn serialize_optional_timestamp<S: serde::Serializer>(
    ms: &Option<u64>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&ms.map(timestamp), serializer)
}

/// A span in the unit of stored times.
pub(crate) fn millis(span: Duration) -> u64 {
    span.as_millis() as u64
}

/// The CPU time that this thread has used.
pub(crate) fn thread_cpu_time() -> Duration {
    let used = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::try_from(used).unwrap_or_default()
}

/// Reads RFC 3339. A time before the epoch is the epoch.
pub(crate) fn parse_timestamp(text: &str) -> Result<u64, &'static str> {
    let time: jiff::Timestamp =
        text.parse().map_err(|_| "write a time with its offset, such as 2030-01-31T12:00:00Z")?;
    Ok(time.as_millisecond().try_into().unwrap_or(0))
}

/// For serde's `deserialize_with`: reads RFC 3339, if there is a value.
pub(crate) fn deserialize_optional_timestamp<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u64>, D::Error> {
    let text: Option<String> = serde::Deserialize::deserialize(deserializer)?;
    text.as_deref().map(parse_timestamp).transpose().map_err(serde::de::Error::custom)
}
