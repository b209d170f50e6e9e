//! [`Arguments`]: a call's arguments, decoded as a server would decode them.

use std::collections::{HashMap, HashSet};

use cel::common::types::{CelBool, CelList, CelMap, CelMapKey, CelNull, CelString};
use cel::common::value::Val;

use super::number::{Number, Reading};
use super::walk::Names;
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
    pub(super) fn read(json: &Json, names: &[&Names]) -> Result<Self, Unclear> {
        if json.has_more_values_than(MAX_VALUES) {
            return Err(Unclear::TooLarge);
        }
        let anywhere = Spellings::new(names.iter().flat_map(|it| &it.anywhere));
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
                    let key = lossy(key);
                    if !seen.insert(fold_case(&key)) {
                        return Err(Unclear::RepeatedKey(shorten(&key, 128).into()));
                    }
                    anywhere.check(&key).and(below)
                })
            }
        })?;
        let top = Spellings::new(names.iter().flat_map(|it| &it.top));
        let mut top_keys = Vec::new();
        json.for_each(|key, _| top_keys.extend(key.map(lossy)));
        top_keys.iter().try_for_each(|key| top.check(key))?;
        let readings: &[_] = match has_one_reading {
            true => &[Reading::Nearest],
            false => &[Reading::Nearest, Reading::Below, Reading::Above],
        };
        Ok(Self { readings: readings.iter().map(|reading| decode(json, *reading)).collect() })
    }
}

/// The ways in which rules write each key, by its folded form.
struct Spellings<'a>(HashMap<String, Vec<&'a str>>);

impl<'a> Spellings<'a> {
    fn new(names: impl Iterator<Item = &'a String>) -> Self {
        let mut by_folded: HashMap<_, Vec<_>> = HashMap::new();
        names.for_each(|name| by_folded.entry(fold_case(name)).or_default().push(name.as_str()));
        Self(by_folded)
    }

    fn check(&self, key: &str) -> Result<(), Unclear> {
        if self.0.is_empty() {
            return Ok(());
        }
        let spellings = self.0.get(&fold_case(key)).filter(|known| !known.contains(&key));
        match spellings.and_then(|known| known.first()) {
            Some(name) => Err(Unclear::OtherCase { given: key.into(), expected: (*name).into() }),
            None => Ok(()),
        }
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
