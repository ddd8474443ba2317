//! An entry names fields of the version that it was recorded in, so a write is judged once in each such version.

use keelson_object::{Status, Text, Value};

use super::FieldManager;
use super::entry::{Entry, Operation, Owner};
use super::ledger::Ledger;
use crate::Schema;
use crate::walk::{Changes, collapse_atomic, diff};

/// A document in one version.
#[derive(Clone)]
pub(super) struct Versioned {
    pub api_version: Text,
    pub schema: Schema,
    pub value: Value,
}

/// What a write did, in the version of the request and in each other one that has entries.
pub(super) struct Effects {
    /// Whether an item without its key is written, even where the endpoint ignores it.
    pub has_keyless_item: bool,
    pub own: Changes,
    others: Vec<(Text, Changes)>,
}

impl Effects {
    pub fn on(&self, entry: &Entry) -> &Changes {
        self.others.iter().find(|other| other.0 == entry.owner.api_version).map_or(&self.own, |other| &other.1)
    }

    /// Takes from every entry the fields that were written or removed.
    pub fn dispossess(&self, ledger: &mut Ledger) {
        for entry in &mut ledger.entries {
            let changes = self.on(entry);
            entry.lose(&changes.written);
            entry.lose(&changes.removed);
        }
    }
}

impl FieldManager<'_> {
    pub(super) fn owner(&self, manager: &str, operation: Operation) -> Owner {
        let (api_version, subresource) = (self.api_version.into(), self.subresource.into());
        Owner { manager: manager.into(), operation, api_version, subresource }
    }

    pub(super) fn versioned(&self, value: &Value) -> Versioned {
        Versioned { api_version: self.api_version.into(), schema: self.schema.clone(), value: value.clone() }
    }

    /// The document in another version; `None` if there is no such version.
    pub(super) fn in_version(&self, from: &Versioned, api_version: &str) -> Result<Option<Versioned>, Status> {
        if from.api_version == api_version {
            return Ok(Some(from.clone()));
        }
        let converted = (self.convert)(&from.value, &from.api_version, api_version)?;
        Ok(converted.map(|(value, schema)| Versioned { api_version: api_version.into(), schema, value }))
    }

    /// Brings the entries in line with today's versions and schemas, and returns `live` in the other versions in use.
    pub(super) fn reconcile(&self, ledger: &mut Ledger, live: &Value) -> Result<Vec<Versioned>, Status> {
        let mut others: Vec<Versioned> = Vec::new();
        for mut entry in std::mem::take(&mut ledger.entries) {
            let version = &entry.owner.api_version;
            if version != self.api_version && others.iter().all(|other| other.api_version != *version) {
                let Some(converted) = self.in_version(&self.versioned(live), version)? else { continue };
                others.push(converted);
            }
            let schema = others.iter().find(|other| other.api_version == *version).map_or(self.schema, |o| &o.schema);
            // A built-in schema does not change between writes, so it is no reason to parse a set.
            if entry.is_parsed() || schema.struct_type().is_none() {
                entry.edit(|set| collapse_atomic(set, schema.shape()));
            }
            ledger.entries.push(entry);
        }
        Ok(others)
    }

    /// Compares `new` with `live`, and with `live` in each of the `others` versions.
    pub(super) fn effects(&self, live: &Value, others: &[Versioned], new: &Value) -> Result<Effects, Status> {
        let narrowed = |mut changes: Changes| {
            self.scope.narrow(&mut changes.written);
            self.scope.narrow(&mut changes.removed);
            changes
        };
        let own = diff(live, new, self.schema.shape());
        let mut effects =
            Effects { has_keyless_item: own.written.has_keyless_item(), own: narrowed(own), others: Vec::new() };
        for old in others {
            let new = self.in_version(&self.versioned(new), &old.api_version)?;
            let changes = new.map(|new| narrowed(diff(&old.value, &new.value, old.schema.shape()))).unwrap_or_default();
            effects.others.push((old.api_version.clone(), changes));
        }
        Ok(effects)
    }
}
