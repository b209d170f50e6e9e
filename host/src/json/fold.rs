//! Reduces valid JSON text from its leaves up: to its digest, its decoded form, or a fact about it.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::scan::{Tokens, string_bytes};
use crate::hash::hash_parts;

pub(super) fn digest(text: &str) -> [u8; 32] {
    fold(text, &mut |node| match node {
        Node::String(content) => hash_parts(&[b"string", &content]),
        Node::Literal(text) => hash_parts(&[b"literal", text.as_bytes()]),
        Node::Array(elements) => {
            Sha256::new_with_prefix("[").chain_update(elements.as_flattened()).finalize().into()
        }
        Node::Object(mut members) => {
            // The sort is stable: the order of duplicate keys decides which one a server reads.
            members.sort_by(|a, b| a.0.cmp(&b.0));
            let members = members.iter().map(|(key, digest)| hash_parts(&[key, digest]));
            members.fold(Sha256::new_with_prefix("{"), Digest::chain_update).finalize().into()
        }
    })
}

pub(super) fn to_value(text: &str) -> Value {
    fold(text, &mut |node| match node {
        Node::String(content) => lossy(content).into(),
        Node::Literal(text) => {
            let largest = if text.starts_with('-') { f64::MIN } else { f64::MAX };
            serde_json::from_str(text).unwrap_or_else(|_| largest.into())
        }
        Node::Array(elements) => Value::Array(elements),
        Node::Object(members) => {
            members.into_iter().map(|(key, value)| (lossy(key), value)).collect()
        }
    })
}

pub(super) fn has_duplicate_keys(text: &str) -> bool {
    fold(text, &mut |node| match node {
        Node::String(_) | Node::Literal(_) => false,
        Node::Array(elements) => elements.contains(&true),
        Node::Object(members) => {
            let mut seen = HashSet::new();
            members.into_iter().any(|(key, below)| below || !seen.insert(lossy(key)))
        }
    })
}

pub(super) fn fold<T>(text: &str, reduce: &mut impl FnMut(Node<'_, T>) -> T) -> T {
    let mut tokens = Tokens(text);
    fold_value(tokens.next().unwrap_or("null"), &mut tokens, reduce)
}

/// A value whose children have been reduced to `T`.
pub(crate) enum Node<'a, T> {
    String(Cow<'a, [u8]>),
    Literal(&'a str),
    Array(Vec<T>),
    Object(Vec<(Cow<'a, [u8]>, T)>),
}

fn fold_value<'a, T>(
    first: &'a str,
    tokens: &mut Tokens<'a>,
    reduce: &mut impl FnMut(Node<'_, T>) -> T,
) -> T {
    let node = match first {
        "[" => Node::Array(
            std::iter::from_fn(|| {
                Some(fold_value(tokens.next().filter(|token| *token != "]")?, tokens, reduce))
            })
            .collect(),
        ),
        "{" => {
            let member = || {
                let key = tokens.next().filter(|token| *token != "}")?;
                Some((string_bytes(key), fold_value(tokens.next()?, tokens, reduce)))
            };
            Node::Object(std::iter::from_fn(member).collect())
        }
        quoted if quoted.starts_with('"') => Node::String(string_bytes(quoted)),
        literal => Node::Literal(literal),
    };
    reduce(node)
}

/// All that is not UTF-8 here is half of a surrogate pair, as three bytes of which the first is 0xED.
pub(crate) fn lossy(bytes: Cow<'_, [u8]>) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        if chunk.invalid().starts_with(&[0xED]) {
            text.push(char::REPLACEMENT_CHARACTER);
        }
    }
    text
}
