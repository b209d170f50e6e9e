//! [`Arguments`]: a call's arguments, decoded as a server would decode them.

use std::collections::{BTreeSet, HashMap, HashSet};

use cel::common::types::{CelBool, CelList, CelMap, CelMapKey, CelNull, CelString};
use cel::common::value::Val;

use super::number::{Number, Reading};
use crate::json::{Json, Node, lossy};
use crate::text::shorten;

/// Decoded, a value takes many times the room of its text.
const MAX_VALUES: usize = 250_000;

pub(super) struct Arguments {
    /// As servers may read them. Nearly always there is one.
    pub readings: Vec<Box<dyn Val>>,
}

/// Why rules cannot be sure what a server would read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unclear {
    #[error("have more than 250,000 values, which is too many for the tool's rules")]
    TooLarge,
    #[error("repeat the key `{0}`, perhaps in another letter case; give it once")]
    RepeatedKey(String),
    #[error("have the key `{given}`, which the server might take for `{expected}`; write that")]
    OtherCase { given: String, expected: String },
}

impl Unclear {
    /// For the refusal's `details`.
    pub(crate) fn reason(&self) -> &'static str {
        match self {
            Self::TooLarge => "arguments-too-large",
            Self::RepeatedKey(_) => "repeated-key",
            Self::OtherCase { .. } => "key-in-other-case",
        }
    }
}

impl Arguments {
    /// `names` are the keys that the rules look for.
    pub(super) fn read(json: &Json, names: &BTreeSet<&str>) -> Result<Self, Unclear> {
        if json.has_more_values_than(MAX_VALUES) {
            return Err(Unclear::TooLarge);
        }
        let by_folded = names.iter().map(|name| (fold_case(name), *name)).collect();
        let mut has_one_reading = true;
        json.fold(|node| match node {
            Node::String(_) | Node::Literal("true" | "false" | "null") => Ok(()),
            Node::Literal(number) => {
                has_one_reading &= Number::new(number).has_one_reading();
                Ok(())
            }
            Node::Array(elements) => elements.into_iter().collect(),
            Node::Object(members) => {
                let mut seen = HashSet::new();
                members.into_iter().try_for_each(|(key, below)| {
                    check_key(&lossy(key), &mut seen, names, &by_folded).and(below)
                })
            }
        })?;
        let readings: &[_] = match has_one_reading {
            true => &[Reading::Nearest],
            false => &[Reading::Nearest, Reading::Below, Reading::Above],
        };
        Ok(Self { readings: readings.iter().map(|reading| decode(json, *reading)).collect() })
    }
}

fn check_key(
    key: &str,
    seen: &mut HashSet<String>,
    names: &BTreeSet<&str>,
    names_by_folded: &HashMap<String, &str>,
) -> Result<(), Unclear> {
    let folded = fold_case(key);
    let expected = names_by_folded.get(&folded).filter(|_| !names.contains(key));
    if !seen.insert(folded) {
        return Err(Unclear::RepeatedKey(shorten(key, 128).into()));
    }
    match expected {
        Some(name) => Err(Unclear::OtherCase { given: key.into(), expected: (*name).into() }),
        None => Ok(()),
    }
}

fn decode(json: &Json, reading: Reading) -> Box<dyn Val> {
    json.fold(|node| -> Box<dyn Val> {
        match node {
            Node::String(content) => Box::new(CelString::from(lossy(content))),
            Node::Literal("null") => Box::new(CelNull),
            Node::Literal(flag @ ("true" | "false")) => Box::new(CelBool::from(flag == "true")),
            Node::Literal(number) => Number::new(number).value(reading),
            Node::Array(elements) => Box::new(CelList::from(elements)),
            Node::Object(members) => {
                let members =
                    members.into_iter().map(|(key, it)| (CelMapKey::from(lossy(key)), it));
                Box::new(CelMap::from(members.collect::<HashMap<_, _>>()))
            }
        }
    })
}

/// By way of upper case, so that `ſ` meets `s` as it does in Go's decoder.
pub(super) fn fold_case(text: &str) -> String {
    text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}
