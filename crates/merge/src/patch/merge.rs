//! JSON merge patch, RFC 7386.

use keelson_object::{Status, Value};

use super::{cannot_unmarshal, undecodable, without_nulls};
use crate::compare::{map_like, side_by_side};

/// Applies an `application/merge-patch+json` document.
pub fn merge_patch(current: &Value, patch: &Value) -> Result<Value, Status> {
    match patch {
        Value::Map(_) => Ok(merge(current, patch)),
        Value::Null => Err(Status::bad_request("Invalid JSON Patch")),
        _ => Err(undecodable(cannot_unmarshal(patch, "map[string]interface {}"))),
    }
}

fn merge(current: &Value, patch: &Value) -> Value {
    // Unlike the RFC, kube-apiserver also drops null entries from the maps inside a list, unless that replaces a map.
    let Value::Map(old) = current else { return without_nulls(patch) };
    let Value::Map(changes) = patch else { return patch.clone() };
    let mut merged = Vec::with_capacity(old.len());
    for (key, old, change) in side_by_side(old, changes) {
        let value = match (old, change) {
            (_, Some(Value::Null)) | (None, None) => continue,
            (Some(old), Some(change)) => merge(old, change),
            (None, Some(change)) => without_nulls(change),
            (Some(old), None) => old.clone(),
        };
        merged.push((key.clone(), value));
    }
    map_like(current, merged)
}
