//! [`Violation`].

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;

use crate::text::shorten;

/// Where and how a value fails a schema.
#[derive(Debug, thiserror::Error)]
#[error("at {}: {problem}", if .pointer.is_empty() { "the top level" } else { .pointer })]
pub(crate) struct Violation {
    pub pointer: String,
    pub problem: String,
}

impl Violation {
    pub(super) fn nearest(error: &ValidationError<'_>) -> Self {
        if let Some(inner) = likeliest_choice(error) {
            return Self::nearest(inner);
        }
        Self {
            pointer: shorten(error.instance_path().as_str(), 200).into_owned(),
            // The value itself may be huge or private; the pointer finds it.
            problem: shorten(&error.masked_with("the value").to_string(), 500).into_owned(),
        }
    }

    pub(super) fn of_whole(problem: impl Into<String>) -> Self {
        Self { pointer: String::new(), problem: problem.into() }
    }
}

/// Of the choices that a value fails, the one that it got furthest into says the most, or else the
/// only one for its type.
fn likeliest_choice<'a>(error: &'a ValidationError<'_>) -> Option<&'a ValidationError<'static>> {
    let (ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context }) =
        error.kind()
    else {
        return None;
    };
    let depth = |error: &ValidationError<'_>| error.instance_path().as_str().matches('/').count();
    let deepest = context.iter().flatten().max_by_key(|inner| depth(inner))?;
    if depth(deepest) > depth(error) {
        return Some(deepest);
    }
    let is_for_another_type =
        |inner: &ValidationError<'_>| matches!(inner.kind(), ValidationErrorKind::Type { .. });
    let mut fitting = context.iter().filter(|choice| !choice.iter().any(is_for_another_type));
    match (fitting.next(), fitting.next()) {
        (Some(only), None) => only.first(),
        _ => None,
    }
}
