//! Drops what a schema does not declare, and the nulls that it does not allow.

use keelson_api::meta::v1::OBJECT_META;
use keelson_object::schema::Type;
use keelson_object::{FieldError, Map, Value, conform};

use super::{Additional, Change, Node, RESOURCE_FIELDS, changed_entries, changed_items};
use crate::trail::Trail;

/// No more unknown fields than this are reported for one object.
const MAX_REPORTED: usize = 100;

/// What becomes of the `apiVersion`, `kind` or `metadata` of an embedded resource if it is of the wrong type.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Malformed {
    #[default]
    Refuse,
    /// A stored object must stay readable whatever its schema has become.
    Drop,
}

/// One pass over a document, and what it found.
#[derive(Default)]
pub struct Pruning {
    pub malformed: Malformed,
    /// The paths of the fields that the schema lacks.
    pub unknown: Vec<String>,
    /// The paths of those in the metadata of embedded resources.
    pub unknown_metadata: Vec<String>,
    pub refusal: Option<FieldError>,
}

impl Pruning {
    /// A whole resource, pruned. Its own metadata is left as it is.
    pub fn resource(&mut self, node: &Node, document: &Map) -> Map {
        self.map(node, node.keeps_unknown, document, &Trail::Root, true).unwrap_or_else(|| document.clone())
    }

    /// A part of a resource, pruned; `None` if nothing changes.
    pub fn value(&mut self, node: &Node, value: &Value, at: &Trail<'_>) -> Option<Value> {
        self.part(node, false, value, at)
    }

    /// A list that keeps unknown fields hands that down to its items.
    fn part(&mut self, node: &Node, inherited: bool, value: &Value, at: &Trail<'_>) -> Option<Value> {
        let keeps_unknown = inherited || node.keeps_unknown;
        match value {
            Value::Map(map) => self.map(node, keeps_unknown, map, at, false).map(Value::Map),
            Value::List(_) if keeps_unknown && node.items.is_none() => None,
            Value::List(items) => {
                let node = node.items().unwrap_or(Node::blank());
                changed_items(items, |index, item| self.part(node, keeps_unknown, item, &at.index(index)))
            }
            _ => None,
        }
    }

    fn map(&mut self, node: &Node, keeps_unknown: bool, map: &Map, at: &Trail<'_>, is_root: bool) -> Option<Map> {
        let entries = changed_entries(map, |key, value| {
            let (at, declared) = (at.field(key), node.entry(key));
            match declared {
                Some(child) if value.is_null() && !child.nullable && child.default.is_none() => Change::Drop,
                _ if is_root && RESOURCE_FIELDS.contains(&key.as_str()) => Change::Keep,
                _ if node.is_embedded && RESOURCE_FIELDS.contains(&key.as_str()) => {
                    self.resource_field(key, value, &at)
                }
                Some(child) => self.value(child, value, &at).into(),
                None if matches!(node.additional, Additional::Allowed(_)) => {
                    self.value(Node::blank(), value, &at).into()
                }
                None if keeps_unknown => Change::Keep,
                None => {
                    self.unknown.extend((self.unknown.len() < MAX_REPORTED).then(|| at.to_string()));
                    Change::Drop
                }
            }
        });
        entries.map(Map::from_entries)
    }

    fn resource_field(&mut self, key: &str, value: &Value, at: &Trail<'_>) -> Change {
        let metadata = |value: &Value| conform(Type::Struct(&OBJECT_META), value);
        let why = match (key, value) {
            ("metadata", _) => match metadata(value) {
                Ok(conformed) => {
                    let room = MAX_REPORTED - self.unknown_metadata.len();
                    self.unknown_metadata
                        .extend(conformed.unknown.iter().take(room).map(|path| format!("{at}.{path}")));
                    return Change::Set(conformed.object);
                }
                Err(error) => error.0,
            },
            (_, Value::Str(_)) => return Change::Keep,
            _ => "must be a string".into(),
        };
        if self.malformed == Malformed::Refuse {
            self.refusal.get_or_insert_with(|| FieldError::invalid(at, value, why));
        }
        let Some(mut sound) = value.as_map().filter(|_| key == "metadata").cloned() else { return Change::Drop };
        sound.retain(|name, field| metadata(&Map::from_iter([(name.clone(), field.clone())]).into()).is_ok());
        metadata(&sound.into()).map_or(Change::Drop, |conformed| Change::Set(conformed.object))
    }
}
