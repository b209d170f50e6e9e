//! [`ScheduleDefinition`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::timing::Timing;
use crate::json::Json;

/// When to run which node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ScheduleDefinition {
    /// As in `0 9 * * MON-FRI`. A sixth field, in front, is for seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    /// In place of `cron`: a duration such as `15m`, of at least a second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub every: Option<String>,
    /// That of `cron`, such as `Europe/Berlin`. It is UTC if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    /// A node's type id, or a name under `[workflows]`.
    pub node: String,
    /// The node's input, which is `{}` if absent.
    #[serde(default = "Json::empty_object")]
    pub input: Json,
    /// What becomes of a firing while the last run has not ended.
    #[serde(default)]
    pub overlap: Overlap,
}

/// What becomes of a firing while its schedule's last run has not ended.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Overlap {
    /// It is skipped.
    #[default]
    Skip,
    /// It starts a run all the same.
    Allow,
}

impl ScheduleDefinition {
    /// Runs the node at the times of a cron expression, in a time zone such as `Europe/Berlin`.
    pub fn cron(cron: &str, timezone: &str, node: &str) -> Self {
        Self { cron: Some(cron.into()), timezone: Some(timezone.into()), ..Self::untimed(node) }
    }

    /// Runs the node once in each period, and first when one has passed.
    pub fn every(period: Duration, node: &str) -> Self {
        Self { every: Some(humantime::format_duration(period).to_string()), ..Self::untimed(node) }
    }

    fn untimed(node: &str) -> Self {
        Self {
            cron: None,
            every: None,
            timezone: None,
            node: node.into(),
            input: Json::empty_object(),
            overlap: Overlap::Skip,
        }
    }

    pub(crate) fn timing(&self) -> Result<Timing, String> {
        match (&self.cron, &self.every, &self.timezone) {
            (Some(cron), None, zone) => Timing::of_cron(cron, zone.as_deref()),
            (None, Some(every), None) => Timing::of_period(every),
            (None, Some(_), Some(_)) => {
                Err("`every` takes no `timezone`; use `cron` for a time of day".into())
            }
            _ => Err("give one of `cron` and `every`".into()),
        }
    }

    /// Fails unless it will fire, and otherwise says when it first does.
    pub(crate) fn first_firing(&self, now: u64) -> Result<u64, String> {
        self.timing()?
            .next(now, now)
            .ok_or_else(|| "`cron` names no time that is still to come".into())
    }

    pub(crate) fn has_timing_of(&self, other: &Self) -> bool {
        (&self.cron, &self.every, &self.timezone) == (&other.cron, &other.every, &other.timezone)
    }
}

pub(crate) fn check_schedule_name(name: &str) -> Result<(), String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if name.len() > 128 || name.bytes().all(|byte| byte == b'.') || !name.bytes().all(is_allowed) {
        return Err("a schedule's name is 1 to 128 ASCII letters, digits and `._-`".into());
    }
    Ok(())
}
