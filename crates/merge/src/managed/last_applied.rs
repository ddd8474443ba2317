//! The annotation of kubectl's client-side apply, by which a user can move to server-side apply and back.

use keelson_object::{Value, json};

use super::edit_metadata;
use crate::Schema;
use crate::compare::entries;
use crate::fields::FieldSet;
use crate::walk::{Duplicates, check, diff, fields_of};

/// The only manager that this concerns.
pub(super) const KUBECTL: &str = "kubectl";
const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";
const MAX_ANNOTATIONS_BYTES: usize = 256 << 10;

fn annotation(object: &Value) -> Option<&str> {
    object.at("metadata").at("annotations").at(ANNOTATION).as_str().filter(|text| !text.is_empty())
}

fn edit_annotations(object: &mut Value, edit: impl FnOnce(&mut Value)) {
    edit_metadata(object, |metadata| metadata.get_mut("annotations").map(edit).unwrap_or_default());
}

/// The fields that still are as the last client-side apply left them. kubectl takes these over without a conflict.
pub(super) fn unchanged_fields(live: &Value, api_version: &str, schema: &Schema) -> FieldSet {
    let usable = |last: &Value| {
        last.at("apiVersion").as_str() == Some(api_version)
            && last.at("kind").as_str().is_some_and(|kind| !kind.is_empty())
            && check(last, schema.shape(), Duplicates::Refused).is_ok()
    };
    let last = annotation(live).and_then(|text| json::parse(text.as_bytes()).ok());
    let Some(last) = last.filter(usable) else { return FieldSet::default() };
    let (mut fields, changes) = (fields_of(&last, schema.shape()), diff(&last, live, schema.shape()));
    fields.subtract(&changes.written);
    fields.subtract(&changes.removed);
    fields
}

/// Records `config` in the annotation, if the object has one. It is dropped rather than let the annotations overflow.
pub(super) fn keep_up(object: &mut Value, config: &Value) {
    if annotation(object).is_none() {
        return;
    }
    let forget = |annotations: &mut Value| drop(annotations.as_map_mut().and_then(|map| map.remove(ANNOTATION)));
    let mut config = config.clone();
    match config.at("metadata").as_map().and_then(|metadata| metadata.get("annotations")) {
        Some(Value::Map(_)) => edit_annotations(&mut config, forget),
        Some(_) => edit_metadata(&mut config, |metadata| drop(metadata.remove("annotations"))),
        None => {}
    }
    edit_annotations(object, |annotations| {
        if let Value::Map(map) = annotations {
            map.insert(ANNOTATION, format!("{config}\n"));
        }
        let bytes: usize =
            entries(annotations).map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
        if bytes > MAX_ANNOTATIONS_BYTES {
            forget(annotations);
        }
    });
}
