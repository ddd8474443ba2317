//! What is declared about a variable: its type, how large it can be, and how its JSON is read.

use std::sync::Arc;

use keelson_object::Text;

use crate::types::{Name, Naming};
use crate::{Object, Type};

/// The declaration of a variable or of a part of one. It is cheap to clone.
///
/// A shape [from a schema](Shape::from_schema) also guides reading: formats become timestamps, durations and bytes,
/// and lists compare by their list type. Under any other shape JSON is read as it is.
#[derive(Clone, Debug)]
pub struct Shape(pub(crate) Arc<Layout>);

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub ty: Type,
    /// The most items, entries or bytes, for estimates of cost.
    pub max_size: u64,
    pub min_json_bytes: u64,
    pub key: Option<Shape>,
    pub element: Option<Shape>,
    pub reading: Reading,
    pub nullable: bool,
}

/// How JSON becomes a value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reading {
    AsItIs,
    /// As the type demands.
    Typed,
    IntOrString,
    /// A timestamp without a time of day.
    Date,
    /// A list whose order does not count.
    Set,
    /// A list of objects that these properties identify.
    Keyed(Vec<Text>),
}

impl Layout {
    pub fn of(ty: Type) -> Self {
        Self { ty, max_size: 0, min_json_bytes: 1, key: None, element: None, reading: Reading::AsItIs, nullable: true }
    }
}

impl From<Layout> for Shape {
    fn from(layout: Layout) -> Self {
        Self(Arc::new(layout))
    }
}

impl From<Type> for Shape {
    fn from(ty: Type) -> Self {
        Layout::of(ty).into()
    }
}

impl Shape {
    /// A list.
    pub fn list(item: impl Into<Shape>) -> Self {
        let item = item.into();
        let list = Layout::of(Type::list(item.ty().clone()));
        Layout { element: Some(item), ..list }.into()
    }

    /// A map.
    pub fn map(key: impl Into<Shape>, value: impl Into<Shape>) -> Self {
        let (key, value) = (key.into(), value.into());
        let map = Layout::of(Type::map(key.ty().clone(), value.ty().clone()));
        Layout { key: Some(key), element: Some(value), ..map }.into()
    }

    /// An object whose type has this name in messages.
    pub fn object<'a>(name: &str, fields: impl IntoIterator<Item = (&'a str, Shape)>) -> Self {
        let fields = fields.into_iter().map(|(name, shape)| (name.into(), shape)).collect();
        Type::Object(Object::new(Name::new(None, name), fields, Naming::Verbatim)).into()
    }

    /// The same, with at most this many items, entries or bytes. Only estimates use the size; the default is 0.
    pub fn at_most(self, max_size: u64) -> Self {
        Layout { max_size, ..Arc::unwrap_or_clone(self.0) }.into()
    }

    /// The type that expressions see.
    pub fn ty(&self) -> &Type {
        &self.0.ty
    }

    /// The shape of an object's property, by its name in JSON. Properties without a type have none.
    pub fn property(&self, name: &str) -> Option<&Shape> {
        if let Type::Object(object) = self.ty() { object.property(name) } else { None }
    }

    /// The shape of a list's items or a map's values.
    pub fn element(&self) -> Option<&Shape> {
        self.0.element.as_ref()
    }

    /// The length of the shortest JSON of this shape, which bounds how many fit into a request.
    pub fn min_json_bytes(&self) -> u64 {
        self.0.min_json_bytes
    }
}
