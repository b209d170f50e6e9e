//! Asks the person at the terminal.

use std::io;
use std::io::{BufRead, Write};
use std::sync::{Arc, LazyLock};

use serde_json::{Map, Value};
use tokio::sync::{Mutex, MutexGuard, mpsc};

use super::args::Failed;
use super::describe::{UNATTRIBUTED, call_of};
use super::terminal::{Color, Terminal};
use super::verdict;
use crate::broker::Elicitor;
use crate::json::Json;
use crate::mcp::{Question, QuestionAnswer};
use crate::reconcile::Verdict;
use crate::runs::{Decision, Interrupt};
use crate::schema::Schema;
use crate::text::{one_line, shorten};
use crate::waits::InterruptKind;

/// Locked for a whole question, so that those of a batch are asked in turn.
static LINES: LazyLock<Mutex<mpsc::Receiver<String>>> = LazyLock::new(read_lines);

pub(super) struct Prompt {
    terminal: Arc<Terminal>,
}

/// What a person made of an interrupt.
pub(super) enum Response {
    Decision(Decision),
    Verdict(Verdict),
    LogIn,
}

impl Prompt {
    pub(super) fn new(terminal: Arc<Terminal>) -> Self {
        Self { terminal }
    }

    /// `None` leaves the run waiting.
    pub(super) async fn respond(&self, interrupt: &Interrupt) -> Option<Response> {
        let mut lines = LINES.lock().await;
        let _quiet = self.terminal.without_spinner();
        let mut form = Form { terminal: &self.terminal, lines: &mut lines };
        let message = interrupt.message.as_deref().unwrap_or_default();
        let decision = match interrupt.kind {
            InterruptKind::Signal => return None,
            InterruptKind::Approval | InterruptKind::Input if interrupt.from_pack => {
                let schema = interrupt.schema.clone().unwrap_or_else(Json::empty_object);
                let words = one_line(&interrupt.packs_words()).into_owned();
                self.terminal.labelled(Color::Dim, "The pack asks, in its own words:", &words);
                match form.fill_in(&schema).await? {
                    QuestionAnswer::Accept(_) if interrupt.schema.is_none() => Decision::Accept,
                    QuestionAnswer::Accept(content) => Decision::Answer(content),
                    _ => Decision::Decline,
                }
            }
            InterruptKind::Approval => {
                self.terminal.labelled(Color::Yellow, "Needs approval:", &call_of(interrupt));
                interrupt.reason.iter().for_each(|reason| self.terminal.note(reason));
                if form.agrees("Send it?").await? { Decision::Accept } else { Decision::Decline }
            }
            InterruptKind::Input => {
                match form.ask(&interrupt.server_id, message, interrupt.schema.as_ref()?).await? {
                    QuestionAnswer::Accept(content) => Decision::Answer(content),
                    _ => Decision::Decline,
                }
            }
            InterruptKind::External => {
                self.terminal.labelled(
                    Color::Yellow,
                    "Unknown outcome:",
                    &format!("{}\n{message}", call_of(interrupt)),
                );
                return form.verdict().await;
            }
            InterruptKind::Login => {
                self.terminal.labelled(Color::Yellow, "Needs a login:", &call_of(interrupt));
                return form.agrees("Log in now?").await?.then_some(Response::LogIn);
            }
        };
        Some(Response::Decision(decision))
    }
}

/// The lines of stdin, for as long as the guard is held.
pub(super) async fn typed_lines() -> MutexGuard<'static, mpsc::Receiver<String>> {
    LINES.lock().await
}

/// One thread reads stdin for good, since a read cannot be cancelled when a question times out.
fn read_lines() -> Mutex<mpsc::Receiver<String>> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        io::stdin()
            .lock()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.blocking_send(line))
    });
    Mutex::new(lines)
}

#[async_trait::async_trait]
impl Elicitor for Prompt {
    async fn ask(&self, _: &str, question: &Question) -> QuestionAnswer {
        let mut lines = LINES.lock().await;
        let _quiet = self.terminal.without_spinner();
        if question.unattributed {
            self.terminal.warning(UNATTRIBUTED);
        }
        let mut form = Form { terminal: &self.terminal, lines: &mut lines };
        form.ask(&question.server_id, &question.message, &question.schema)
            .await
            .unwrap_or(QuestionAnswer::Cancel)
    }
}

/// Each method gives `None` at the end of input.
struct Form<'a> {
    terminal: &'a Terminal,
    lines: &'a mut mpsc::Receiver<String>,
}

/// What a person did with one field of a form.
enum Field {
    Filled(Value),
    LeftEmpty,
}

impl Form<'_> {
    async fn verdict(&mut self) -> Option<Response> {
        let choices = "Look it up at its provider. It [s]ucceeded, took [n]o effect, [f]ailed after taking effect, or decide [L]ater:";
        Some(Response::Verdict(match self.line(choices).await?.to_lowercase().as_str() {
            "s" => verdict::succeeded(&self.line("The text of its result:").await?),
            "n" => verdict::failed(Failed::NotApplied, None),
            "f" => verdict::failed(Failed::Applied, None),
            _ => return None,
        }))
    }

    async fn ask(
        &mut self,
        server_id: &str,
        message: &str,
        schema: &Json,
    ) -> Option<QuestionAnswer> {
        self.terminal.labelled(
            Color::Yellow,
            &format!("Server `{server_id}` asks:"),
            &shorten(message, 4000),
        );
        self.fill_in(schema).await
    }

    async fn fill_in(&mut self, schema: &Json) -> Option<QuestionAnswer> {
        let schema = schema.to_value();
        let fields = schema["properties"].as_object().cloned().unwrap_or_default();
        let is_required = |name: &str| {
            schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name))
        };
        if !fields.is_empty() && !self.agrees("Answer it?").await? {
            return Some(QuestionAnswer::Decline);
        }
        let mut content = Map::new();
        for (name, field) in &fields {
            if let Field::Filled(value) = self.field(name, field, is_required(name)).await? {
                content.insert(name.clone(), value);
            }
        }
        let content = Json::of(&content);
        let review = if fields.is_empty() { "Accept?".into() } else { format!("Send {content}?") };
        Some(if self.agrees(&review).await? {
            QuestionAnswer::Accept(content)
        } else {
            QuestionAnswer::Decline
        })
    }

    async fn field(&mut self, name: &str, field: &Value, is_required: bool) -> Option<Field> {
        let schema = Schema::compile(&Json::of(field)).await.ok()?;
        loop {
            let typed = self.line(&label(name, field)).await?;
            let value = match field.get("default") {
                _ if !typed.is_empty() => parse(&typed, field),
                Some(default) => default.clone(),
                None if is_required => continue,
                None => return Some(Field::LeftEmpty),
            };
            match schema.check(&Json::of(&value)).await {
                Ok(()) => return Some(Field::Filled(value)),
                Err(why) => self.terminal.warning(&why.problem),
            }
        }
    }

    async fn agrees(&mut self, question: &str) -> Option<bool> {
        Some(matches!(
            self.line(&format!("{question} [y/N]")).await?.to_lowercase().as_str(),
            "y" | "yes"
        ))
    }

    async fn line(&mut self, prompt: &str) -> Option<String> {
        write!(io::stderr(), "  {} ", one_line(prompt)).ok()?;
        Some(self.lines.recv().await?.trim().to_owned())
    }
}

fn label(name: &str, field: &Value) -> String {
    let choices = choices(field);
    let kind = match field["type"].as_str().unwrap_or("string") {
        "boolean" => "yes or no".into(),
        "array" => format!("any of {}, with commas", choices.join(", ")),
        _ if !choices.is_empty() => choices.join(" or "),
        other => other.into(),
    };
    let about = field["description"].as_str().map(|text| format!("{text}; ")).unwrap_or_default();
    let default = field.get("default").map(|default| format!(" [{default}]")).unwrap_or_default();
    shorten(&format!("{} ({about}{kind}){default}:", field["title"].as_str().unwrap_or(name)), 1000)
        .into()
}

/// The strings that a field allows, or that its items do if it is an array.
fn choices(field: &Value) -> Vec<&str> {
    let schema = if field["type"] == "array" { &field["items"] } else { field };
    let plain = schema["enum"].as_array().into_iter().flatten();
    let options = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
    let titled = options.into_iter().flatten().map(|option| &option["const"]);
    plain.chain(titled).filter_map(Value::as_str).collect()
}

fn parse(typed: &str, field: &Value) -> Value {
    match (field["type"].as_str(), typed.to_lowercase().as_str()) {
        (Some("boolean"), "y" | "yes" | "true") => true.into(),
        (Some("boolean"), "n" | "no" | "false") => false.into(),
        (Some("number" | "integer"), _) => {
            typed.parse::<serde_json::Number>().map_or_else(|_| typed.into(), Value::Number)
        }
        (Some("array"), _) => typed.split(',').map(str::trim).collect(),
        _ => typed.into(),
    }
}
