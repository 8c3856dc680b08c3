//! The Rust types that schemas become.

use serde_json::Value as Json;

use crate::resolve::schema::rust_type::RustPath;

pub(crate) type TypeId = usize;

/// A type that can hold every value that its schema accepts, and perhaps more.
#[derive(Clone, PartialEq)]
pub(crate) enum Shape {
    Any,
    Null,
    Bool,
    Integer,
    Number,
    String,
    DateTime,
    Date,
    Array(Box<Shape>),
    Tuple(Vec<Shape>),
    Map(Box<Shape>),
    Nullable(Box<Shape>),
    Named(TypeId),
    /// A position among the user's own types.
    Foreign(usize),
}

/// A type that a schema names with `x-rust-type`.
pub(crate) struct ForeignType {
    pub(crate) path: RustPath,
    pub(crate) parameters: Vec<Shape>,
    /// The fields of its JSON, for a document that hands one to the host.
    pub(crate) fields: Vec<Field>,
    /// A bundle of its own, without annotations.
    pub(crate) schema: Json,
}

pub(crate) struct NamedType {
    pub(crate) name: String,
    pub(crate) doc: Option<String>,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    Struct(Struct),
    /// Strings, each a variant.
    Enum(Vec<Variant<String>>),
    /// A value is of a variant whose test it passes.
    Union(Vec<Variant<Tested>>),
}

pub(crate) struct Tested {
    pub(crate) shape: Shape,
    /// A schema of its own, which may say no more than it takes to tell a valid value's variant.
    pub(crate) test: Json,
}

#[derive(Default)]
pub(crate) struct Struct {
    pub(crate) fields: Vec<Field>,
    /// The shape of the keys that have no field, if they are kept.
    pub(crate) others: Option<Shape>,
    /// Whether the schema forbids such keys.
    pub(crate) closed: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Field {
    pub(crate) key: String,
    pub(crate) name: String,
    pub(crate) doc: Option<String>,
    pub(crate) shape: Shape,
    pub(crate) required: bool,
    /// Kept out of `Debug` output.
    pub(crate) private: bool,
}

pub(crate) struct Variant<T> {
    pub(crate) name: String,
    pub(crate) doc: Option<String>,
    pub(crate) value: T,
}

impl Shape {
    pub(crate) fn nullable(self) -> Self {
        match self {
            Self::Any | Self::Null | Self::Nullable(_) => self,
            other => Self::Nullable(Box::new(other)),
        }
    }
}
