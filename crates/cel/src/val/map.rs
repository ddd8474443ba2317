//! Maps and objects, which are one thing at run time.

use std::collections::BTreeMap;
use std::sync::Arc;

use keelson_object::{Text, Value};

use super::{Fault, Outcome, Val};
use crate::eval::Work;
use crate::{Shape, Type, escape};

/// A value as a key. Numbers that are equal are one key, whatever their types.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Null,
    Bool(bool),
    Whole(i128),
    Double(u64),
    Str(Text),
    Bytes(Arc<[u8]>),
    Duration(i64),
    Timestamp(i128),
    Type(Text),
}

impl Key {
    pub fn of(value: &Val) -> Option<Self> {
        Some(match value {
            Val::Null => Self::Null,
            Val::Bool(flag) => Self::Bool(*flag),
            Val::Int(number) => Self::Whole((*number).into()),
            Val::Uint(number) => Self::Whole((*number).into()),
            Val::Double(number) if number.fract() == 0.0 && number.abs() < 1e20 => Self::Whole(*number as i128),
            Val::Double(number) => Self::Double(number.to_bits()),
            Val::Str(text) => Self::Str(text.clone()),
            Val::Bytes(bytes) => Self::Bytes(bytes.clone()),
            Val::Duration(nanos) => Self::Duration(*nanos),
            Val::Timestamp(time) => Self::Timestamp(time.nanos()),
            Val::Type(name) => Self::Type(name.clone()),
            _ => return None,
        })
    }
}

/// The entries of a map that an expression builds.
#[derive(Default)]
pub(crate) struct Entries(BTreeMap<Key, (Val, Val)>);

impl Entries {
    /// Sets an entry, and tells whether its key is new.
    pub fn insert(&mut self, key: Val, value: Val, work: &Work) -> Result<bool, Fault> {
        work.allocate_items(4)?;
        work.read(&key)?;
        let place = Key::of(&key).ok_or_else(|| format!("unsupported key type: {}", key.type_name()))?;
        Ok(self.0.insert(place, (key, value)).is_none())
    }
}

impl From<Entries> for Val {
    fn from(entries: Entries) -> Self {
        Self::Map(Map::Built(Arc::new(entries)))
    }
}

#[derive(Clone)]
pub(crate) enum Map {
    /// With the shape of the map or object, if a schema guides it.
    Json(keelson_object::Map, Option<Shape>),
    Built(Arc<Entries>),
}

impl Map {
    pub fn len(&self) -> usize {
        match self {
            Self::Json(map, _) => map.len(),
            Self::Built(entries) => entries.0.len(),
        }
    }

    /// Whether names are escaped, and a null or undeclared property counts as missing.
    fn is_object(&self) -> bool {
        matches!(self, Self::Json(_, Some(shape)) if matches!(shape.ty(), Type::Object(_)))
    }

    pub fn get(&self, key: &Val) -> Option<Outcome> {
        match (self, key) {
            (_, Val::Str(name)) => self.field(name),
            (Self::Json(..), _) => None,
            (Self::Built(entries), _) => entries.0.get(&Key::of(key)?).map(|entry| Ok(entry.1.clone())),
        }
    }

    /// The value under a name as an expression spells it.
    pub fn field(&self, name: &str) -> Option<Outcome> {
        if self.is_object() { self.property(&escape::unescape(name)?) } else { self.property(name) }
    }

    /// The value under a name as JSON spells it.
    pub fn property(&self, name: &str) -> Option<Outcome> {
        match self {
            Self::Json(map, shape) => visible(shape.as_ref(), name, map.get(name)?),
            Self::Built(entries) => entries.0.get(&Key::Str(name.into())).map(|entry| Ok(entry.1.clone())),
        }
    }

    /// The entries, in the order of their keys.
    pub fn iter(&self) -> Box<dyn Iterator<Item = (Val, Outcome)> + '_> {
        match self {
            Self::Built(entries) => Box::new(entries.0.values().map(|(key, value)| (key.clone(), Ok(value.clone())))),
            Self::Json(map, shape) => Box::new(map.iter().filter_map(|(name, value)| {
                let key = if self.is_object() { escape::escape(name).into() } else { Val::Str(name.clone()) };
                Some((key, visible(shape.as_ref(), name, value)?))
            })),
        }
    }

    pub fn equals(&self, other: &Self, work: &Work) -> Result<bool, Fault> {
        match (self, other) {
            _ if self.len() != other.len() => Ok(false),
            (Self::Json(ours, _), Self::Json(theirs, _)) if ours.is_same(theirs) => Ok(true),
            (Self::Json(ours, our_shape), Self::Json(theirs, their_shape)) => {
                // What expressions cannot see counts too.
                let read = |shape: &Option<Shape>, name: &str, value| {
                    work.decoded(visible(shape.as_ref(), name, value).unwrap_or_else(|| Val::read(value, None)))
                };
                for ((name, ours), (their_name, theirs)) in ours.iter().zip(theirs) {
                    work.spend(name.len() / 32)?;
                    if name != their_name
                        || !read(our_shape, name, ours)?.equals(&read(their_shape, name, theirs)?, work)?
                    {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            _ => self.is_within(other, work),
        }
    }

    fn is_within(&self, other: &Self, work: &Work) -> Result<bool, Fault> {
        for (key, ours) in self.iter() {
            work.read(&key)?;
            if !other.get(&key).map_or(Ok(false), |theirs| ours?.equals(&theirs?, work))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn visible(shape: Option<&Shape>, name: &str, value: &Value) -> Option<Outcome> {
    let inner = match shape.map(Shape::ty) {
        Some(Type::Object(object)) => Some(object.property(name).filter(|_| !value.is_null())?),
        _ => shape.and_then(Shape::element),
    };
    Some(Val::read(value, inner))
}
