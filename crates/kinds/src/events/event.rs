//! Event: the core Event with some fields renamed.

use keelson_api::events::v1::{EVENT, Event};
use keelson_api::{Object, core};
use keelson_object::schema::StructType;
use keelson_object::view::set_member;

use crate::Conversion;
use crate::core::event as stored;
use crate::prelude::*;

/// Each field's name here and in the core group.
const RENAMED: &[(&str, &str)] = &[
    ("deprecatedCount", "count"),
    ("deprecatedFirstTimestamp", "firstTimestamp"),
    ("deprecatedLastTimestamp", "lastTimestamp"),
    ("deprecatedSource", "source"),
    ("note", "message"),
    ("regarding", "involvedObject"),
    ("reportingController", "reportingComponent"),
];

pub(super) fn resource() -> Resource {
    let conversion = Conversion { to_stored: |event| to_stored(event), from_stored };
    Resource::namespaced::<Events>("events")
        .alias("regarding.kind", "involvedObject.kind")
        .alias("regarding.namespace", "involvedObject.namespace")
        .alias("regarding.name", "involvedObject.name")
        .alias("regarding.uid", "involvedObject.uid")
        .alias("regarding.apiVersion", "involvedObject.apiVersion")
        .alias("regarding.resourceVersion", "involvedObject.resourceVersion")
        .alias("regarding.fieldPath", "involvedObject.fieldPath")
        .alias("reason", "reason")
        .alias("reportingController", "reportingComponent")
        .alias("type", "type")
        .version_of(stored::resource(), conversion)
        .build()
}

fn to_stored(event: &Value) -> Object {
    renamed(event, &core::v1::EVENT, |name| RENAMED.iter().find(|names| names.0 == name).map(|names| names.1))
}

fn from_stored(event: &Object) -> Object {
    renamed(event, &EVENT, |name| RENAMED.iter().find(|names| names.1 == name).map(|names| names.0))
}

fn renamed(event: &Value, ty: &'static StructType, new_name: fn(&str) -> Option<&'static str>) -> Object {
    let mut converted = Object::empty(ty);
    let mut edit: core::v1::EventMut<'_> = converted.edit();
    for (name, value) in event.as_map().into_iter().flatten() {
        set_member(edit.value_mut(), new_name(name).unwrap_or(name), Some(value));
    }
    converted
}

struct Events;

impl Strategy for Events {
    type Kind = Event<'static>;

    const COLUMNS: &[Column] = stored::Events::COLUMNS;

    /// The rules of the stored version apply.
    fn validate(_: Event<'_>, _: Option<Event<'_>>, _: &Context<'_>, _: &mut Report) {}

    fn row(event: Event<'_>, now: Time) -> Row {
        stored::Events::row(to_stored(event.as_value()).view(), now)
    }
}
