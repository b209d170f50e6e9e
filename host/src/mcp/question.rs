//! A server's question, and a person's answer.

use serde::Serialize;

use crate::json::Json;

/// A form that a server wants a person to fill in. Its text is the server's: do not trust it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// The server that is asking.
    pub server_id: String,
    /// What it says.
    pub message: String,
    /// The JSON Schema of the answer: an object with simple properties.
    pub schema: Json,
    /// The server did not say which call the question is about, and there may be several. It must
    /// not be shown as belonging to any one call or run.
    pub unattributed: bool,
}

/// What a person made of a [`Question`].
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "action", content = "content", rename_all = "lowercase")]
#[non_exhaustive]
pub enum QuestionAnswer {
    /// The filled-in form.
    Accept(Json),
    /// No.
    Decline,
    /// The question was dismissed without a choice.
    Cancel,
}
