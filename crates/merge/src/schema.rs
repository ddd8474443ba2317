//! What server-side apply knows of a type: which parts of it can have owners of their own. The facts come from the
//! built-in tables or from a tree made for a custom resource, and the rest of the crate sees both as a [`Shape`].

use std::sync::Arc;

use keelson_object::schema::{Field, StructType, Topology, Type};
use keelson_object::{Map, Quoted, Text, Value, json};

use crate::fields::Step;

/// The type of a value, for server-side apply. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Schema(Node);

#[derive(Clone, Debug)]
enum Node {
    Builtin(&'static StructType),
    Scalar(Scalar),
    Deduced,
    List(Arc<(Schema, Listing)>),
    Object(Arc<Object>),
}

#[derive(Debug)]
enum Listing {
    Atomic,
    Set,
    Keyed(Vec<Text>),
}

#[derive(Debug)]
struct Object {
    properties: Vec<Property>,
    additional: Option<Schema>,
    atomic: bool,
}

/// What a value that is owned whole may be, apart from null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A string.
    String,
    /// An integer or a float.
    Number,
    /// A boolean.
    Bool,
    /// Any of the three, as for a quantity or a time.
    Untyped,
    /// Any JSON at all.
    Opaque,
}

/// A declared field of an object.
#[derive(Clone, Debug)]
pub struct Property {
    /// Its name.
    pub name: Text,
    /// Its type.
    pub schema: Schema,
    /// Its default, which identifies a list item that leaves out this key.
    pub default: Option<Value>,
}

impl Schema {
    /// A built-in struct: a whole kind, or `ObjectMeta` inside a custom resource.
    pub const fn builtin(ty: &'static StructType) -> Self {
        Self(Node::Builtin(ty))
    }

    /// A value that is owned whole.
    pub const fn scalar(scalar: Scalar) -> Self {
        Self(Node::Scalar(scalar))
    }

    /// Any JSON, as under `x-kubernetes-preserve-unknown-fields`: maps are owned entry by entry, and lists whole.
    pub const fn deduced() -> Self {
        Self(Node::Deduced)
    }

    /// A list that is owned whole.
    pub fn atomic_list(item: Self) -> Self {
        Self(Node::List(Arc::new((item, Listing::Atomic))))
    }

    /// A list of distinct scalars, each with its own owners.
    pub fn set(item: Self) -> Self {
        Self(Node::List(Arc::new((item, Listing::Set))))
    }

    /// A list of objects that the fields named by `keys` identify.
    pub fn keyed_list(item: Self, keys: Vec<Text>) -> Self {
        Self(Node::List(Arc::new((item, Listing::Keyed(keys)))))
    }

    /// An object that is owned field by field. Without `additional`, it can hold only its `properties`.
    pub fn object(properties: Vec<Property>, additional: Option<Self>) -> Self {
        Self::any_object(properties, additional, false)
    }

    /// An object that is owned whole.
    pub fn atomic_object(properties: Vec<Property>, additional: Option<Self>) -> Self {
        Self::any_object(properties, additional, true)
    }

    fn any_object(mut properties: Vec<Property>, additional: Option<Self>, atomic: bool) -> Self {
        properties.sort_by(|a, b| a.name.cmp(&b.name));
        Self(Node::Object(Arc::new(Object { properties, additional, atomic })))
    }

    /// The struct, if this is a built-in one. Its objects always fit it, and it is the same on every write.
    pub(crate) fn struct_type(&self) -> Option<&'static StructType> {
        if let Node::Builtin(ty) = self.0 { Some(ty) } else { None }
    }

    pub(crate) fn shape(&self) -> Shape<'_> {
        match &self.0 {
            Node::Builtin(ty) => Shape::of_type(Type::Struct(ty), Topology::Unstated),
            Node::Scalar(scalar) => Shape::Scalar(*scalar),
            Node::Deduced => Shape::DEDUCED,
            Node::List(list) => {
                let keys = match &list.1 {
                    Listing::Atomic => Keys::Atomic,
                    Listing::Set => Keys::Whole,
                    Listing::Keyed(keys) => Keys::Tree(keys),
                };
                Shape::List(ListShape { item: Source::Tree(&list.0), keys })
            }
            Node::Object(object) => Shape::Map(MapShape {
                declared: Declared::Tree(&object.properties),
                additional: object.additional.as_ref().map(Source::Tree),
                atomic: object.atomic,
                deduced: false,
            }),
        }
    }
}

/// One level of a type.
#[derive(Clone, Copy)]
pub(crate) enum Shape<'a> {
    Scalar(Scalar),
    List(ListShape<'a>),
    Map(MapShape<'a>),
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Table(&'static Type),
    Tree(&'a Schema),
}

impl<'a> Source<'a> {
    fn shape(self) -> Shape<'a> {
        match self {
            Self::Table(ty) => Shape::of_type(*ty, Topology::Unstated),
            Self::Tree(schema) => schema.shape(),
        }
    }
}

impl<'a> Shape<'a> {
    const DEDUCED: Self = Self::Map(MapShape {
        declared: Declared::Tree(&[]),
        additional: Some(Source::Table(&Type::Json)),
        atomic: false,
        deduced: true,
    });

    fn of_field(field: &'static Field) -> Self {
        let topology = match field.topology {
            Topology::Unstated if matches!(field.ty, Type::List(_)) && field.patch_strategy.contains("merge") => {
                let key = &field.patch_merge_key;
                if key.is_empty() { Topology::Set } else { Topology::Keyed(std::slice::from_ref(key)) }
            }
            stated => stated,
        };
        Self::of_type(field.ty, topology)
    }

    fn of_type(ty: Type, topology: Topology) -> Self {
        let map = |declared, additional: Option<&'static Type>, atomic_if_unstated: bool| {
            let atomic = topology == Topology::Atomic || (topology == Topology::Unstated && atomic_if_unstated);
            Self::Map(MapShape { declared, additional: additional.map(Source::Table), atomic, deduced: false })
        };
        match ty {
            Type::String | Type::Bytes => Self::Scalar(Scalar::String),
            Type::Bool => Self::Scalar(Scalar::Bool),
            Type::Int32 | Type::Int64 | Type::Float => Self::Scalar(Scalar::Number),
            Type::Quantity | Type::Time | Type::MicroTime => Self::Scalar(Scalar::Untyped),
            Type::IntOrString | Type::RawExtension => Self::Scalar(Scalar::Opaque),
            Type::FieldsV1 | Type::Json | Type::SchemaOrBool(_) | Type::SchemaOrList(_) | Type::SchemaOrStrings(_) => {
                Self::DEDUCED
            }
            Type::StringList => Self::of_type(Type::List(&Type::String), topology),
            Type::Struct(ty) => map(Declared::Table(ty), ty.fields.is_empty().then_some(&Type::Json), ty.atomic),
            Type::Map(value) => map(Declared::Tree(&[]), Some(value), false),
            Type::List(item) => {
                let keys = match topology {
                    Topology::Set => Keys::Whole,
                    Topology::Keyed(keys) => Keys::Table(keys),
                    _ => Keys::Atomic,
                };
                Self::List(ListShape { item: Source::Table(item), keys })
            }
        }
    }

    /// Whether the value has one set of owners, however much it holds.
    pub fn is_atomic(self) -> bool {
        match self {
            Self::Scalar(_) => true,
            Self::List(list) => matches!(list.keys, Keys::Atomic),
            Self::Map(map) => map.atomic,
        }
    }

    /// The shape one step further down, if the type has such a part.
    pub fn below(self, step: &Step) -> Option<Self> {
        match (self, step) {
            (Self::Map(map), Step::Field(name)) => map.entry(name),
            (Self::List(list), Step::Key(_) | Step::Value(_) | Step::Index(_)) => Some(list.item()),
            _ => None,
        }
    }
}

/// A map or a struct.
#[derive(Clone, Copy)]
pub(crate) struct MapShape<'a> {
    declared: Declared<'a>,
    additional: Option<Source<'a>>,
    atomic: bool,
    /// Whether the value may just as well be a list or a scalar.
    pub deduced: bool,
}

#[derive(Clone, Copy)]
enum Declared<'a> {
    Table(&'static StructType),
    Tree(&'a [Property]),
}

fn property<'a>(properties: &'a [Property], name: &str) -> Option<&'a Property> {
    properties.binary_search_by(|property| property.name.as_str().cmp(name)).ok().map(|at| &properties[at])
}

impl<'a> MapShape<'a> {
    pub fn declared(self, name: &str) -> Option<Shape<'a>> {
        match self.declared {
            Declared::Table(ty) => ty.field(name).map(Shape::of_field),
            Declared::Tree(properties) => property(properties, name).map(|property| property.schema.shape()),
        }
    }

    /// The shape of the entry under a key, if the type allows that key.
    pub fn entry(self, name: &str) -> Option<Shape<'a>> {
        self.declared(name).or_else(|| self.additional.map(Source::shape))
    }

    /// The same, for a value that is known to fit its type.
    pub fn checked_entry(self, name: &str) -> Shape<'a> {
        self.entry(name).unwrap_or(Shape::Scalar(Scalar::Opaque))
    }

    fn default(self, name: &str) -> Option<Value> {
        match self.declared {
            Declared::Table(ty) => {
                let field = ty.field(name)?;
                json::parse(field.default.as_bytes()).ok().or_else(|| field.when_unset().filter(|zero| !zero.is_null()))
            }
            Declared::Tree(properties) => property(properties, name)?.default.clone(),
        }
    }
}

/// A list.
#[derive(Clone, Copy)]
pub(crate) struct ListShape<'a> {
    item: Source<'a>,
    keys: Keys<'a>,
}

#[derive(Clone, Copy)]
enum Keys<'a> {
    Atomic,
    Whole,
    Table(&'static [&'static str]),
    Tree(&'a [Text]),
}

impl<'a> ListShape<'a> {
    pub fn item(self) -> Shape<'a> {
        self.item.shape()
    }

    /// The step that leads to an item of a list that is not atomic, or why the item has no identity.
    pub fn identify(self, item: &Value) -> Result<Step, String> {
        match (self.keys, item) {
            (Keys::Table(keys), _) => self.key(item, keys.iter().copied()),
            (Keys::Tree(keys), _) => self.key(item, keys.iter().map(Text::as_str)),
            (_, Value::Map(_)) => Err("associative list without keys has an element that's a map type".into()),
            (_, Value::List(_)) => Err("not supported: associative list with lists as elements".into()),
            (_, Value::Null) => Err("associative list without keys has an element that's an explicit null".into()),
            _ => Ok(Step::Value(item.clone())),
        }
    }

    /// The same, for a value that is known to fit its type. Should it not, the item stands for itself.
    pub fn step(self, item: &Value) -> Step {
        self.identify(item).unwrap_or_else(|_| Step::Value(item.clone()))
    }

    fn key<'k>(self, item: &Value, names: impl Iterator<Item = &'k str> + Clone) -> Result<Step, String> {
        let fields = match item {
            Value::Map(fields) => fields,
            Value::Null => return Err("associative list with keys may not have a null element".into()),
            _ => return Err("associative list with keys may not have non-map elements".into()),
        };
        let default = |name| if let Shape::Map(map) = self.item() { map.default(name) } else { None };
        let key: Map = names
            .clone()
            .filter_map(|name| Some((name, fields.get(name).cloned().or_else(|| default(name))?)))
            .collect();
        if key.is_empty() {
            let names = names.map(|name| Quoted(name).to_string()).collect::<Vec<_>>().join(" ");
            return Err(format!(
                "associative list with keys has an element that omits all key fields [{names}] \
                 (and doesn't have default values for any key fields)"
            ));
        }
        Ok(Step::Key(key.into()))
    }
}
