//! `metadata.managedFields`: the record of who owns which fields, and server-side apply, which acts on it.

mod apply;
mod conflict;
mod entry;
mod last_applied;
mod ledger;
mod prune;
mod scale;
mod update;
mod versions;

use keelson_object::{Map, Status, Value};

use crate::compare::{entries, side_by_side};
use crate::{Schema, Scope};
use ledger::Ledger;
pub use scale::ScaleFields;

/// Converts a document from one `apiVersion` (the second argument) to another (the third), and gives the schema of that
/// version too. `None` means that there is no such version, and the entries recorded in it are dropped.
pub type Convert<'a> = dyn Fn(&Value, &str, &str) -> Result<Option<(Value, Schema)>, Status> + Sync + 'a;

/// Keeps the managed fields of one kind, in one version, for writes through one endpoint.
#[derive(Clone, Copy)]
pub struct FieldManager<'a> {
    /// The type of the objects.
    pub schema: &'a Schema,
    /// Their `apiVersion`, such as `apps/v1`.
    pub api_version: &'a str,
    /// Their kind.
    pub kind: &'a str,
    /// The subresource that is written to; empty for the object itself.
    pub subresource: &'a str,
    /// The fields that such a write can change.
    pub scope: Scope<'a>,
    /// Called only for objects with entries that were recorded in another version.
    pub convert: &'a Convert<'a>,
}

fn managed_fields(object: &Value) -> &Value {
    object.at("metadata").at("managedFields")
}

/// The metadata for writing, which is added if there is none.
fn edit_metadata(object: &mut Value, edit: impl FnOnce(&mut Map)) {
    if let Value::Map(object) = object {
        let slot = object.entry("metadata");
        let mut metadata = if let Value::Map(metadata) = std::mem::take(slot) { metadata } else { Map::new() };
        edit(&mut metadata);
        *slot = metadata.into();
    }
}

/// Checks that a `managedFields` list can be decoded. The error says why not.
pub fn check_managed_fields(list: &Value) -> Result<(), String> {
    Ledger::sent(list, &Value::Null).map(drop)
}

/// Whether two objects are equal once the times in their `managedFields` are left out.
pub fn equal_but_for_times(a: &Value, b: &Value) -> bool {
    let equal_but_for = |a: &Value, b: &Value, name: &str| {
        side_by_side(entries(a), entries(b)).all(|(key, a, b)| key == name || a == b)
    };
    let (ours, theirs) = (managed_fields(a).items(), managed_fields(b).items());
    equal_but_for(a, b, "metadata")
        && equal_but_for(a.at("metadata"), b.at("metadata"), "managedFields")
        && ours.len() == theirs.len()
        && ours.iter().zip(theirs).all(|(ours, theirs)| equal_but_for(ours, theirs, "time"))
}
