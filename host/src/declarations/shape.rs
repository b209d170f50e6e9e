//! [`Shape`].

use serde_json::Value;

/// What a schema allows, as far as a type system can say it.
#[derive(Debug, PartialEq)]
pub(super) enum Shape {
    Unknown,
    Never,
    Null,
    Boolean,
    Integer,
    Number,
    String,
    /// A string, a number or a boolean.
    Literal(Value),
    Array(Box<Shape>),
    /// The first `required` items must be there.
    Tuple {
        items: Vec<Shape>,
        required: usize,
        rest: Box<Shape>,
    },
    /// `rest` is the shape of any other member.
    Object {
        properties: Vec<Property>,
        rest: Box<Shape>,
    },
    Union(Vec<Shape>),
    Intersection(Vec<Shape>),
    /// One of the tool's definitions.
    Named(String),
}

#[derive(Debug, PartialEq)]
pub(super) struct Property {
    pub name: String,
    pub shape: Shape,
    pub is_required: bool,
    /// Its description, and the keywords that no type can express.
    pub comment: String,
}

impl Shape {
    pub(super) fn union(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| *part != Self::Never);
        parts.dedup();
        match parts.len() {
            _ if parts.contains(&Self::Unknown) => Self::Unknown,
            0 => Self::Never,
            1 => parts.remove(0),
            _ => Self::Union(parts),
        }
    }

    pub(super) fn intersection(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| *part != Self::Unknown);
        // `type: object` beside a reference adds nothing, and would let any member through.
        if !parts.iter().all(Self::is_any_object) {
            parts.retain(|part| !part.is_any_object());
        }
        match parts.len() {
            0 => Self::Unknown,
            1 => parts.remove(0),
            _ => Self::Intersection(parts),
        }
    }

    pub(super) fn any_object() -> Self {
        Self::Object { properties: Vec::new(), rest: Self::Unknown.into() }
    }

    fn is_any_object(&self) -> bool {
        *self == Self::any_object()
    }

    /// Whether `{}` is known to fit.
    pub(super) fn may_be_empty(&self) -> bool {
        match self {
            Self::Object { properties, .. } => {
                properties.iter().all(|property| !property.is_required)
            }
            Self::Union(parts) => parts.iter().any(Self::may_be_empty),
            Self::Intersection(parts) => parts.iter().all(Self::may_be_empty),
            other => *other == Self::Unknown,
        }
    }

    /// The definitions that it is made of directly, and not as a member or an item.
    pub(super) fn direct_names(&self) -> Vec<&str> {
        match self {
            Self::Named(name) => vec![name],
            Self::Union(parts) | Self::Intersection(parts) => {
                parts.iter().flat_map(Self::direct_names).collect()
            }
            _ => Vec::new(),
        }
    }
}
