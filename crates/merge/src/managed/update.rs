//! Every write other than an apply: the writer takes the fields that it changes, and nobody can object.

use keelson_object::{Status, Text, Value};

use super::entry::{Entry, Operation};
use super::ledger::Ledger;
use super::{FieldManager, managed_fields};
use crate::compare::{entries, is_same};
use crate::walk::{Duplicates, check};

impl FieldManager<'_> {
    /// The `metadata.managedFields` of `new` once `manager` has written it over `live`; null if there are none.
    ///
    /// On create, `live` is the kind's empty object, with no UID. The managed fields that `new` brings are the starting
    /// point if they can be decoded, and `[]` or `[{}]` there ends the tracking; a subresource ignores them.
    /// A write never fails over its bookkeeping: if that cannot be done, the entries of `live` stay.
    pub fn update(&self, live: &Value, new: &Value, manager: &str, now: &Text) -> Value {
        let mut ledger = self.starting_point(managed_fields(live), managed_fields(new));
        let exists = live.at("metadata").at("uid").as_str().is_some_and(|uid| !uid.is_empty());
        if exists && ledger.entries.is_empty() {
            return Value::Null;
        }
        let fits = |object| check(object, self.schema.shape(), Duplicates::Allowed).is_ok();
        let comparable = self.schema.struct_type().is_some() || (fits(new) && fits(live));
        if comparable && self.record_update(&mut ledger, live, new, manager, now).is_ok() {
            ledger.into_value()
        } else {
            managed_fields(live).clone()
        }
    }

    fn starting_point(&self, live: &Value, sent: &Value) -> Ledger {
        if self.subresource.is_empty() && !is_same(live, sent) {
            let is_blank = |entry| entries(entry).all(|(_, value)| value.is_null() || value.as_str() == Some(""));
            match sent.as_list() {
                None => {}
                Some([]) => return Ledger::default(),
                Some([only]) if is_blank(only) => return Ledger::default(),
                Some(_) => {
                    if let Ok(ledger) = Ledger::sent(sent, live) {
                        return ledger;
                    }
                }
            }
        }
        Ledger::stored(live).unwrap_or_default()
    }

    /// An entry that neither loses nor gains a field is never parsed: when the writer already owns all that it changes
    /// and nobody else does, only its time is new.
    pub(super) fn record_update(
        &self,
        ledger: &mut Ledger,
        live: &Value,
        new: &Value,
        manager: &str,
        now: &Text,
    ) -> Result<(), Status> {
        let others = self.reconcile(ledger, live)?;
        let mut effects = self.effects(live, &others, new)?;
        if effects.has_keyless_item {
            // Nobody could own such an item, so the object stops being tracked.
            ledger.entries.clear();
            return Ok(());
        }
        effects.own.written.strip_unowned();
        let owner = self.owner(manager, Operation::Update);
        let mut own = ledger.take(&owner);
        effects.dispossess(ledger);
        if let Some(own) = &mut own {
            own.lose(&effects.own.removed);
        }
        let written = effects.own.written;
        match &mut own {
            _ if written.is_empty() => {}
            Some(own) => {
                own.gain(written);
                own.set_time(now);
            }
            None => own = Some(Entry::new(owner, now.clone(), written)),
        }
        ledger.entries.extend(own);
        ledger.drop_empty();
        ledger.cap_updaters();
        Ok(())
    }
}
