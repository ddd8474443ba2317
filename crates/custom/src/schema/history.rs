//! Finds the earlier state of each part of an object, for transition rules and for ratcheting: an update need not mend
//! what it leaves as it was.

use std::cell::OnceCell;
use std::collections::HashMap;

use keelson_object::{Map, Text, Value, json};

use super::{Listing, Node};

/// Up to this many keys, comparing them one by one is cheaper than an index.
const FEW_KEYS: usize = 8;

/// The fields that identify an item of a keyed list. The keys are sorted.
pub(super) fn key_of(item: &Value, keys: &[Text]) -> Value {
    let present = item.as_map().into_iter().flatten().filter(|(name, _)| keys.binary_search(name).is_ok());
    present.map(|(name, value)| (name.clone(), value)).collect::<Map>().into()
}

/// Bytes that are the same for equal values.
pub(super) fn fingerprint(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    json::write_sorted(&mut bytes, value);
    bytes
}

/// The items that a list had. Only those of a keyed list can be told from one another.
pub(super) struct FormerItems<'a> {
    items: &'a [Value],
    keys: &'a [Text],
    by_key: OnceCell<HashMap<Vec<u8>, &'a Value>>,
}

impl<'a> FormerItems<'a> {
    pub fn new(list: &'a Node, old: Option<&'a Value>) -> Self {
        let (items, keys): (&[_], &[_]) = match (old, &list.listing) {
            (Some(old), Listing::Keyed(keys)) => (old.items(), keys),
            _ => (&[], &[]),
        };
        Self { items, keys, by_key: OnceCell::new() }
    }

    /// What the item at an index of the new list was.
    pub fn of(&self, index: usize, item: &Value) -> Option<&'a Value> {
        if self.items.is_empty() {
            return None;
        }
        let unmoved = self
            .items
            .get(index)
            .filter(|old| self.keys.len() <= FEW_KEYS && self.keys.iter().all(|key| old.at(key) == item.at(key)));
        unmoved.or_else(|| {
            let key = |item| fingerprint(&key_of(item, self.keys));
            let by_key = self.by_key.get_or_init(|| self.items.iter().rev().map(|old| (key(old), old)).collect());
            by_key.get(&fingerprint(&key_of(item, self.keys))).copied()
        })
    }
}

/// What an entry of a map was.
pub(super) fn former_entry<'a>(old: Option<&'a Value>, key: &str) -> Option<&'a Value> {
    old?.as_map()?.get(key)
}

impl Node {
    /// Whether an update leaves a value as it was. A keyed list may change its order. As in the reference, an object
    /// with fields that have no schema always counts as changed, and so does a whole resource.
    pub(super) fn is_unchanged(&self, new: &Value, old: &Value) -> bool {
        match (new, old, &self.listing, self.items()) {
            (Value::Map(new), Value::Map(old), ..) => {
                new.len() == old.len()
                    && new.iter().zip(old).all(|(new, old)| {
                        new.0 == old.0 && self.entry(new.0).is_some_and(|node| node.is_unchanged(new.1, old.1))
                    })
            }
            (Value::List(items), Value::List(before), Listing::Keyed(_), Some(node)) => {
                let former = FormerItems::new(self, Some(old));
                let is_kept = |(index, item)| former.of(index, item).is_some_and(|old| node.is_unchanged(item, old));
                items.len() == before.len() && items.iter().enumerate().all(is_kept)
            }
            _ => new == old,
        }
    }
}
