//! Typed views over a [`Value`], which the generated API types are made of.
//!
//! A view is a `Copy` handle on a value and on its place in the object. A field that Go holds by value reads as zero
//! when it is unset, and a pointer reads as an [`Opt`]. A [`Report`] takes the path and the value for an error from
//! the view. For writing, each struct has a twin (`PodMut` for `Pod`) whose accessors give a [`Slot`].

mod collections;
mod edit;
mod place;
mod report;
mod scalars;

pub use collections::{Dict, Seq, SeqIter};
pub use edit::{Editor, Slot, set_member};
pub use place::{Place, Places};
pub use report::Report;
pub use scalars::{Amount, Blob, Bool, Float, Int, IntOrStr, IntOrString, Opt, Scalar, Stamp, Str};

use crate::schema::{StructType, Type};
use crate::value::NULL;
use crate::{Quantity, Value};

/// An untyped view: any value, and its place.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    value: &'a Value,
    place: Place<'a>,
}

impl<'a> Node<'a> {
    /// A view of a value at a place.
    #[inline]
    pub fn new(value: &'a Value, place: Place<'a>) -> Self {
        Self { value, place }
    }

    /// The field of `ty` at a position. For the generated accessors.
    #[doc(hidden)]
    pub fn field(self, ty: &'static StructType, position: u8) -> Self {
        let value = self.value.as_map().and_then(|map| map.field(ty, position)).unwrap_or(&NULL);
        Self { value, place: self.place.child(&ty.fields[usize::from(position)].name) }
    }

    /// The fields of a struct that JSON would print, by name.
    pub fn members(self) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        let entries = self.value.as_map().into_iter().flatten();
        entries.map(move |(key, value)| (key.as_str(), Self::new(value, self.place.child(key))))
    }
}

/// Something with a place in an object: a view, or a [`Place`] itself.
pub trait Located<'a>: Copy {
    /// Where it is.
    fn place(self) -> Place<'a>;
}

/// What every view can do.
pub trait View<'a>: Copy {
    /// What an editor's accessor returns for a field of this type.
    type Edit;

    /// Gives a type to an untyped view.
    fn from_node(node: Node<'a>) -> Self;

    /// The untyped view.
    fn as_node(self) -> Node<'a>;

    /// For the generated accessors.
    #[doc(hidden)]
    fn from_slot(slot: Slot<'a, Self>) -> Self::Edit;

    /// A view for reading alone, which keeps no track of places.
    #[inline]
    fn of(value: &'a Value) -> Self {
        Self::from_node(Node::new(value, Place::UNTRACKED))
    }

    /// The value; null if the field is unset.
    #[inline]
    fn as_value(self) -> &'a Value {
        self.as_node().value
    }

    /// The value as a message shows it: a scalar that is unset shows its zero.
    fn shown_value(self) -> Value {
        self.as_value().clone()
    }

    /// The same value seen as another type. Between structs, fields are matched by name.
    #[inline]
    fn cast<V: View<'a>>(self) -> V {
        V::from_node(self.as_node())
    }

    /// The same value, reported at another place: the reference's paths are not always the true ones.
    fn reported_at(self, at: impl Located<'a>) -> Self {
        Self::from_node(Node::new(self.as_value(), at.place()))
    }

    /// Whether it is unset, or holds Go's zero value: for a struct, whether all of its fields do.
    fn is_zero(self) -> bool {
        match self.as_value() {
            Value::Null => true,
            Value::Bool(flag) => !flag,
            Value::Int(number) => *number == 0,
            Value::Float(number) => *number == 0.0,
            Value::Str(text) => text.is_empty(),
            Value::List(items) => items.is_empty(),
            Value::Map(map) => {
                map.is_empty() || map.struct_type().is_some_and(|ty| same(self.as_value(), &ty.zero().into()))
            }
        }
    }

    /// Equality of meaning: quantities compare as numbers, and an empty collection equals an unset one.
    fn same<'b>(self, other: impl View<'b>) -> bool {
        same(self.as_value(), other.as_value())
    }
}

impl<'a, V: View<'a>> Located<'a> for V {
    #[inline]
    fn place(self) -> Place<'a> {
        self.as_node().place
    }
}

/// The view of a struct.
pub trait Structure<'a>: View<'a> {
    /// The struct's table.
    const TYPE: &'static StructType;
    /// Its twin for writing.
    type Mut: Editor<'a>;
}

/// Names a struct apart from any lifetime, for traits that are generic over a kind. `Pod<'static>` is one.
pub trait Typed: 'static {
    /// The struct's view.
    type View<'a>: Structure<'a>;
    /// The struct's editor.
    type Mut<'a>: Editor<'a>;
}

impl<'a> View<'a> for Node<'a> {
    crate::view_basics!(|node| node, |view| view);
}

/// The items of [`View`] that differ only in how the node is wrapped.
#[doc(hidden)]
#[macro_export]
macro_rules! view_basics {
    (|$node:ident| $wrap:expr, |$view:ident| $unwrap:expr) => {
        type Edit = $crate::view::Slot<'a, Self>;

        #[inline]
        fn from_node($node: $crate::view::Node<'a>) -> Self {
            $wrap
        }

        #[inline]
        fn as_node(self) -> $crate::view::Node<'a> {
            let $view = self;
            $unwrap
        }

        #[inline]
        fn from_slot(slot: $crate::view::Slot<'a, Self>) -> Self::Edit {
            slot
        }
    };
}

fn same(a: &Value, b: &Value) -> bool {
    same_as(Type::Json, a, b)
}

/// Structs know their own types, so `ty` matters only until the first one is reached.
fn same_as(ty: Type, a: &Value, b: &Value) -> bool {
    let item = if let Type::List(item) | Type::Map(item) = ty { *item } else { Type::Json };
    match (a, b) {
        (Value::Str(a), Value::Str(b)) if ty == Type::Quantity => a == b || a.parse::<Quantity>() == b.parse(),
        (Value::List(a), Value::List(b)) => {
            a.is_same(b) || (a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same_as(item, a, b)))
        }
        (Value::Map(a), Value::Map(b)) if a.is_same(b) => true,
        (Value::Map(a), Value::Map(b)) if a.json_text().is_some() && a.json_text() == b.json_text() => true,
        (Value::Map(a), Value::Map(b)) => {
            let type_of = |key: &str| a.struct_type().and_then(|ty| ty.field(key)).map_or(item, |field| field.ty);
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && same_as(type_of(a.0), a.1, b.1))
        }
        (Value::Null, Value::List(items)) | (Value::List(items), Value::Null) => items.is_empty(),
        (Value::Null, Value::Map(map)) | (Value::Map(map), Value::Null) => matches!(ty, Type::Map(_)) && map.is_empty(),
        _ => a == b,
    }
}
