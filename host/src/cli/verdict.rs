//! What a person can say of an unknown write, by `reconcile` or at a prompt.

use serde_json::json;

use super::args::Failed;
use crate::reconcile::Verdict;

/// It succeeded, with a result of this one text block.
pub(super) fn succeeded(text: &str) -> Verdict {
    Verdict::Result(json!({ "content": [{ "type": "text", "text": text }] }).into())
}

/// It failed. The callers of its key are told `message`, or else that an operator said so.
pub(super) fn failed(how: Failed, message: Option<String>) -> Verdict {
    let message_or = |what: &str| {
        message.unwrap_or_else(|| format!("an operator confirmed that this write {what}"))
    };
    match how {
        Failed::Applied => Verdict::Applied(message_or("failed after it took effect")),
        Failed::NotApplied => Verdict::NotApplied(message_or("took no effect")),
    }
}
