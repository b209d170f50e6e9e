//! A run's waits, as the people who decide them see them.

use serde::Serialize;

use crate::json::Json;
use crate::time::{serialize_optional_timestamp, serialize_timestamp};
use crate::waits::{InterruptKind, InterruptState, WaitRow};

/// Something that a run needs a person for. Its text is a pack's or a server's: do not trust it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Interrupt {
    /// `<tenant>/<opaque>`.
    pub interrupt_id: String,
    /// The run that waits.
    pub run_id: String,
    /// Its node, as `<pack name>.<node name>`.
    pub type_id: String,
    /// The node's name alone.
    pub node_id: String,
    /// The end user for whom its run was started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// What is needed.
    pub kind: InterruptKind,
    /// Where it stands.
    pub state: InterruptState,
    /// The pack itself asks, in its own words. It then names no call, and accepting it approves none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_pack: bool,
    /// What the pack shows beside its message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Json>,
    /// The name of the signal that the pack waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    /// The server of the call. It is empty if the pack itself asks.
    pub server_id: String,
    /// It is a question whose server did not say which of several calls it is about. It then names
    /// no call, and may be about another of the tenant's runs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unattributed: bool,
    /// The tool, unless the call reads a resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The resource, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    /// The call's arguments, byte for byte.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Json>,
    /// The call's key, if the pack gave one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// The write, which is in the ledger once it has been sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect_id: Option<String>,
    /// The question, why the write is unknown, or how to log in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The rule that asks for this approval, such as "rule 2 of the server".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// That rule's reason, in the operator's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The user who must log in, unless the login is the whole tenant's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login_user: Option<String>,
    /// The JSON Schema of the answer to a question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Json>,
    /// When it was raised, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub created_at: u64,
    /// When it times out, likewise.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub expires_at: u64,
    /// When it ended, likewise.
    #[serde(
        serialize_with = "serialize_optional_timestamp",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Option<String>")]
    pub decided_at: Option<u64>,
    /// Who ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<String>,
    /// The answer to a question, or a signal's payload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Json>,
}

impl Interrupt {
    /// A pack's message in quotes, and its details. The host's own words never look like these.
    pub(crate) fn packs_words(&self) -> String {
        let message = Json::of(&self.message.as_deref().unwrap_or_default());
        match &self.details {
            Some(details) => format!("{message} with the details {}", details.clone().compacted()),
            None => message.to_string(),
        }
    }
}

impl From<WaitRow> for Interrupt {
    fn from(row: WaitRow) -> Self {
        // Each search reads the whole subject, which has the call's arguments in it.
        let call = ["serverId", "tool", "uri", "idempotencyKey", "message", "arguments", "schema"];
        let [server_id, tool, uri, key, message, arguments, schema] = members(&row.subject, call);
        let rest = ["fromPack", "details", "signal", "unattributed", "rule", "reason", "loginUser"];
        let [from_pack, details, signal, unattributed, rule, reason, login_user] =
            members(&row.subject, rest);
        let flag = |found: Option<Json>| found.is_some_and(|json| json.as_str() == "true");
        let text = |found: Option<Json>| found?.parse_lossy();
        Self {
            interrupt_id: row.id,
            run_id: row.run_id,
            node_id: row.type_id.rsplit('.').next().unwrap_or_default().into(),
            type_id: row.type_id,
            user: row.user,
            kind: row.kind,
            state: row.state,
            from_pack: flag(from_pack),
            details,
            signal: text(signal),
            server_id: text(server_id).unwrap_or_default(),
            unattributed: flag(unattributed),
            tool: text(tool),
            uri: text(uri),
            arguments,
            idempotency_key: text(key),
            effect_id: row.effect_id,
            message: text(message),
            rule: text(rule),
            reason: text(reason),
            login_user: text(login_user),
            schema,
            created_at: row.created_at,
            expires_at: row.expires_at,
            decided_at: row.closed_at,
            decided_by: row.actor,
            content: row.content,
        }
    }
}

/// One that is `null` counts as absent.
fn members<const N: usize>(subject: &Json, names: [&str; N]) -> [Option<Json>; N] {
    subject.pick(names).map(|found| found.filter(|json| json.as_str() != "null"))
}

/// What a person made of an [`Interrupt`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Decision {
    /// Approves a call, or answers a question that has no fields.
    Accept,
    /// Answers a question with this object.
    Answer(Json),
    /// Refuses a call or a question. For an unknown write, lets the pack see that it is unknown,
    /// and for a login, that there is none.
    Decline,
}
