//! The dynamic value: JSON's data model, cheap to clone and copied on write.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::{Map, json};

/// A string that is inline when short and shared when long.
pub type Text = smol_str::SmolStr;

/// The deepest nesting that any decoder accepts. Code that walks a value may recurse, because of this bound;
/// code that grows one must check [`Value::nests_deeper_than`].
pub const MAX_DEPTH: usize = 1000;

/// A JSON value. Equality is JSON's, except that an integer never equals a float.
#[derive(Clone, Default, PartialEq)]
pub enum Value {
    /// `null`, which is also what a missing field reads as.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number written without a fraction or an exponent, that fits.
    Int(i64),
    /// Any other number. Never NaN or infinite.
    Float(f64),
    /// A string. Quantities, times and base64 bytes are strings too, in their canonical form.
    Str(Text),
    /// An array.
    List(List),
    /// A JSON object: a map or a struct.
    Map(Map),
}

const _: () = assert!(size_of::<Value>() <= 24);

pub(crate) static NULL: Value = Value::Null;

impl Value {
    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The boolean, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    /// The integer, if this is one.
    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    /// The number, if this is an integer or a float.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            _ => None,
        }
    }

    /// The string, if this is one.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(value) = self { Some(value) } else { None }
    }

    /// The items, if this is a list.
    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(value) = self { Some(value) } else { None }
    }

    /// The map, if this is one.
    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(value) = self { Some(value) } else { None }
    }

    /// The items for writing, if this is a list.
    pub fn as_list_mut(&mut self) -> Option<&mut Vec<Value>> {
        if let Self::List(value) = self { Some(value.make_mut()) } else { None }
    }

    /// The map for writing, if this is one.
    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        if let Self::Map(value) = self { Some(value) } else { None }
    }

    /// The items of a list; none for anything else.
    pub fn items(&self) -> &[Value] {
        self.as_list().unwrap_or_default()
    }

    /// The entry of a map; null if there is none or this is no map. Code for one kind uses its typed view instead.
    pub fn at(&self, key: &str) -> &Value {
        self.as_map().and_then(|map| map.get(key)).unwrap_or(&NULL)
    }

    /// The entry of a map that is a string; empty if it is anything else.
    pub fn text_at(&self, key: &str) -> &str {
        self.at(key).as_str().unwrap_or_default()
    }

    /// Whether more than `levels` lists and maps lie inside one another. Recurses no deeper than that.
    pub fn nests_deeper_than(&self, levels: usize) -> bool {
        let deeper = |value: &Value| value.nests_deeper_than(levels - 1);
        match self {
            Self::List(items) => levels == 0 || items.iter().any(deeper),
            // Text that is still unparsed was held to the bound when it arrived.
            Self::Map(map) => levels == 0 || (map.json_text().is_none() && map.iter().any(|(_, value)| deeper(value))),
            _ => false,
        }
    }

    /// The type that Go decodes this value into, as messages name it.
    pub fn go_type_name(&self) -> &'static str {
        match self {
            Self::Null => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int64",
            Self::Float(_) => "float64",
            Self::Str(_) => "string",
            Self::List(_) => "[]interface {}",
            Self::Map(_) => "map[string]interface {}",
        }
    }

    /// JSON's name for this type of value.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::Float(_) => "number",
            Self::Str(_) => "string",
            Self::List(_) => "array",
            Self::Map(_) => "object",
        }
    }
}

/// Prints compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&json::to_vec(self)))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The items of an array, shared until one holder writes.
#[derive(Clone, Debug, Default)]
pub struct List(Arc<Vec<Value>>);

impl List {
    /// The items for writing; copies them first if they are shared.
    pub fn make_mut(&mut self) -> &mut Vec<Value> {
        Arc::make_mut(&mut self.0)
    }

    /// Whether both are the very same allocation, and so equal without a look inside.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.is_same(other) || **self == **other
    }
}

macro_rules! conversions {
    ($($from:ty => |$value:ident| $into:expr;)*) => {$(
        impl From<$from> for Value {
            fn from($value: $from) -> Self {
                $into
            }
        }
    )*};
}

conversions! {
    bool => |value| Self::Bool(value);
    i32 => |value| Self::Int(value.into());
    i64 => |value| Self::Int(value);
    u16 => |value| Self::Int(value.into());
    u32 => |value| Self::Int(value.into());
    usize => |value| Self::Int(i64::try_from(value).unwrap_or(i64::MAX));
    f64 => |value| if value.is_finite() { Self::Float(value) } else { Self::Null };
    &str => |value| Self::Str(value.into());
    String => |value| Self::Str(value.into());
    &String => |value| Self::Str(value.into());
    Text => |value| Self::Str(value);
    &Text => |value| Self::Str(value.clone());
    &Value => |value| value.clone();
    List => |value| Self::List(value);
    Map => |value| Self::Map(value);
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(List(Arc::new(items.into_iter().map(Into::into).collect())))
    }
}

/// Builds a document in JSON's syntax. An expression longer than one token goes in parentheses.
#[macro_export]
macro_rules! value {
    (null) => { $crate::Value::Null };
    ([$($item:tt),* $(,)?]) => {
        $crate::Value::from(::std::vec::Vec::<$crate::Value>::from([$($crate::value!($item)),*]))
    };
    ({$($key:tt: $item:tt),* $(,)?}) => {
        $crate::Value::Map($crate::Map::from_entries(::std::vec![$(($crate::Text::from($key), $crate::value!($item))),*]))
    };
    (($value:expr)) => { $crate::Value::from($value) };
    ($value:expr) => { $crate::Value::from($value) };
}
