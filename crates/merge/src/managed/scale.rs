//! The `scale` subresource: who owns the replicas field of the parent owns `spec.replicas` of its Scale.

use keelson_object::{Status, Text, Value};

use super::entry::{Entry, Owner};
use super::ledger::Ledger;
use crate::fields::FieldSet;

const SCALE_VERSION: &str = "autoscaling/v1";
const SCALE_REPLICAS: [&str; 2] = ["spec", "replicas"];

/// Translates `managedFields` lists between an object and its Scale.
#[derive(Clone, Copy, Debug)]
pub struct ScaleFields<'a> {
    /// The `apiVersion` of the parent in this request.
    pub api_version: &'a str,
    /// Each version of the parent with the path of its replicas field, such as `spec.replicas`; the path is empty for a
    /// version that cannot be scaled. Entries of any other version are dropped.
    pub replicas: &'a [(&'a str, &'a str)],
}

impl ScaleFields<'_> {
    /// The managed fields of the Scale, given those of its parent.
    pub fn to_scale(&self, parent: &Value) -> Result<Value, Status> {
        let mut ledger = read(parent)?;
        ledger.entries.retain(|entry| self.field(&entry.owner.api_version).is_some_and(|f| entry.count_owned(&f) > 0));
        for entry in &mut ledger.entries {
            let owner = Owner { api_version: SCALE_VERSION.into(), ..entry.owner.clone() };
            *entry = Entry::new(owner, entry.time().clone(), FieldSet::of_path(&SCALE_REPLICAS));
        }
        Ok(ledger.into_value())
    }

    /// The new managed fields of the parent, given its old ones and those of the Scale that was written.
    pub fn to_parent(&self, parent: &Value, scale: &Value) -> Result<Value, Status> {
        let (mut ledger, mut scale) = (read(parent)?, read(scale)?);
        let scale_replicas = FieldSet::of_path(&SCALE_REPLICAS);
        scale.entries.retain(|entry| entry.count_owned(&scale_replicas) > 0);
        ledger.entries.retain_mut(|entry| {
            let Some(field) = self.field(&entry.owner.api_version) else { return false };
            if entry.count_owned(&field) > 0 && scale.take(&entry.owner).is_none() {
                entry.lose(&field);
            }
            true
        });
        // As in kube-apiserver, an entry that a Scale brings has no time. An updater's version is part of its identity,
        // so one that keeps the field gets a second entry for it.
        for newcomer in scale.entries {
            let owner = Owner { api_version: self.api_version.into(), ..newcomer.owner };
            let field = self.field(self.api_version).unwrap_or_default();
            ledger.entries.push(Entry::new(owner, Text::default(), field));
        }
        ledger.drop_empty();
        Ok(ledger.into_value())
    }

    fn field(&self, api_version: &str) -> Option<FieldSet> {
        let (_, path) = self.replicas.iter().find(|(version, _)| *version == api_version)?;
        let names: Vec<_> = path.split('.').filter(|name| !name.is_empty()).collect();
        Some(if names.is_empty() { FieldSet::default() } else { FieldSet::of_path(&names) })
    }
}

fn read(list: &Value) -> Result<Ledger, Status> {
    Ledger::stored(list).map_err(Status::unclassified)
}
