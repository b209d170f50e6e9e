//! A layer over `serde_json`'s deserializer that reads integers from their digits.

use std::any::type_name;
use std::fmt;

use serde::de::{DeserializeSeed, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

use super::whole_number::WholeNumber;

/// `serde_json`'s own limit, whose count starts anew for each part that is read a second time.
const MAX_DEPTH: usize = 128;

/// Wraps a deserializer, and each visitor, seed and accessor on the way to a nested value.
pub(super) struct Lenient<T> {
    inner: T,
    /// How many arrays and objects are around the value.
    depth: usize,
}

impl<T> Lenient<T> {
    pub(super) fn new(inner: T) -> Self {
        Self::at(0, inner)
    }

    fn at(depth: usize, inner: T) -> Self {
        Self { inner, depth }
    }

    /// The depth of what is inside this array or object.
    fn deeper<E: Error>(&self) -> Result<usize, E> {
        if self.depth >= MAX_DEPTH {
            return Err(E::custom("recursion limit exceeded"));
        }
        Ok(self.depth + 1)
    }
}

/// The position in a part would mislead. The deserializer of the whole text adds its own.
fn without_position<E: Error>(error: serde_json::Error) -> E {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    E::custom(message.strip_suffix(&position).unwrap_or(&message))
}

/// Whether the visitor builds a type that has `1.0` apart from `1`, and so should keep it.
fn keeps_spelling<'de, V: Visitor<'de>>() -> bool {
    // `TypeId` is only for types that borrow nothing.
    [type_name::<Value>(), type_name::<Number>()].contains(&type_name::<V::Value>())
}

macro_rules! read_as_integer {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
            let text = <&RawValue>::deserialize(self.inner)?.get();
            match WholeNumber::parse(text) {
                Some(WholeNumber::U64(number)) => visitor.visit_u64(number),
                Some(WholeNumber::I64(number)) => visitor.visit_i64(number),
                Some(WholeNumber::U128(number)) => visitor.visit_u128(number),
                Some(WholeNumber::I128(number)) => visitor.visit_i128(number),
                // It fails, in `serde_json`'s words.
                None => serde_json::Deserializer::from_str(text)
                    .deserialize_u64(visitor)
                    .map_err(without_position),
            }
        }
    )*};
}

macro_rules! read_as_it_is {
    ($($method:ident($($argument:ident: $kind:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $kind,)* visitor: V) -> Result<V::Value, D::Error> {
            self.inner.$method($($argument,)* visitor)
        }
    )*};
}

macro_rules! read_contents_leniently {
    ($($method:ident($($argument:ident: $kind:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $kind,)* visitor: V) -> Result<V::Value, D::Error> {
            self.inner.$method($($argument,)* Lenient::at(self.depth, visitor))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Lenient<D> {
    type Error = D::Error;

    /// For `flatten`, `tag` and `untagged`, serde buffers values before it knows their types. A
    /// buffered integer can still become a float, so every whole number is given as an integer.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        if keeps_spelling::<V>() {
            return self.inner.deserialize_any(visitor);
        }
        let text = <&RawValue>::deserialize(self.inner)?.get();
        match WholeNumber::parse(text) {
            Some(WholeNumber::U64(number)) => visitor.visit_u64(number),
            Some(WholeNumber::I64(number)) => visitor.visit_i64(number),
            // The buffer takes no wider integers.
            _ => serde_json::Deserializer::from_str(text)
                .deserialize_any(Lenient::at(self.depth, visitor))
                .map_err(without_position),
        }
    }

    read_as_integer! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
    }

    read_as_it_is! {
        deserialize_bool()
        deserialize_f32()
        deserialize_f64()
        deserialize_char()
        deserialize_str()
        deserialize_string()
        deserialize_unit()
        deserialize_unit_struct(name: &'static str)
        deserialize_identifier()
        deserialize_ignored_any()
    }

    read_contents_leniently! {
        deserialize_bytes()
        deserialize_byte_buf()
        deserialize_option()
        deserialize_newtype_struct(name: &'static str)
        deserialize_seq()
        deserialize_tuple(length: usize)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_map()
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

macro_rules! visit_as_it_is {
    ($($method:ident($($argument:ident: $kind:ty)?))*) => {$(
        fn $method<E: Error>(self, $($argument: $kind)?) -> Result<V::Value, E> {
            self.inner.$method($($argument)?)
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Lenient<V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(formatter)
    }

    // These are all the scalars that `serde_json` gives to a wrapped visitor.
    visit_as_it_is! {
        visit_none()
        visit_unit()
        visit_bool(value: bool)
        visit_f64(value: f64)
        visit_str(value: &str)
        visit_borrowed_str(value: &'de str)
        visit_bytes(value: &[u8])
        visit_borrowed_bytes(value: &'de [u8])
    }

    fn visit_some<D: Deserializer<'de>>(self, content: D) -> Result<V::Value, D::Error> {
        self.inner.visit_some(Lenient::at(self.depth, content))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, content: D) -> Result<V::Value, D::Error> {
        self.inner.visit_newtype_struct(Lenient::at(self.depth, content))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<V::Value, A::Error> {
        let depth = self.deeper()?;
        self.inner.visit_seq(Lenient::at(depth, elements))
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<V::Value, A::Error> {
        let depth = self.deeper()?;
        self.inner.visit_map(Lenient::at(depth, members))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, variant: A) -> Result<V::Value, A::Error> {
        let depth = self.deeper()?;
        self.inner.visit_enum(Lenient::at(depth, variant))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Lenient<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(Lenient::at(self.depth, value))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Lenient<A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_element_seed(Lenient::at(self.depth, seed))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Lenient<A> {
    type Error = A::Error;

    /// A key is a string to a schema, also where Rust has an integer.
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_key_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.next_value_seed(Lenient::at(self.depth, seed))
    }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Lenient<A> {
    type Error = A::Error;
    type Variant = Lenient<A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        let (name, content) = self.inner.variant_seed(seed)?;
        Ok((name, Lenient::at(self.depth, content)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Lenient<A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.inner.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.newtype_variant_seed(Lenient::at(self.depth, seed))
    }

    fn tuple_variant<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.inner.tuple_variant(length, Lenient::at(self.depth, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.inner.struct_variant(fields, Lenient::at(self.depth, visitor))
    }
}
