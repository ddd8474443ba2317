//! All the entries of one object.

use std::collections::BTreeMap;

use keelson_object::{Text, Value};

use super::entry::{Entry, Operation, Owner};
use crate::fields::FieldSet;

const MAX_UPDATERS: usize = 10;
/// The manager into which the oldest updaters are merged.
const ANCIENT: &str = "ancient-changes";

/// A `managedFields` list, with one entry for each owner.
#[derive(Default)]
pub(super) struct Ledger {
    pub entries: Vec<Entry>,
}

impl Ledger {
    /// Reads a list that the server wrote. Its sets are parsed when they are needed.
    pub fn stored(list: &Value) -> Result<Self, String> {
        Ok(Self::distinct(Self::read(list)?))
    }

    /// Reads a list from anyone else, who as a rule sends back what is `live`.
    pub fn sent(list: &Value, live: &Value) -> Result<Self, String> {
        let mut entries = Self::read(list)?;
        for (at, entry) in entries.iter_mut().enumerate() {
            entry.verify(live.items().get(at).and_then(|live| live.at("fieldsV1").as_map()))?;
        }
        Ok(Self::distinct(entries))
    }

    fn read(list: &Value) -> Result<Vec<Entry>, String> {
        list.items().iter().enumerate().map(|(index, entry)| Entry::read(entry, index)).collect()
    }

    /// Of two entries with one owner, the later stays.
    fn distinct(mut entries: Vec<Entry>) -> Self {
        entries.reverse();
        entries.sort_by(|a, b| a.owner.id().cmp(&b.owner.id()));
        entries.dedup_by(|a, b| a.owner.id() == b.owner.id());
        Self { entries }
    }

    pub fn take(&mut self, owner: &Owner) -> Option<Entry> {
        let at = self.entries.iter().position(|entry| entry.owner.id() == owner.id())?;
        Some(self.entries.remove(at))
    }

    pub fn drop_empty(&mut self) {
        self.entries.retain(|entry| !entry.is_empty());
    }

    /// Merges the oldest updaters of each version into one entry, until few enough are left.
    pub fn cap_updaters(&mut self) {
        let is_updater = |entry: &Entry| entry.owner.operation == Operation::Update;
        let mut excess = self.entries.iter().filter(|entry| is_updater(entry)).count().saturating_sub(MAX_UPDATERS);
        if excess == 0 {
            return;
        }
        let mut updaters: Vec<_> = self.entries.extract_if(.., |entry| is_updater(entry)).collect();
        updaters.sort_by(|a, b| (a.time(), a.owner.id()).cmp(&(b.time(), b.owner.id())));
        let mut oldest: BTreeMap<Text, Vec<Entry>> = BTreeMap::new();
        for entry in updaters {
            if excess == 0 {
                self.entries.push(entry);
                continue;
            }
            let group = oldest.entry(entry.owner.api_version.clone()).or_default();
            excess -= usize::from(!group.is_empty());
            group.push(entry);
        }
        for (api_version, mut group) in oldest {
            let [_, .., newest] = group.as_slice() else {
                self.entries.append(&mut group);
                continue;
            };
            let time = newest.time().clone();
            let owner = Owner {
                manager: ANCIENT.into(),
                operation: Operation::Update,
                api_version,
                subresource: Text::default(),
            };
            group.extend(self.take(&owner));
            self.entries.push(Entry::new(owner, time, FieldSet::union(group.into_iter().map(Entry::into_set))));
        }
    }

    /// The list in its stored order; null if it is empty.
    pub fn into_value(mut self) -> Value {
        fn rank(entry: &Entry) -> (Operation, &Text, &Text, &Text, &Text) {
            let owner = &entry.owner;
            (owner.operation, entry.time(), &owner.manager, &owner.api_version, &owner.subresource)
        }
        self.entries.sort_by(|a, b| rank(a).cmp(&rank(b)));
        if self.entries.is_empty() { Value::Null } else { self.entries.into_iter().map(Entry::into_value).collect() }
    }
}
