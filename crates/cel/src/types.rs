//! The static types of expressions.

use std::fmt;
use std::sync::Arc;

use keelson_object::Text;

use crate::{Shape, escape};

/// The type of an expression. It prints as messages show it, such as `map(string, list(int))`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Type {
    /// Anything; checked when the expression runs.
    Dyn,
    /// The type of `null`.
    Null,
    /// `bool`
    Bool,
    /// `int`
    Int,
    /// `uint`
    Uint,
    /// `double`
    Double,
    /// `string`
    String,
    /// `bytes`
    Bytes,
    /// `duration`
    Duration,
    /// `timestamp`
    Timestamp,
    /// A list of items of one type.
    List(Arc<Type>),
    /// A map, with the types of its keys and its values.
    Map(Arc<[Type; 2]>),
    /// A value that may be missing.
    Optional(Arc<Type>),
    /// An object with declared fields.
    Object(Arc<Object>),
    /// A type that a library defines.
    Opaque(Opaque),
    /// The type of a type, as in `type(1)`.
    Meta(Arc<Type>),
    /// A type that is still being inferred. No program has it.
    #[doc(hidden)]
    Var(usize),
    /// The type of what failed to check. No program has it.
    #[doc(hidden)]
    Error,
}

impl Type {
    /// `list(item)`
    pub fn list(item: Type) -> Self {
        Self::List(Arc::new(item))
    }

    pub(crate) fn map(key: Type, value: Type) -> Self {
        Self::Map(Arc::new([key, value]))
    }

    pub(crate) fn optional(inner: Type) -> Self {
        Self::Optional(Arc::new(inner))
    }

    /// The name that `type()` gives to values of this type.
    pub(crate) fn runtime_name(&self) -> String {
        match self {
            Self::Null => "null_type".into(),
            Self::Duration => "google.protobuf.Duration".into(),
            Self::Timestamp => "google.protobuf.Timestamp".into(),
            _ => self.to_string().split('(').take(1).collect(),
        }
    }

    pub(crate) fn parameters(&self) -> &[Type] {
        match self {
            Self::List(inner) | Self::Optional(inner) | Self::Meta(inner) => std::slice::from_ref(inner),
            Self::Map(pair) => &pair[..],
            _ => &[],
        }
    }

    /// The same type with other parameters.
    pub(crate) fn map_parameters(&self, mut change: impl FnMut(&Type) -> Type) -> Type {
        match self {
            Self::List(item) => Self::list(change(item)),
            Self::Optional(inner) => Self::optional(change(inner)),
            Self::Meta(inner) => Self::Meta(Arc::new(change(inner))),
            Self::Map(pair) => Self::map(change(&pair[0]), change(&pair[1])),
            _ => self.clone(),
        }
    }

    /// Whether both are one type, apart from their parameters.
    pub(crate) fn is_same_kind(&self, other: &Type) -> bool {
        match self.parameters() {
            [] => self == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dyn => "dyn",
            Self::Null => "null",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Duration => "duration",
            Self::Timestamp => "timestamp",
            Self::Error => "!error!",
            Self::Opaque(opaque) => opaque.name(),
            Self::List(item) => return write!(f, "list({item})"),
            Self::Map(pair) => return write!(f, "map({}, {})", pair[0], pair[1]),
            Self::Optional(inner) => return write!(f, "optional_type({inner})"),
            Self::Meta(inner) => return write!(f, "type({inner})"),
            Self::Object(object) => return object.name.fmt(f),
            Self::Var(index) => return write!(f, "_var{index}"),
        })
    }
}

/// The types that libraries define.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opaque {
    /// A URL.
    Url,
    /// A resource quantity.
    Quantity,
    /// An IP address.
    Ip,
    /// A network.
    Cidr,
    /// A named string format.
    Format,
    /// A semantic version.
    Semver,
    /// The start of an authorization check.
    Authorizer,
    /// A check of a path.
    PathCheck,
    /// A check that has its API group.
    GroupCheck,
    /// A check of a resource.
    ResourceCheck,
    /// The outcome of a check.
    Decision,
}

impl Opaque {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Url => "kubernetes.URL",
            Self::Quantity => "kubernetes.Quantity",
            Self::Ip => "net.IP",
            Self::Cidr => "net.CIDR",
            Self::Format => "kubernetes.NamedFormat",
            Self::Semver => "kubernetes.Semver",
            Self::Authorizer => "kubernetes.authorization.Authorizer",
            Self::PathCheck => "kubernetes.authorization.PathCheck",
            Self::GroupCheck => "kubernetes.authorization.GroupCheck",
            Self::ResourceCheck => "kubernetes.authorization.ResourceCheck",
            Self::Decision => "kubernetes.authorization.Decision",
        }
    }
}

/// The type of an object. Objects at two places of a schema have two types, even if their fields are the same.
#[derive(Debug)]
pub struct Object {
    pub(crate) name: Arc<Name>,
    /// By their names in JSON, sorted.
    pub(crate) fields: Vec<(Text, Shape)>,
    pub(crate) naming: Naming,
}

/// How expressions name the fields of an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Naming {
    Verbatim,
    /// As in a schema: `a__dash__b` for `a-b`.
    Escaped,
    /// Verbatim, in a type that its name alone identifies. If it declares no fields, it has all.
    Constructed,
}

impl Object {
    pub(crate) fn new(name: Arc<Name>, mut fields: Vec<(Text, Shape)>, naming: Naming) -> Arc<Self> {
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        Arc::new(Self { name, fields, naming })
    }

    /// A field by its name in JSON.
    pub(crate) fn property(&self, name: &str) -> Option<&Shape> {
        self.fields.binary_search_by(|field| field.0.as_str().cmp(name)).ok().map(|at| &self.fields[at].1)
    }

    /// A field by its name in an expression.
    pub(crate) fn field(&self, name: &str) -> Option<&Shape> {
        if self.naming == Naming::Escaped { self.property(&escape::unescape(name)?) } else { self.property(name) }
    }

    /// Whether the name is a reserved word that this object files under its escaped form.
    pub(crate) fn reserves(&self, name: &str) -> bool {
        self.naming == Naming::Escaped && escape::is_reserved(name)
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        let by_name = self.naming == Naming::Constructed && other.naming == Naming::Constructed;
        std::ptr::eq(self, other) || (by_name && self.name.last == other.name.last)
    }
}

/// A dotted name that shares its start with its parent's, so that a schema's names take no more room than it does.
#[derive(Debug)]
pub(crate) struct Name {
    parent: Option<Arc<Name>>,
    last: Text,
}

impl Name {
    pub(crate) fn new(parent: Option<&Arc<Name>>, last: &str) -> Arc<Self> {
        Arc::new(Self { parent: parent.cloned(), last: last.into() })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parent.iter().try_for_each(|parent| write!(f, "{parent}."))?;
        f.write_str(&self.last)
    }
}
