//! A served resource at one version, as the registry, discovery and OpenAPI see it. Built-in and custom alike.

mod builder;
mod erased;
mod fields;

use std::sync::Arc;

pub(crate) use builder::Builder;
pub use fields::{Fields, Selectable};
use keelson_api::{Object, Profile};
use keelson_object::schema::StructType;
use keelson_object::time::Time;
use keelson_object::view::Report;
use keelson_object::{ConformError, Qualified, Text, Value};

use crate::Context;
use crate::table::{Column, Row};

/// A resource at one version of its group.
#[derive(Clone)]
pub struct Resource {
    /// The API group; empty for the core group.
    pub group: Text,
    /// The group of the version that is stored, which validation errors name. It differs only for Events.
    pub stored_group: Text,
    /// The version.
    pub version: Text,
    /// The group and version, as objects state them.
    pub api_version: Text,
    /// The name in URLs.
    pub plural: Text,
    /// The name for one object on a command line.
    pub singular: Text,
    /// The kind of its objects.
    pub kind: Text,
    /// The kind of its lists.
    pub list_kind: Text,
    /// Abbreviations for a command line.
    pub short_names: Vec<Text>,
    /// The groups of resources that it is in, such as `all`.
    pub categories: Vec<Text>,
    /// Whether its objects are in namespaces.
    pub namespaced: bool,
    /// What clients can do with it.
    pub verbs: &'static [Verb],
    /// Its table; `None` for a custom resource.
    pub ty: Option<&'static StructType>,
    /// Its folder in the store, such as `minions`; `None` if it is never stored. Versions of one resource share it.
    pub storage_folder: Option<Text>,
    /// How it becomes the version that is stored; `None` if it is that version.
    pub conversion: Option<Conversion>,
    /// The warning that every request for it gets.
    pub deprecation: Option<Text>,
    /// Whether a PUT creates an object that does not exist.
    pub created_by_update: bool,
    /// Whether an update must state the resourceVersion that it is based on.
    pub update_needs_version: bool,
    /// Whether `metadata.generation` counts changes to everything but metadata and status.
    pub has_generation: bool,
    /// Whether a create may set `status` although it has a subresource.
    pub status_on_create: bool,
    /// Whether its objects expire, as Events do.
    pub expires: bool,
    /// How its objects are deleted.
    pub deletion: Deletion,
    /// What happens to dependents if neither the request nor a finalizer says; `None` if it can have none.
    pub default_propagation: Option<Propagation>,
    /// The warning for a delete that does not say what becomes of dependents.
    pub orphan_warning: Option<&'static str>,
    /// Whether DELETE answers with the object instead of a Status.
    pub returns_deleted: bool,
    /// The fields that a writer of the main resource can come to own.
    pub owns: Ownership,
    /// What a field selector may name.
    pub fields: Fields,
    /// Its subresources.
    pub subresources: Vec<Subresource>,
    /// How its objects are decoded, defaulted, printed and deleted.
    pub behaviour: Arc<dyn Behaviour>,
    /// The rules for writes to the main resource.
    pub rules: Arc<dyn WriteRules>,
}

impl Resource {
    /// The plural with its group, as messages name the resource.
    pub fn name(&self) -> Qualified<'_> {
        Qualified { group: &self.group, name: &self.plural }
    }

    /// The kind with its group, as validation errors name it.
    pub fn kind_name(&self) -> Qualified<'_> {
        Qualified { group: &self.stored_group, name: &self.kind }
    }

    /// The subresource with a name.
    pub fn subresource(&self, name: &str) -> Option<&Subresource> {
        self.subresources.iter().find(|subresource| subresource.name == name)
    }

    /// An object with nothing set but its type.
    pub fn empty_object(&self) -> Object {
        let mut object = Object::blank(self.ty);
        object.set_type(&self.api_version, &self.kind);
        object
    }
}

/// Something that a client can do with a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "these are the verbs of the API")]
pub enum Verb {
    Create,
    Delete,
    DeleteCollection,
    Get,
    List,
    Patch,
    Update,
    Watch,
}

impl Verb {
    /// The verbs of an ordinary stored resource.
    pub const ALL: &[Self] = &[
        Self::Create,
        Self::Delete,
        Self::DeleteCollection,
        Self::Get,
        Self::List,
        Self::Patch,
        Self::Update,
        Self::Watch,
    ];
    /// The verbs of an ordinary subresource.
    pub const EDIT: &[Self] = &[Self::Get, Self::Patch, Self::Update];
    /// The verbs of a `proxy` subresource.
    pub const PROXY: &[Self] = &[Self::Create, Self::Delete, Self::Get, Self::Patch, Self::Update];

    /// The name in discovery and in roles.
    pub fn name(self) -> &'static str {
        ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"][self as usize]
    }
}

/// How the objects of a resource are deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deletion {
    /// At once, unless finalizers hold them.
    Immediate,
    /// After a grace period, as Pods are.
    Graceful,
    /// The first delete only marks the object, so that a controller can empty it: Namespaces and CRDs.
    Staged,
}

/// What deleting an object does to those that it owns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Propagation {
    /// They stay.
    Orphan,
    /// They are deleted afterwards.
    Background,
    /// They are deleted first.
    Foreground,
}

/// The fields that a writer can come to own in `managedFields`, as dotted paths.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ownership {
    /// All, except these and what is under them.
    AllBut(&'static [&'static str]),
    /// Only these and what is under them. `*` stands for every item of a list.
    Only(&'static [&'static str]),
}

/// The lossless conversion between a built-in version and the one that is stored.
#[derive(Clone, Copy)]
pub struct Conversion {
    /// To the stored version. The caller sets `apiVersion` and `kind`.
    pub to_stored: fn(&Object) -> Object,
    /// From the stored version. The caller sets `apiVersion` and `kind`.
    pub from_stored: fn(&Object) -> Object,
}

/// A path below an object.
#[derive(Clone)]
pub struct Subresource {
    /// The name in URLs.
    pub name: &'static str,
    /// What clients can do with it.
    pub verbs: &'static [Verb],
    /// What it is.
    pub kind: SubresourceKind,
}

/// What a subresource is.
#[derive(Clone)]
pub enum SubresourceKind {
    /// The same object, under other rules for writing.
    Facet(FacetRules),
    /// An `autoscaling/v1` Scale.
    Scale(ScalePaths),
    /// A request that the server acts on and does not store, such as a Binding.
    Action(Action),
    /// A connection to a kubelet or a backend. It holds the kind that discovery shows.
    Connect(&'static StructType),
}

/// The rules of a subresource that writes the same object.
#[derive(Clone)]
pub struct FacetRules {
    /// The fields that a writer here can come to own.
    pub owns: Ownership,
    /// Its rules. `old` is always given.
    pub rules: Arc<dyn WriteRules>,
}

/// Where the parts of a Scale are in an object, as dotted paths.
#[derive(Clone, Debug)]
pub struct ScalePaths {
    /// The wanted replicas.
    pub spec_replicas: Text,
    /// The present replicas.
    pub status_replicas: Text,
    /// A LabelSelector, a map of labels or a selector as a string.
    pub selector: Option<Text>,
}

/// The body of an action, as a resource of its own that is never stored.
#[derive(Clone)]
pub struct Action(pub Arc<Resource>);

/// Which of an object's endpoints a write came through.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// The name of the subresource; empty for the main resource.
    pub subresource: &'a str,
    /// The fields that a writer here can come to own.
    pub owns: Ownership,
    /// The rules that apply.
    pub rules: &'a dyn WriteRules,
}

/// A version of OpenAPI.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// Swagger 2.0.
    V2,
    /// OpenAPI 3.0.
    V3,
}

/// The parts of a [`crate::Strategy`] that do not judge a write, for any type of object.
pub trait Behaviour: Send + Sync {
    /// Turns a document into an object. Also returns the paths of the unknown fields that were dropped.
    fn conform(&self, document: &Value) -> Result<(Object, Vec<String>), ConformError>;

    /// The same for a document from the store, which must stay readable whatever its schema has become.
    fn conform_stored(&self, document: &Value) -> Result<Object, ConformError> {
        self.conform(document).map(|(object, _)| object)
    }

    /// See [`crate::Strategy::default`].
    fn default(&self, object: &mut Object, profile: &Profile);

    /// See [`crate::Strategy::COLUMNS`].
    fn columns(&self) -> &[Column];

    /// See [`crate::Strategy::STAND_INS`].
    fn stand_ins(&self) -> &[&str] {
        &[]
    }

    /// See [`crate::Strategy::row`].
    fn row(&self, object: &Object, now: Time) -> Row;

    /// The schema that OpenAPI publishes for a custom resource. That of a built-in kind comes from its table.
    fn published_schema(&self, _dialect: Dialect) -> keelson_object::Map {
        keelson_object::Map::new()
    }

    /// See [`crate::Strategy::permanence`].
    fn permanence(&self, _object: &Object) -> Option<&'static str> {
        None
    }

    /// See [`crate::Strategy::grace_period`].
    fn grace_period(&self, _object: &Object, requested: Option<i64>) -> i64 {
        requested.unwrap_or_default()
    }

    /// See [`crate::Strategy::terminate`].
    fn terminate(&self, _object: &mut Object, _now: Time) {}

    /// See [`crate::Strategy::is_held`].
    fn is_held(&self, _object: &Object) -> bool {
        false
    }
}

/// The parts of a [`crate::Strategy`] or a [`crate::Facet`] that judge a write, for any type of object.
pub trait WriteRules: Send + Sync {
    /// See [`crate::Strategy::prepare`].
    fn prepare(&self, object: &mut Object, old: Option<&Object>, cx: &Context<'_>);

    /// See [`crate::Strategy::starts_generation`].
    fn starts_generation(&self, _object: &Object, _old: &Object) -> bool {
        false
    }

    /// See [`crate::Strategy::validate`].
    fn validate(&self, object: &Object, old: Option<&Object>, cx: &Context<'_>, report: &mut Report);

    /// See [`crate::Strategy::IS_NAMELESS`].
    fn is_nameless(&self) -> bool {
        false
    }

    /// See [`crate::Strategy::warn`].
    fn warn(&self, object: &Object, old: Option<&Object>, cx: &Context<'_>, report: &mut Report);

    /// See [`crate::Strategy::canonicalize`].
    fn canonicalize(&self, _object: &mut Object) {}
}
