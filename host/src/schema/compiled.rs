//! [`Schema`].

use std::sync::Arc;

use jsonschema::{Draft, PatternOptions, Validator};
use serde_json::Value;

use super::budget;
use super::violation::Violation;
use crate::json::Json;
use crate::text::shorten;

const MAX_SCHEMA_SIZE: usize = 1 << 20;
const MAX_SCHEMA_DEPTH: usize = 64;
const MAX_REFERENCES: usize = 1000;
const MAX_BRANCHES: usize = 1 << 18;
const MAX_BACKTRACKING: usize = 10_000;
/// A schema's branches times a value's bytes: the most work, references aside.
const MAX_WORK: usize = 1 << 31;
/// Work up to this is done at once; more goes to a thread that may block.
const LIGHT_WORK: usize = 1 << 16;
/// Compiling follows a chain of references recursively.
const COMPILER_STACK_SIZE: usize = 64 << 20;

/// A compiled schema: 2020-12 unless its `$schema` says 2019-09 or draft-07.
#[derive(Clone)]
pub(crate) struct Schema(Arc<Compiled>);

struct Compiled {
    /// `None` if every value passes.
    validator: Option<Validator>,
    cost: budget::Cost,
}

impl Schema {
    /// Compiles a schema. No `$ref` is ever fetched, from a network or a file.
    pub(crate) async fn compile(schema: &Json) -> Result<Self, String> {
        let schema = schema.clone();
        let compiled = tokio::task::spawn_blocking(move || Self::compile_blocking(&schema)).await;
        compiled.unwrap_or_else(|_| Err("the schema cannot be compiled".into()))
    }

    /// Like [`Schema::compile`], for a thread that may block. It can take seconds.
    pub(crate) fn compile_blocking(schema: &Json) -> Result<Self, String> {
        if schema.as_str().len() > MAX_SCHEMA_SIZE || schema.is_deeper_than(MAX_SCHEMA_DEPTH) {
            return Err(format!(
                "the schema is over 1 MiB, or nested more than {MAX_SCHEMA_DEPTH} deep"
            ));
        }
        let mut schema = schema.to_value();
        let draft = dialect(&schema)?;
        let cost = budget::meter(&mut schema, draft)?;
        if cost.branches > MAX_BRANCHES {
            return Err("the schema has too many branches, or nests `unevaluated*` too deep".into());
        } else if cost.references > MAX_REFERENCES {
            return Err(format!("the schema has more than {MAX_REFERENCES} references"));
        }
        let validator =
            if accepts_everything(&schema) { None } else { Some(build(schema, draft)?) };
        Ok(Self(Arc::new(Compiled { validator, cost })))
    }

    /// Finds the first way in which the value fails the schema.
    pub(crate) async fn check(&self, value: &Json) -> Result<(), Violation> {
        let work = self.0.cost.branches.saturating_mul(value.as_str().len());
        if self.0.validator.is_none() {
            return Ok(());
        } else if work > MAX_WORK {
            return Err(Violation::of_whole(budget::TOO_COSTLY));
        } else if work <= LIGHT_WORK && self.0.cost.references == 0 {
            return self.check_now(value);
        }
        let schema = self.clone();
        let value = value.clone();
        let checked = tokio::task::spawn_blocking(move || schema.check_now(&value)).await;
        checked.unwrap_or_else(|_| Err(Violation::of_whole("the validator failed")))
    }

    fn check_now(&self, value: &Json) -> Result<(), Violation> {
        let Some(validator) = &self.0.validator else { return Ok(()) };
        if value.is_deeper_than(Json::MAX_DEPTH) {
            return Err(Violation::of_whole(format!(
                "it nests more than {} deep",
                Json::MAX_DEPTH
            )));
        }
        let value = value.to_value();
        let checked = budget::within(|| {
            validator.validate(&value).map_err(|error| Violation::nearest(&error))
        });
        checked.unwrap_or_else(|| Err(Violation::of_whole(budget::TOO_COSTLY)))
    }
}

fn dialect(schema: &Value) -> Result<Draft, String> {
    let Some(uri) = schema.get("$schema").and_then(Value::as_str) else {
        return Ok(Draft::Draft202012);
    };
    match uri.trim_end_matches('#').split_once("://json-schema.org/").map(|(_, path)| path) {
        Some("draft/2020-12/schema") => Ok(Draft::Draft202012),
        Some("draft/2019-09/schema") => Ok(Draft::Draft201909),
        Some("draft-07/schema") => Ok(Draft::Draft7),
        _ => Err(format!(
            "the dialect `{}` is not supported; use 2020-12 or draft-07",
            shorten(uri, 100)
        )),
    }
}

fn accepts_everything(schema: &Value) -> bool {
    let is_annotation = |key: &String| matches!(key.as_str(), "$schema" | "title" | "description");
    schema == true || schema.as_object().is_some_and(|keywords| keywords.keys().all(is_annotation))
}

fn build(schema: Value, draft: Draft) -> Result<Validator, String> {
    let compile = move || {
        jsonschema::options()
            .offline()
            .with_draft(draft)
            .should_validate_formats(false)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING))
            .with_keyword(budget::KEYWORD, |_, _, _| Ok(Box::new(budget::BudgetCheck)))
            .build(&schema)
            .map_err(|why| format!("the schema is invalid: {}", shorten(&why.to_string(), 500)))
    };
    let thread = std::thread::Builder::new().stack_size(COMPILER_STACK_SIZE).spawn(compile);
    let compiled = thread.map_err(|why| why.to_string())?.join();
    compiled.unwrap_or_else(|_| Err("the schema cannot be compiled".into()))
}
