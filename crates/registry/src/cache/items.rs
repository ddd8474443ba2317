//! The objects of one resource by key. The map is persistent, so a snapshot costs nothing and is read without a lock.

use std::ops::Bound;
use std::sync::Arc;

use imbl::OrdMap;
use keelson_object::Text;

use crate::Entry;
use crate::selectable::Hints;

/// Each entry's hints are in the map too, so that a scan passes most entries without a trip to memory.
#[derive(Clone, Default)]
pub(crate) struct Items(OrdMap<Text, (Hints, Arc<Entry>)>);

impl Items {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, key: &str) -> Option<&Arc<Entry>> {
        self.0.get(key).map(|(_, entry)| entry)
    }

    /// Returns the entry that it replaces.
    pub fn insert(&mut self, entry: Arc<Entry>) -> Option<Arc<Entry>> {
        self.0.insert(entry.key.clone(), (entry.selectable.hints, entry)).map(|(_, old)| old)
    }

    pub fn remove(&mut self, key: &str) -> Option<Arc<Entry>> {
        self.0.remove(key).map(|(_, old)| old)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.0.values().map(|(_, entry)| entry)
    }

    /// The entries whose keys are `prefix` followed by `start` or something later, with their hints.
    pub fn under<'a>(&'a self, prefix: &str, start: &str) -> impl Iterator<Item = &'a (Hints, Arc<Entry>)> + use<'a> {
        let first = Text::from_iter([prefix, start]);
        // `0` is the byte after `/`. With a bound, the scan need not read each key.
        let end =
            prefix.strip_suffix('/').map_or(Bound::Unbounded, |folder| Bound::Excluded(Text::from_iter([folder, "0"])));
        self.0.range::<_, Text>((Bound::Included(first), end)).map(|(_, item)| item)
    }
}

impl FromIterator<Arc<Entry>> for Items {
    fn from_iter<I: IntoIterator<Item = Arc<Entry>>>(entries: I) -> Self {
        let mut items = Self::default();
        entries.into_iter().for_each(|entry| drop(items.insert(entry)));
        items
    }
}
