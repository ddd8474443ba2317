//! The fields that an apply would change although others own them.

use keelson_object::Status;

use super::entry::Owner;
use super::ledger::Ledger;
use super::versions::Effects;
use crate::fields::FieldSet;

/// Many paths can share one long prefix, so listing them all could take far more room than the request did.
const MAX_LISTED_BYTES: usize = 1 << 20;

pub(super) struct Conflicts<'a>(Vec<(&'a Owner, FieldSet)>);

impl<'a> Conflicts<'a> {
    pub fn find(others: &'a Ledger, effects: &Effects) -> Self {
        let contested =
            others.entries.iter().map(|entry| (&entry.owner, entry.set().intersection(&effects.on(entry).written)));
        let mut conflicts: Vec<_> = contested.filter(|(_, fields)| !fields.is_empty()).collect();
        conflicts.sort_by(|a, b| a.0.id().cmp(&b.0.id()));
        Self(conflicts)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Lets the applier have these fields.
    pub fn excuse(&mut self, allowed: &FieldSet) {
        self.0.retain_mut(|(_, fields)| {
            fields.subtract(allowed);
            !fields.is_empty()
        });
    }

    /// The 409, if there are any conflicts.
    pub fn refuse(self) -> Result<(), Status> {
        if self.is_empty() {
            return Ok(());
        }
        let count: usize = self.0.iter().map(|(_, fields)| fields.len()).sum();
        let (mut status, mut lines, mut room_bytes) = (Status::new(409, "Conflict", ""), Vec::new(), MAX_LISTED_BYTES);
        for (owner, fields) in self.0 {
            let (paths, cause) = (fields.paths(&mut room_bytes), format!("conflict with {owner}"));
            if count > 1 && !paths.is_empty() {
                lines.push(format!("conflicts with {owner}:"));
            }
            for path in paths {
                lines.push(if count > 1 { format!("- {path}") } else { format!("{cause}: {path}") });
                status = status.with_cause("FieldManagerConflict", &cause, &path);
            }
        }
        let plural = if count > 1 { "s" } else { "" };
        Err(Status { message: format!("Apply failed with {count} conflict{plural}: {}", lines.join("\n")), ..status })
    }
}
