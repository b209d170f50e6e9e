//! [`Task`].

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::json::Json;
use crate::time::millis;

/// A server may ask for faster polls, but gets none.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
const USUAL_INTERVAL: Duration = Duration::from_secs(1);
/// Polls slow down as a task ages, but no further than this unless its server says so.
const LONGEST_OWN_INTERVAL: Duration = Duration::from_secs(300);
const LONGEST_INTERVAL: Duration = Duration::from_secs(86_400);

/// A tool call that its server goes on with in the background, by MCP's Tasks extension.
///
/// Anyone may poll it, since that changes nothing. Times are milliseconds since the Unix epoch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Task {
    pub task_id: String,
    /// When the host heard of it.
    pub created_at: u64,
    pub ttl_ms: Option<u64>,
    pub poll_interval_ms: Option<u64>,
    /// The run that made the call, and so answers its questions.
    pub run_id: Option<String>,
    /// Identifies its server's origin, if that has one. A server elsewhere would not know the task.
    pub peer: Option<String>,
    /// The server has been asked to cancel it.
    pub is_unwanted: bool,
}

impl Task {
    pub(crate) fn age(&self, now: u64) -> Duration {
        Duration::from_millis(now.saturating_sub(self.created_at))
    }

    /// What an operator can look it up by.
    pub(crate) fn evidence(&self) -> Json {
        json!({ "taskId": self.task_id }).into()
    }

    /// Whether the server may have dropped it.
    pub(crate) fn has_expired(&self, now: u64) -> bool {
        self.ttl_ms.is_some_and(|ttl| millis(self.age(now)) > ttl)
    }

    /// A server may lengthen `ttlMs` at any poll, and `other` may be from a later one.
    pub(crate) fn keep_longer_life(&mut self, other: &Self) {
        if other.task_id == self.task_id {
            self.ttl_ms = self.ttl_ms.zip(other.ttl_ms).map(|(own, others)| own.max(others));
        }
    }

    /// What the server asks for.
    pub(crate) fn interval(&self) -> Duration {
        let asked = self.poll_interval_ms.map_or(USUAL_INTERVAL, Duration::from_millis);
        asked.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)
    }

    /// For polls that cost a commit each: a tenth of its age, but soon enough to find it before it expires.
    pub(crate) fn slow_interval(&self, now: u64) -> Duration {
        let age = self.age(now);
        let left = self.ttl_ms.and_then(|ttl| Duration::from_millis(ttl).checked_sub(age));
        let own = (age / 10).min(left.map_or(Duration::MAX, |left| left / 2)).max(age / 100);
        own.min(LONGEST_OWN_INTERVAL).max(self.interval())
    }
}
