//! Answers a server's questions, as its `elicitation` setting says.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use tokio_util::sync::CancellationToken;

use super::asking::{Candidates, OpenCall, ask};
use super::context::CallContext;
use super::fault::Fault;
use super::question::{Question, QuestionAnswer};
use super::wire::Continuation;
use crate::config::{Elicitation, Server};
use crate::json::Json;
use crate::schema::Schema;

/// The most questions in one input round.
const MAX_QUESTIONS: usize = 32;

/// The params of each question in an `input_required` result, by its key.
fn requests_of(interim: &Json) -> Result<Option<BTreeMap<String, Option<Json>>>, Fault> {
    let Some(requests) = interim.member("inputRequests").filter(|json| json.as_str() != "null")
    else {
        return Ok(None);
    };
    let requests: BTreeMap<String, Json> = requests
        .parse()
        .map_err(|_| Fault::malformed("has `inputRequests` that is not an object"))?;
    if requests.len() > MAX_QUESTIONS {
        return Err(Fault::malformed(&format!("asks more than {MAX_QUESTIONS} questions at once")));
    }
    if requests
        .values()
        .any(|request| request.field::<String>("method").as_deref() != Some("elicitation/create"))
    {
        return Err(Fault::new(
            "input-unsupported",
            "it asked for input of a kind that the host did not offer",
        ));
    }
    Ok(Some(requests.into_iter().map(|(key, request)| (key, request.member("params"))).collect()))
}

/// The questions of an `input_required` result that a person can answer, by their keys.
pub(crate) async fn questions(server: &Server, interim: &Json) -> Vec<(String, Question)> {
    let mut questions = Vec::new();
    for (key, params) in requests_of(interim).ok().flatten().unwrap_or_default() {
        if let Some(question) = params.and_then(|params| form(server, &params))
            && Schema::compile(&question.schema).await.is_ok()
        {
            questions.push((key, question));
        }
    }
    questions
}

/// Answers everything that an `input_required` result asks for, from `given` where it can.
pub(crate) async fn continue_from(
    server: &Server,
    interim: &Json,
    given: BTreeMap<String, Json>,
    context: &CallContext,
) -> Result<Continuation, Fault> {
    let request_state = interim.member("requestState").filter(|json| json.as_str() != "null");
    let input_responses = answers_to(server, interim, given, context).await?;
    if input_responses.is_none() && request_state.is_none() {
        return Err(Fault::malformed("requires input but names none"));
    }
    Ok(Continuation { input_responses, request_state })
}

/// The answers to the `inputRequests` of a round or a task, if it has those.
pub(crate) async fn answers_to(
    server: &Server,
    interim: &Json,
    mut given: BTreeMap<String, Json>,
    context: &CallContext,
) -> Result<Option<BTreeMap<String, Json>>, Fault> {
    let Some(requests) = requests_of(interim)? else { return Ok(None) };
    let call = context.listener.clone().map(|listener| OpenCall {
        deadline: context.deadline.clone(),
        listener,
        // Between rounds, only the caller can end the call, and it does so by dropping this.
        ended: CancellationToken::new(),
    });
    let about = Candidates { calls: call.into_iter().collect(), is_certain: true, abandoned: None };
    for (key, params) in requests {
        if let Entry::Vacant(open) = given.entry(key) {
            open.insert(answer(server, params, &about).await);
        }
    }
    Ok(Some(given))
}

/// The result of one `elicitation/create`.
pub(super) async fn answer(server: &Server, params: Option<Json>, about: &Candidates) -> Json {
    let answer = match (server.elicitation, params.and_then(|params| form(server, &params))) {
        (Elicitation::Defaults, Some(question)) => defaults(&question.schema),
        (Elicitation::Ask, Some(question)) => {
            let question = Question { unattributed: !about.is_certain, ..question };
            ask(&question, about, server.input_timeout).await.unwrap_or_else(|why| {
                tracing::warn!(server = server.id, "its question was dismissed: {why}");
                QuestionAnswer::Cancel
            })
        }
        _ => QuestionAnswer::Decline,
    };
    Json::of(&answer)
}

/// `None` for any other mode, such as a URL to visit, which the host does not offer.
fn form(server: &Server, params: &Json) -> Option<Question> {
    params.field::<String>("mode").is_none_or(|mode| mode == "form").then(|| Question {
        server_id: server.id.clone(),
        message: params.field("message").unwrap_or_default(),
        schema: params.member("requestedSchema").unwrap_or_else(Json::empty_object),
        unattributed: false,
    })
}

/// Accepts with the schema's defaults, unless a required field has none.
fn defaults(schema: &Json) -> QuestionAnswer {
    let fields: BTreeMap<String, Json> = schema.field("properties").unwrap_or_default();
    let content: BTreeMap<String, Json> = fields
        .into_iter()
        .filter_map(|(name, field)| Some((name, field.member("default")?)))
        .collect();
    let required: Vec<String> = schema.field("required").unwrap_or_default();
    if required.iter().all(|name| content.contains_key(name)) {
        QuestionAnswer::Accept(Json::of(&content))
    } else {
        QuestionAnswer::Decline
    }
}
