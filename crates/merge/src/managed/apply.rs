//! Server-side apply: the applier states the fields that it cares about, and owns exactly those from then on.

use keelson_object::{Status, Text, Value, value};

use super::conflict::Conflicts;
use super::entry::{Entry, Operation};
use super::ledger::Ledger;
use super::{FieldManager, edit_metadata, last_applied, managed_fields};
use crate::compare::equivalent;
use crate::walk::{Duplicates, check, fields_of, overlay};

/// The owner of all that an object held when its tracking began.
const BEFORE_FIRST_APPLY: &str = "before-first-apply";

impl FieldManager<'_> {
    /// Applies `config` to `live`, or to nothing on create. The result is a document with its `managedFields`, still to
    /// be conformed and defaulted. With `force`, the applier takes the fields that it would otherwise conflict over.
    pub fn apply(
        &self,
        live: Option<&Value>,
        config: &Value,
        manager: &str,
        force: bool,
        now: &Text,
    ) -> Result<Value, Status> {
        self.check_config(config)?;
        let empty = match self.schema.struct_type() {
            Some(ty) => ty.zero().into(),
            None => value!({"apiVersion": (self.api_version), "kind": (self.kind)}),
        };
        let live = live.unwrap_or(&empty);
        let mut ledger = self.ledger_of(live, &empty, now)?;
        let mut others = self.reconcile(&mut ledger, live)?;

        let owner = self.owner(manager, Operation::Apply);
        let previous = ledger.take(&owner);
        let mut stated = fields_of(config, self.schema.shape());
        self.scope.narrow(&mut stated);
        let mut object = overlay(live, config, self.schema.shape());
        if let Some(previous) = &previous {
            object = self.prune(object, previous, &stated, &ledger)?;
        }

        others.retain(|other| ledger.entries.iter().any(|entry| entry.owner.api_version == other.api_version));
        let effects = self.effects(live, &others, &object)?;
        if !force {
            let mut conflicts = Conflicts::find(&ledger, &effects);
            if manager == last_applied::KUBECTL && !conflicts.is_empty() {
                conflicts.excuse(&last_applied::unchanged_fields(live, self.api_version, self.schema));
            }
            conflicts.refuse()?;
        }
        effects.dispossess(&mut ledger);

        stated.strip_unowned();
        let mut entry = match previous {
            Some(entry) if entry.owner.api_version == owner.api_version && *entry.set() == stated => entry,
            _ => Entry::new(owner, previous.map(|entry| entry.time().clone()).unwrap_or_default(), stated),
        };
        if !equivalent(live, &object) {
            entry.set_time(now);
        }
        ledger.entries.push(entry);
        ledger.drop_empty();

        if manager == last_applied::KUBECTL {
            last_applied::keep_up(&mut object, config);
        }
        edit_metadata(&mut object, |metadata| match ledger.into_value() {
            Value::Null => drop(metadata.remove("managedFields")),
            list => metadata.insert("managedFields", list),
        });
        Ok(object)
    }

    fn check_config(&self, config: &Value) -> Result<(), Status> {
        let stated = type_name(config.text_at("apiVersion"), config.text_at("kind"));
        if stated != type_name(self.api_version, self.kind) {
            return Err(Status::bad_request(format_args!("invalid object type: {stated}")));
        }
        if managed_fields(config).as_list().is_some() {
            return Err(Status::bad_request("metadata.managedFields must be nil"));
        }
        check(config, self.schema.shape(), Duplicates::Refused).map_err(|why| self.untyped("patch", config, &why))
    }

    fn untyped(&self, role: &str, object: &Value, why: &str) -> Status {
        let (namespace, name) = (object.at("metadata").text_at("namespace"), object.at("metadata").text_at("name"));
        let ty = type_name(self.api_version, self.kind);
        Status::unclassified(format_args!("failed to create typed {role} object ({namespace}/{name}; {ty}): {why}"))
    }

    /// The entries of `live`, or the one that starts its tracking.
    fn ledger_of(&self, live: &Value, empty: &Value, now: &Text) -> Result<Ledger, Status> {
        let mut ledger = Ledger::stored(managed_fields(live))
            .map_err(|why| Status::unclassified(format_args!("failed to decode managed fields: {why}")))?;
        if self.schema.struct_type().is_none() {
            check(live, self.schema.shape(), Duplicates::Allowed).map_err(|why| self.untyped("live", live, &why))?;
        }
        if ledger.entries.is_empty() {
            self.record_update(&mut ledger, empty, live, BEFORE_FIRST_APPLY, now)?;
        }
        // Whether an apply conflicts must not depend on which release recorded an entry, so every set is reconciled.
        for entry in &ledger.entries {
            entry.set();
        }
        Ok(ledger)
    }
}

/// A type as messages show it: `apps/v1, Kind=Deployment` or `/v1, Kind=Pod`.
fn type_name(api_version: &str, kind: &str) -> String {
    match api_version.matches('/').count() {
        0 => format!("/{api_version}, Kind={kind}"),
        1 => format!("{api_version}, Kind={kind}"),
        _ => "/, Kind=".into(),
    }
}
