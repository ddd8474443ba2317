//! Lists, including those that a schema declares to be sets or maps.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Fault, Key, Outcome, Val};
use crate::Shape;
use crate::eval::Work;
use crate::shape::Reading;

/// With the shape of the list, if a schema guides it.
#[derive(Clone)]
pub(crate) enum List {
    Json(keelson_object::List, Option<Shape>),
    Built(Arc<Vec<Val>>, Option<Shape>),
}

impl List {
    pub fn len(&self) -> usize {
        match self {
            Self::Json(items, _) => items.len(),
            Self::Built(items, _) => items.len(),
        }
    }

    fn shape(&self) -> Option<&Shape> {
        let (Self::Json(_, shape) | Self::Built(_, shape)) = self;
        shape.as_ref()
    }

    /// The item at a position that is below the length.
    pub fn get(&self, at: usize) -> Outcome {
        match self {
            Self::Json(items, shape) => Val::read(&items[at], shape.as_ref().and_then(Shape::element)),
            Self::Built(items, _) => Ok(items[at].clone()),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Outcome> + ExactSizeIterator {
        (0..self.len()).map(|at| self.get(at))
    }

    pub fn to_vec(&self, work: &Work) -> Result<Vec<Val>, Fault> {
        work.allocate_items(self.len())?;
        self.iter().map(|item| work.decoded(item)).collect()
    }

    pub fn contains(&self, wanted: &Val, work: &Work) -> Result<bool, Fault> {
        for item in self.iter() {
            if work.decoded(item)?.equals(wanted, work)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The properties that identify an item: none in a set, where the whole item does. Nothing in an ordered list.
    fn identity(&self) -> Option<&[keelson_object::Text]> {
        match &self.shape()?.0.reading {
            Reading::Set => Some(&[]),
            Reading::Keyed(properties) => Some(properties),
            _ => None,
        }
    }

    /// The left list decides whether order counts.
    pub fn equals(&self, other: &Self, work: &Work) -> Result<bool, Fault> {
        if self.len() != other.len() {
            return Ok(false);
        }
        let positions = self.identity().map(|properties| self.positions(properties, work)).transpose()?;
        for (at, theirs) in other.iter().enumerate() {
            let theirs = work.decoded(theirs)?;
            let at = match positions.as_ref().zip(self.identity()) {
                Some((positions, properties)) => positions.get(&identify(&theirs, properties, work)?).copied(),
                None => Some(at),
            };
            if !at.map_or(Ok(false), |at| work.decoded(self.get(at))?.equals(&theirs, work))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn positions(&self, properties: &[keelson_object::Text], work: &Work) -> Result<BTreeMap<Vec<Key>, usize>, Fault> {
        self.iter().enumerate().map(|(at, item)| Ok((identify(&item?, properties, work)?, at))).collect()
    }

    /// `+`. In a set or a map, an item that is there already keeps its place and takes the new value.
    pub fn concatenate(&self, other: &Self, work: &Work) -> Outcome {
        let (mut items, added) = (self.to_vec(work)?, other.to_vec(work)?);
        match self.identity() {
            None => items.extend(added),
            Some(properties) => {
                let mut positions = self.positions(properties, work)?;
                for item in added {
                    let at = *positions.entry(identify(&item, properties, work)?).or_insert(items.len());
                    if at < items.len() { items[at] = item } else { items.push(item) }
                }
            }
        }
        Ok(Val::List(Self::Built(Arc::new(items), self.shape().cloned())))
    }
}

fn identify(item: &Val, properties: &[keelson_object::Text], work: &Work) -> Result<Vec<Key>, Fault> {
    let key = |part: &Val| {
        work.spend(8)?;
        work.read(part)?;
        if let Some(key) = Key::of(part) {
            return Ok(key);
        }
        let mut text = Vec::new();
        keelson_object::json::write_sorted(&mut text, &part.to_json(work)?);
        work.allocate(text.len()).map(|()| Key::Bytes(text.into()))
    };
    match item {
        Val::Map(map) if !properties.is_empty() => {
            properties.iter().map(|name| key(&map.property(name).unwrap_or(Ok(Val::Null))?)).collect()
        }
        _ => Ok(vec![key(item)?]),
    }
}
