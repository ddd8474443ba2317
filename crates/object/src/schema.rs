//! The facts about built-in types that drive the codecs, patches and OpenAPI. The tables themselves are generated.

use std::fmt;

use crate::map::key_order;
use crate::{Map, Text, Value};

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    /// A string.
    String,
    /// A boolean.
    Bool,
    /// An integer of 32 bits.
    Int32,
    /// An integer of 64 bits.
    Int64,
    /// A double.
    Float,
    /// Bytes, held as base64.
    Bytes,
    /// A resource quantity, held as its canonical string.
    Quantity,
    /// A time in whole seconds, held as RFC 3339 in UTC.
    Time,
    /// A time in microseconds, held as RFC 3339 in UTC with six decimals.
    MicroTime,
    /// An integer of 32 bits or a string.
    IntOrString,
    /// Any JSON: `runtime.RawExtension`.
    RawExtension,
    /// Any JSON: the field set of a manager.
    FieldsV1,
    /// Any JSON: a default, example or enum value in a CRD's schema.
    Json,
    /// A list of strings that protobuf wraps in a message, such as a user's extra values.
    StringList,
    /// A struct.
    Struct(&'static StructType),
    /// A list.
    List(&'static Type),
    /// A map with string keys.
    Map(&'static Type),
    /// A JSON schema or a boolean.
    SchemaOrBool(&'static StructType),
    /// A JSON schema or a list of them.
    SchemaOrList(&'static StructType),
    /// A JSON schema or a list of strings.
    SchemaOrStrings(&'static StructType),
}

impl Type {
    /// Go's zero value of the type, as JSON prints it.
    pub fn zero(&self) -> Value {
        match self {
            Self::String => Value::Str(Text::default()),
            Self::Bool => Value::Bool(false),
            Self::Int32 | Self::Int64 | Self::IntOrString | Self::Float => Value::Int(0),
            Self::Quantity => "0".into(),
            Self::Struct(ty) => ty.zero().into(),
            _ => Value::Null,
        }
    }
}

/// A Go struct, with the fields of embedded structs flattened into it as JSON does. Compared by identity.
pub struct StructType {
    /// The OpenAPI name, such as `io.k8s.api.core.v1.Pod`.
    pub name: &'static str,
    /// The fields, sorted by JSON name.
    pub fields: &'static [Field],
    /// Positions in `fields`, in the order that JSON prints them.
    pub json_order: &'static [u8],
    /// The protobuf message, in the order of its field numbers.
    pub wire: &'static [Wire],
    /// Whether server-side apply treats the struct as one value.
    pub atomic: bool,
    /// The `x-kubernetes-unions` of its OpenAPI schema, as JSON; empty if it has none.
    pub unions: &'static str,
}

impl StructType {
    /// No struct has more fields than this, so the codecs index them on the stack.
    pub const MAX_FIELDS: usize = 48;

    /// The Go name, such as `Pod`.
    pub fn short_name(&self) -> &'static str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    /// The position of the field with this JSON name.
    pub fn position(&self, name: &str) -> Option<u8> {
        self.fields.binary_search_by(|field| key_order(&field.name, name)).ok().map(|at| at as u8)
    }

    /// The field with this JSON name.
    pub fn field(&self, name: &str) -> Option<&'static Field> {
        self.position(name).map(|at| &self.fields[usize::from(at)])
    }

    /// The struct with nothing set.
    pub fn zero(&'static self) -> Map {
        let printed = (0..).zip(self.fields).filter_map(|(index, field)| Some((index, field.when_unset()?)));
        Map::from_fields(self, printed.collect())
    }
}

impl PartialEq for StructType {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl fmt::Debug for StructType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// One field of a protobuf message.
#[derive(Debug)]
pub enum Wire {
    /// A field number, and the position of the field in its struct.
    Field(u8, u8),
    /// A field number, and the fields of an embedded struct, which protobuf nests.
    Inline(u8, &'static [Wire]),
}

/// How server-side apply merges a list or a map: `x-kubernetes-list-type` and `x-kubernetes-map-type`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topology {
    /// Not stated: a list follows its patch strategy or is atomic, and a map is granular.
    Unstated,
    /// One value with one owner.
    Atomic,
    /// A map or struct whose entries are owned one by one.
    Granular,
    /// A list of distinct scalars.
    Set,
    /// A list of structs that these fields identify.
    Keyed(&'static [&'static str]),
}

/// A field of a struct.
#[derive(Debug)]
pub struct Field {
    /// The JSON name.
    pub name: Text,
    /// The Go name, which appears in messages.
    pub go_name: &'static str,
    /// The Go type without its pointer, as messages print it.
    pub go_type: &'static str,
    /// The Go name of the embedded struct that declares the field; empty if there is none.
    pub embedded_in: &'static str,
    /// What the field holds.
    pub ty: Type,
    /// Whether unset differs from zero.
    pub pointer: bool,
    /// Whether JSON prints the field even when it is unset.
    pub always_printed: bool,
    /// Whether OpenAPI lists the field as required.
    pub required: bool,
    /// How server-side apply merges it.
    pub topology: Topology,
    /// The strategic merge patch strategies, separated by commas: `merge`, `retainKeys`, `replace`.
    pub patch_strategy: &'static str,
    /// The field by which a strategic merge patch matches the items of a list.
    pub patch_merge_key: &'static str,
    /// The default that the type declares, as JSON; empty if there is none. List keys rely on it.
    pub default: &'static str,
    /// The values of an enumeration (of the items, for a list), sorted.
    pub choices: &'static [&'static str],
}

impl Field {
    /// What an object holds for the field when it is unset; `None` if JSON leaves it out.
    #[inline]
    pub fn when_unset(&self) -> Option<Value> {
        self.always_printed.then(|| if self.pointer { Value::Null } else { self.ty.zero() })
    }

    /// Whether a conformed value means the same as leaving the field unset.
    #[inline]
    pub fn is_unset(&self, value: &Value) -> bool {
        match (value, self.ty) {
            (Value::Null, _) => true,
            _ if self.pointer => false,
            (Value::Str(text), Type::String | Type::Bytes) => text.is_empty(),
            (Value::Bool(flag), Type::Bool) => !flag,
            (Value::Int(number), Type::Int32 | Type::Int64 | Type::Float) => *number == 0,
            (Value::List(items), Type::List(_) | Type::StringList) => items.is_empty(),
            (Value::Map(map), Type::Map(_)) => map.is_empty(),
            _ => false,
        }
    }

    /// What an object holds for the field once it is set to a conformed value; `None` if JSON leaves it out.
    #[inline]
    pub(crate) fn hold(&self, value: Value) -> Option<Value> {
        if value.is_null() {
            return self.when_unset();
        }
        (self.always_printed || !self.is_unset(&value)).then_some(value)
    }
}

/// The vocabulary of the generated tables.
#[allow(missing_docs, reason = "each method sets the documented field of its name")]
impl Field {
    pub const fn new(name: &'static str, go_name: &'static str, go_type: &'static str, ty: Type) -> Self {
        Self {
            name: Text::new_static(name),
            go_name,
            go_type,
            embedded_in: "",
            ty,
            pointer: false,
            always_printed: false,
            required: false,
            topology: Topology::Unstated,
            patch_strategy: "",
            patch_merge_key: "",
            default: "",
            choices: &[],
        }
    }

    pub const fn embedded_in(mut self, go_name: &'static str) -> Self {
        self.embedded_in = go_name;
        self
    }

    pub const fn pointer(mut self) -> Self {
        self.pointer = true;
        self
    }

    pub const fn printed(mut self) -> Self {
        self.always_printed = true;
        self
    }

    pub const fn required(mut self) -> Self {
        self.required = true;
        self
    }

    pub const fn topology(mut self, topology: Topology) -> Self {
        self.topology = topology;
        self
    }

    pub const fn patch(mut self, strategy: &'static str, merge_key: &'static str) -> Self {
        self.patch_strategy = strategy;
        self.patch_merge_key = merge_key;
        self
    }

    pub const fn default(mut self, json: &'static str) -> Self {
        self.default = json;
        self
    }

    pub const fn choices(mut self, choices: &'static [&'static str]) -> Self {
        self.choices = choices;
        self
    }
}
