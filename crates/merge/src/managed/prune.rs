//! Removing the fields that an applier no longer states and that nobody else owns.

use std::collections::BTreeMap;

use keelson_object::{Status, Value};

use super::FieldManager;
use super::entry::Entry;
use super::ledger::Ledger;
use super::versions::Versioned;
use crate::fields::FieldSet;
use crate::walk::{fields_of, remove, with_parents};

impl Versioned {
    fn fields(&self) -> FieldSet {
        self.with_parents(fields_of(&self.value, self.schema.shape()))
    }

    fn with_parents(&self, set: FieldSet) -> FieldSet {
        with_parents(set, self.schema.shape())
    }

    fn without(&self, unwanted: &FieldSet) -> Self {
        Self { value: remove(&self.value, unwanted, self.schema.shape()), ..self.clone() }
    }

    /// The fields of this document that `other`, in the same version, lacks.
    fn fields_beyond(&self, other: &Self) -> FieldSet {
        let mut fields = self.fields();
        fields.subtract(&other.fields());
        fields
    }
}

impl FieldManager<'_> {
    /// Prunes `merged` for an applier who owned `previous` and now owns `stated`; `others` has all other entries.
    ///
    /// Sets of different versions cannot be compared, but documents can be converted. So all that the applier owned is
    /// taken out of a trial document, each version's owners get their fields back in it, and what is then still missing
    /// goes for good.
    pub(super) fn prune(
        &self,
        merged: Value,
        previous: &Entry,
        stated: &FieldSet,
        others: &Ledger,
    ) -> Result<Value, Status> {
        let version = previous.owner.api_version.as_str();
        if version == self.api_version && previous.count_owned(stated) == previous.set().len() {
            return Ok(merged);
        }
        let Some(whole) = self.in_version(&self.versioned(&merged), version)? else { return Ok(merged) };
        let given_up = whole.with_parents(previous.set().clone());

        let mut owned = BTreeMap::from([((self.api_version != version, self.api_version), vec![stated.clone()])]);
        for entry in &others.entries {
            // The applier's old version comes first: the trial document may not convert until it has its fields back.
            let theirs = entry.owner.api_version.as_str();
            owned.entry((theirs != version, theirs)).or_default().push(entry.set().clone());
        }
        let mut trial = whole.without(&given_up);
        for ((_, version), sets) in owned {
            if let Some((whole, partial)) = self.in_version(&whole, version)?.zip(self.in_version(&trial, version)?) {
                let mut missing = whole.fields_beyond(&partial);
                missing.subtract(&whole.with_parents(FieldSet::union(sets)));
                trial = whole.without(&missing);
            }
        }

        let Some(trial) = self.in_version(&trial, version)? else { return Ok(merged) };
        let pruned = whole.without(&whole.fields_beyond(&trial).intersection(&given_up));
        Ok(self.in_version(&pruned, self.api_version)?.map_or(merged, |pruned| pruned.value))
    }
}
