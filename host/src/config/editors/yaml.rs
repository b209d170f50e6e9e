//! Reads YAML, and keeps as typed what is passed on to a server.
//!
//! YAML takes `1.10`, `007` and `no` for a number or a flag, which would print as something else.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

use super::spellings::{ARGS, ENV, HEADERS};

/// The first pass finds the document's shape, which lets the second ask for text where it is due.
pub(super) fn parse(text: &str) -> Result<Value, serde_saphyr::Error> {
    let mut document = serde_saphyr::from_str(text)?;
    let second_pass = AsTyped { value: &mut document, is_text: false };
    serde_saphyr::with_deserializer_from_str(text, |source| second_pass.deserialize(source))?;
    Ok(document)
}

fn holds_text(key: &str) -> bool {
    [ARGS, ENV, HEADERS].iter().any(|spellings| spellings.contains(&key))
}

/// Reads a value again, and puts its own spelling in place of each number and flag that is text.
struct AsTyped<'a> {
    value: &'a mut Value,
    is_text: bool,
}

impl<'de> DeserializeSeed<'de> for AsTyped<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        match self.value {
            Value::Object(_) => source.deserialize_map(self),
            Value::Array(_) => source.deserialize_seq(self),
            Value::Number(_) | Value::Bool(_) if self.is_text => {
                *self.value = String::deserialize(source)?.into();
                Ok(())
            }
            _ => IgnoredAny::deserialize(source).map(drop),
        }
    }
}

impl<'de> Visitor<'de> for AsTyped<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table or a list")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut members: M) -> Result<(), M::Error> {
        while let Some(key) = members.next_key::<String>()? {
            let is_text = self.is_text || holds_text(&key);
            match self.value.get_mut(&key) {
                Some(value) => members.next_value_seed(AsTyped { value, is_text })?,
                None => drop(members.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<(), S::Error> {
        for value in self.value.as_array_mut().into_iter().flatten() {
            items.next_element_seed(AsTyped { value, is_text: self.is_text })?;
        }
        items.next_element::<IgnoredAny>().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_and_variables_stay_as_typed() {
        let text = "base: &base { env: { PORT: 0123, 7: on, UNSET: ~ } }\nservers:
  - { <<: *base, args: [1.10, 007, no, 0x1F, 1e3, 'x'], enabled: false, timeout: 30 }";
        assert_eq!(
            parse(text).unwrap()["servers"],
            json!([{
                "env": { "PORT": "0123", "7": "on", "UNSET": null },
                "args": ["1.10", "007", "no", "0x1F", "1e3", "x"],
                "enabled": false,
                "timeout": 30,
            }])
        );
    }
}
