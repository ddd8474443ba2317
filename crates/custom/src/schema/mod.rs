//! A schema in the form in which objects are run through it: with no prose, and with its patterns and expressions
//! compiled when they are first needed. Each file beside this one is one walk over an object.

mod defaults;
mod embedded;
mod history;
mod keywords;
mod lists;
mod ownership;
mod prune;
pub mod publish;
pub mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, OnceLock};

use keelson_api::apiextensions::v1::JSONSchemaProps;
use keelson_cel::regex::Regex;
use keelson_cel::{Shape, formats};
use keelson_object::view::{Node as Any, Opt, Seq, View};
use keelson_object::{Map, Text, Value, json};
pub use prune::{Malformed, Pruning};
use rules::Rule;

use crate::sharing::Shared;
use crate::trail::Trail;

/// The fields that a resource has whatever its schema says.
pub const RESOURCE_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// How a schema is understood.
#[derive(Clone, Copy)]
pub struct Reading {
    /// The minor version of Kubernetes.
    pub minor: u8,
    /// The reference checks defaults by `type` and `format` just as they are written.
    pub is_for_defaults: bool,
}

/// The schema of a value.
#[derive(Default)]
pub struct Node {
    ty: Type,
    nullable: bool,
    keeps_unknown: bool,
    is_embedded: bool,
    is_atomic_map: bool,
    /// With the length of its JSON.
    default: Option<(Value, usize)>,
    /// Sorted by name.
    properties: Box<[(Text, Node)]>,
    /// The positions of the properties that have a default.
    defaulting: Box<[usize]>,
    additional: Additional,
    items: Option<Box<Node>>,
    listing: Listing,
    required: Box<[Text]>,
    limits: Option<Box<Limits>>,
    rules: Box<[Rule]>,
    holds: Holds,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Type {
    #[default]
    Any,
    Array,
    Boolean,
    Integer,
    IntOrString,
    /// No value has it.
    Misspelt,
    Number,
    Object,
    String,
}

#[derive(Default)]
enum Additional {
    #[default]
    Unstated,
    Allowed(bool),
    Schema(Box<Node>),
}

#[derive(Default)]
enum Listing {
    #[default]
    Atomic,
    Set,
    Keyed(Vec<Text>),
}

/// What is at or below a node, so that a walk can pass by the parts where it has nothing to do.
#[derive(Clone, Copy, Default)]
struct Holds {
    defaults: bool,
    rules: bool,
    embedded: bool,
    unique_lists: bool,
}

/// The keywords that only validate, which most nodes lack.
struct Limits {
    format: Option<(Text, Format)>,
    pattern: Option<Arc<Pattern>>,
    choices: Value,
    /// Each with whether it is exclusive.
    minimum: Option<(f64, bool)>,
    maximum: Option<(f64, bool)>,
    multiple_of: Option<f64>,
    length: Bounds,
    items: Bounds,
    properties: Bounds,
    all_of: Box<[Node]>,
    any_of: Box<[Node]>,
    one_of: Box<[Node]>,
    not: Option<Node>,
}

type Format = fn(&str) -> bool;
/// The least and the most.
type Bounds = (Option<i64>, Option<i64>);

struct Pattern {
    source: Text,
    regex: OnceLock<Option<Regex>>,
}

/// The schema in a keyword that can also hold a boolean or a list.
pub fn inner<'a>(keyword: Opt<'a, Any<'a>>) -> Option<JSONSchemaProps<'a>> {
    keyword.as_value().as_map().map(|_| keyword.cast())
}

impl Type {
    const NAMES: [(Self, &str); 7] = [
        (Self::Array, "array"),
        (Self::Boolean, "boolean"),
        (Self::Integer, "integer"),
        (Self::IntOrString, "integer,string"),
        (Self::Number, "number"),
        (Self::Object, "object"),
        (Self::String, "string"),
    ];

    fn of(schema: JSONSchemaProps<'_>, reading: Reading) -> Self {
        match Self::NAMES.iter().find(|(_, name)| schema.type_() == *name) {
            _ if schema.x_kubernetes_int_or_string().get() && !reading.is_for_defaults => Self::IntOrString,
            Some((ty, _)) => *ty,
            None if reading.is_for_defaults && !schema.type_().is_empty() => Self::Misspelt,
            None => Self::Any,
        }
    }

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(ty, _)| *ty == self).map_or("", |found| found.1)
    }
}

impl Node {
    /// The schema of a whole resource in Kubernetes 1.`minor`. Equal schemas share one.
    pub fn shared(schema: JSONSchemaProps<'_>, minor: u8) -> Arc<Self> {
        static SCHEMAS: Shared<Node> = Shared::new();
        let mut source = vec![minor];
        json::write(&mut source, schema.as_value());
        SCHEMAS.get_or_build(&source, || Self::new(schema, true, Reading { minor, is_for_defaults: false }))
    }

    /// The schema of a whole resource, or of a part of one.
    pub fn new(schema: JSONSchemaProps<'_>, is_root: bool, reading: Reading) -> Self {
        Self::build(schema, rules::shape(schema, is_root, None).as_ref(), reading)
    }

    fn build(schema: JSONSchemaProps<'_>, shape: Option<&Shape>, reading: Reading) -> Self {
        let child = |child, inherited: Option<&Shape>| {
            Self::build(child, rules::shape(child, false, inherited).as_ref(), reading)
        };
        let element = |schema| Box::new(child(schema, shape.and_then(Shape::element)));
        let property =
            |(name, schema): (&str, _)| (name.into(), child(schema, shape.and_then(|shape| shape.property(name))));
        let rule = |rule| Rule::new(rule, schema, shape.cloned(), reading.minor);
        let mut node = Self {
            ty: Type::of(schema, reading),
            nullable: schema.nullable().get(),
            keeps_unknown: schema.x_kubernetes_preserve_unknown_fields().is_true(),
            is_embedded: schema.x_kubernetes_embedded_resource().get(),
            is_atomic_map: schema.x_kubernetes_map_type().get() == Some("atomic"),
            default: schema
                .default()
                .some()
                .map(|value| (value.as_value().clone(), json::to_vec(value.as_value()).len())),
            properties: schema.properties().iter().map(property).collect(),
            defaulting: (0..)
                .zip(schema.properties().iter())
                .filter(|(_, (_, schema))| schema.default().is_set())
                .map(|(at, _)| at)
                .collect(),
            additional: match schema.additional_properties().as_value() {
                Value::Null => Additional::Unstated,
                Value::Bool(allowed) => Additional::Allowed(*allowed),
                values => Additional::Schema(element(View::of(values))),
            },
            items: inner(schema.items()).map(element),
            listing: match schema.x_kubernetes_list_type().get() {
                Some("set") => Listing::Set,
                Some("map") => Listing::Keyed(Vec::from_iter(
                    schema.x_kubernetes_list_map_keys().iter().map(Text::from).collect::<BTreeSet<_>>(),
                )),
                _ => Listing::Atomic,
            },
            required: schema.required().iter().map(Text::from).collect(),
            limits: Limits::of(schema, reading),
            rules: schema.x_kubernetes_validations().iter().map(rule).collect(),
            holds: Holds::default(),
        };
        node.holds = node.survey();
        node
    }

    fn survey(&self) -> Holds {
        let children = self.properties.iter().map(|(_, child)| child).chain(self.values()).chain(self.items());
        let below = |test: fn(&Holds) -> bool| children.clone().any(|child| test(&child.holds));
        Holds {
            defaults: self.default.is_some() || below(|holds| holds.defaults),
            rules: !self.rules.is_empty() || below(|holds| holds.rules),
            embedded: self.is_embedded || below(|holds| holds.embedded),
            unique_lists: !matches!(self.listing, Listing::Atomic) || below(|holds| holds.unique_lists),
        }
    }

    /// An embedded resource of any kind.
    pub fn any_resource() -> Self {
        Self { is_embedded: true, keeps_unknown: true, ..Self::default() }
    }

    /// A schema that says nothing.
    fn blank() -> &'static Self {
        static BLANK: LazyLock<Node> = LazyLock::new(Node::default);
        &BLANK
    }

    pub fn property(&self, name: &str) -> Option<&Self> {
        let found = self.properties.binary_search_by(|(known, _)| known.as_str().cmp(name));
        found.ok().map(|at| &self.properties[at].1)
    }

    pub fn items(&self) -> Option<&Self> {
        self.items.as_deref()
    }

    /// The schema of the entries that are not properties.
    fn values(&self) -> Option<&Self> {
        if let Additional::Schema(values) = &self.additional { Some(values) } else { None }
    }

    fn entry(&self, name: &str) -> Option<&Self> {
        self.property(name).or_else(|| self.values())
    }

    /// Visits the parts of a value whose schemas hold what is `wanted`.
    fn for_each_part(
        &self,
        value: &Value,
        at: &Trail<'_>,
        wanted: fn(&Holds) -> bool,
        mut visit: impl FnMut(&Self, &Value, &Trail<'_>),
    ) {
        if let Some(node) = self.items().filter(|node| wanted(&node.holds)) {
            value.items().iter().enumerate().for_each(|(index, item)| visit(node, item, &at.index(index)));
        }
        for (key, part) in value.as_map().into_iter().flatten() {
            match (self.property(key), self.values()) {
                (Some(node), _) if wanted(&node.holds) => visit(node, part, &at.field(key)),
                (None, Some(node)) if wanted(&node.holds) => visit(node, part, &at.key(key)),
                _ => {}
            }
        }
    }
}

impl Limits {
    const KEYWORDS: [&str; 16] = [
        "allOf",
        "anyOf",
        "enum",
        "format",
        "maxItems",
        "maxLength",
        "maxProperties",
        "maximum",
        "minItems",
        "minLength",
        "minProperties",
        "minimum",
        "multipleOf",
        "not",
        "oneOf",
        "pattern",
    ];

    fn of(schema: JSONSchemaProps<'_>, reading: Reading) -> Option<Box<Self>> {
        static PATTERNS: Shared<Pattern> = Shared::new();
        schema.as_value().as_map()?.keys().find(|keyword| Self::KEYWORDS.contains(&keyword.as_str()))?;
        let node = |schema: JSONSchemaProps<'_>| Node::build(schema, None, reading);
        let nodes = |schemas: Seq<'_, JSONSchemaProps<'_>>| schemas.iter().map(node).collect();
        let (format, source) = (schema.format(), schema.pattern());
        let unchecked = (reading.is_for_defaults && !format.is_empty()).then_some((|_| true) as Format);
        let pattern = || Pattern { source: source.into(), regex: OnceLock::new() };
        Some(Box::new(Self {
            format: formats::checker(&format, reading.minor.into()).or(unchecked).map(|check| (format.into(), check)),
            pattern: (!source.is_empty()).then(|| PATTERNS.get_or_build(source.as_bytes(), pattern)),
            choices: schema.enum_().as_value().clone(),
            minimum: schema.minimum().get().map(|bound| (bound, schema.exclusive_minimum().get())),
            maximum: schema.maximum().get().map(|bound| (bound, schema.exclusive_maximum().get())),
            multiple_of: schema.multiple_of().get(),
            length: (schema.min_length().get(), schema.max_length().get()),
            items: (schema.min_items().get(), schema.max_items().get()),
            properties: (schema.min_properties().get(), schema.max_properties().get()),
            all_of: nodes(schema.all_of()),
            any_of: nodes(schema.any_of()),
            one_of: nodes(schema.one_of()),
            not: schema.not().some().map(node),
        }))
    }
}

/// What a walk does to one entry of a map.
enum Change {
    Keep,
    Drop,
    Set(Value),
}

impl From<Option<Value>> for Change {
    fn from(replacement: Option<Value>) -> Self {
        replacement.map_or(Self::Keep, Self::Set)
    }
}

/// The entries of a map after changes; `None` if there were none, so that the map stays shared.
fn changed_entries(map: &Map, mut change: impl FnMut(&Text, &Value) -> Change) -> Option<Vec<(Text, Value)>> {
    let mut changed = None;
    for (index, (key, value)) in map.iter().enumerate() {
        let replacement = match change(key, value) {
            Change::Keep if changed.is_none() => continue,
            Change::Keep => Some(value.clone()),
            Change::Drop => None,
            Change::Set(replacement) => Some(replacement),
        };
        let entries = changed.get_or_insert_with(|| copy_entries(map, index));
        entries.extend(replacement.map(|value| (key.clone(), value)));
    }
    changed
}

fn copy_entries(map: &Map, count: usize) -> Vec<(Text, Value)> {
    map.iter().take(count).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The same for a list, whose items can only be replaced.
fn changed_items(items: &[Value], mut change: impl FnMut(usize, &Value) -> Option<Value>) -> Option<Value> {
    let mut changed = None;
    for (index, item) in items.iter().enumerate() {
        if let Some(replacement) = change(index, item) {
            changed.get_or_insert_with(|| items.to_vec())[index] = replacement;
        }
    }
    changed.map(Value::from)
}
