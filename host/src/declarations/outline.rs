//! [`Outline`]: a schema, as a person at a terminal needs it.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::names::TypeNames;
use super::reader::read;
use super::shape::{Property, Shape};
use crate::json::Json;
use crate::text::shorten;

/// How deep members of members are shown.
const MAX_DEPTH: usize = 4;
/// References can make a small schema stand for any number of these.
const MAX_MEMBERS: usize = 500;
const MAX_CHOICES: usize = 256;
/// Of the choices, how many are spelled out.
const MAX_NAMED: usize = 12;

/// The members that a schema of an object describes.
pub(crate) struct Outline {
    pub(super) root: Shape,
    definitions: HashMap<String, Shape>,
}

/// One line of an [`Outline`].
pub(crate) struct Member {
    /// Such as `filter.labels[].name`.
    pub path: String,
    /// Such as `list of string`.
    pub kind: String,
    pub is_required: bool,
    /// How many objects it is inside, beside the whole.
    pub depth: usize,
    pub comment: String,
}

impl Outline {
    /// With no schema, anything goes.
    pub(crate) fn of(schema: Option<&Json>) -> Self {
        let schema = schema.map_or(Value::Bool(true), Json::to_value);
        let mut definitions = Vec::new();
        let root = read(&schema, "", &mut TypeNames::default(), &mut definitions);
        Self { root, definitions: definitions.into_iter().map(|it| (it.name, it.shape)).collect() }
    }

    /// Each member, followed by those inside it.
    pub(crate) fn members(&self) -> Vec<Member> {
        let mut members = Vec::new();
        self.add_members(&self.root, "", 0, &mut members);
        members
    }

    /// An object with the required members, whose values are to be replaced.
    pub(crate) fn example(&self) -> Value {
        let mut room = MAX_MEMBERS;
        Some(self.example_of(&self.root, 0, &mut room))
            .filter(Value::is_object)
            .unwrap_or(json!({}))
    }

    /// What a value of the shape may be, with no reference or combination left.
    pub(super) fn choices<'a>(&'a self, shape: &'a Shape) -> Vec<&'a Shape> {
        let mut found = Vec::new();
        let mut open = vec![shape];
        for _ in 0..MAX_CHOICES {
            match open.pop() {
                None => return found,
                Some(Shape::Named(name)) => open.extend(self.definitions.get(name)),
                Some(Shape::Union(parts) | Shape::Intersection(parts)) => {
                    open.extend(parts.iter().rev())
                }
                Some(Shape::Never) => {}
                Some(plain) => found.push(plain),
            }
        }
        found.push(&Shape::Unknown);
        found
    }

    /// Those of every object that the shape may be. Two of them may have one name.
    pub(super) fn properties<'a>(&'a self, shape: &'a Shape) -> Vec<&'a Property> {
        let of_object = |choice: &'a Shape| match choice {
            Shape::Object { properties, .. } => properties.as_slice(),
            _ => &[],
        };
        self.choices(shape).into_iter().flat_map(of_object).collect()
    }

    /// The shape in a few words.
    pub(super) fn kind(&self, shape: &Shape) -> String {
        let word = |choice: &Shape| match choice {
            Shape::Array(item) if **item != Shape::Unknown => {
                format!("list of {}", self.words(item, plain_word))
            }
            plain => plain_word(plain),
        };
        self.words(shape, word)
    }

    fn words(&self, shape: &Shape, word: impl Fn(&Shape) -> String) -> String {
        let choices = self.choices(shape);
        let mut words: Vec<_> = choices.iter().take(MAX_NAMED).map(|choice| word(choice)).collect();
        words.dedup();
        if choices.len() > MAX_NAMED {
            words.push("…".into());
        }
        if words.is_empty() { "nothing".into() } else { words.join(" | ") }
    }

    fn add_members(&self, shape: &Shape, path: &str, depth: usize, members: &mut Vec<Member>) {
        for Property { name, shape, is_required, comment } in self.properties(shape) {
            let path = format!("{path}{}", shorten(name, 128));
            if members.len() == MAX_MEMBERS || members.iter().any(|it| it.path == path) {
                continue;
            }
            let kind = self.kind(shape);
            let comment = comment.clone();
            members.push(Member {
                path: path.clone(),
                kind,
                is_required: *is_required,
                depth,
                comment,
            });
            if depth + 1 == MAX_DEPTH {
                continue;
            }
            self.add_members(shape, &format!("{path}."), depth + 1, members);
            for choice in self.choices(shape) {
                if let Shape::Array(item) = choice {
                    self.add_members(item, &format!("{path}[]."), depth + 1, members);
                }
            }
        }
    }

    /// `room` is for how many more values.
    fn example_of(&self, shape: &Shape, depth: usize, room: &mut usize) -> Value {
        if depth > MAX_DEPTH || *room == 0 {
            return Value::Null;
        }
        *room -= 1;
        match self.choices(shape).into_iter().find(|choice| **choice != Shape::Null) {
            None => Value::Null,
            Some(Shape::Boolean) => true.into(),
            Some(Shape::Integer | Shape::Number) => 1.into(),
            Some(Shape::Literal(value)) => value.clone(),
            Some(Shape::Array(item)) => json!([self.example_of(item, depth + 1, room)]),
            Some(Shape::Tuple { items, .. }) => {
                items.iter().map(|item| self.example_of(item, depth + 1, room)).collect()
            }
            Some(Shape::Object { .. }) => {
                let required = self.properties(shape).into_iter().filter(|it| it.is_required);
                required
                    .map(|it| (&*it.name, self.example_of(&it.shape, depth + 1, room)))
                    .collect()
            }
            Some(_) => "TEXT".into(),
        }
    }
}

fn plain_word(shape: &Shape) -> String {
    let word = match shape {
        Shape::Literal(value) => return shorten(&value.to_string(), 60).into(),
        Shape::Null => "null",
        Shape::Boolean => "boolean",
        Shape::Integer => "integer",
        Shape::Number => "number",
        Shape::String => "string",
        Shape::Array(_) | Shape::Tuple { .. } => "list",
        Shape::Object { .. } => "object",
        _ => "any",
    };
    word.into()
}
