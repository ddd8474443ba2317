//! Tables, which `kubectl get` prints.

use std::sync::LazyLock;

use keelson_api::Object;
use keelson_api::meta::v1::{OBJECT_META, TABLE, TABLE_ROW};
use keelson_descriptions::Descriptions;
use keelson_kinds::Resource;
use keelson_kinds::table::Column;
use keelson_object::{Status, Text, Value, value};
use keelson_registry::Answer;

use super::object::partial;
use super::style::Embedded;
use super::{Shape, Style};

/// A column that shows a field of the metadata is described as `kubectl explain` describes that field.
fn description(column: &Column) -> Text {
    static SHARED: LazyLock<[(Text, Text); 3]> = LazyLock::new(|| {
        let all = Descriptions::unpack();
        [(Column::NAME, "name"), (Column::AGE, "creationTimestamp"), (Column::CREATED_AT, "creationTimestamp")]
            .map(|(column, field)| (column.description, all.get(OBJECT_META.name, field).unwrap_or_default().into()))
    });
    SHARED.iter().find(|shared| shared.0 == column.description).map_or(&column.description, |shared| &shared.1).clone()
}

pub(super) fn columns(resource: &Resource) -> Value {
    let column = |column: &Column| {
        value!({
            "name": (&column.name), "type": (&column.ty), "format": (&column.format),
            "description": (description(column)), "priority": (column.priority),
        })
    };
    resource.behaviour.columns().iter().map(column).collect()
}

pub(super) fn row(style: Style, embedded: Embedded, resource: &Resource, object: &Object) -> Result<Value, Status> {
    let row = resource.behaviour.row(object, keelson_registry::now());
    let object = match embedded {
        Embedded::Nothing => Value::Null,
        Embedded::Metadata => {
            let mut object = object.clone();
            resource.behaviour.stand_ins().iter().for_each(|key| object.meta_mut().annotations().remove(key));
            partial(style, &Answer::Computed(object))?.into_value()
        }
        Embedded::Whole => Value::clone(object),
    };
    let row = value!({"cells": (row.cells), "conditions": (row.conditions), "object": object});
    Ok(Object::conform(&TABLE_ROW, &row).map_err(Status::internal)?.0.into_value())
}

pub(super) fn of_one(
    style: Style,
    embedded: Embedded,
    resource: &Resource,
    object: &Object,
    shape: Shape,
) -> Result<Object, Status> {
    let table = value!({
        "kind": "Table",
        "apiVersion": (style.meta_version),
        "metadata": {"resourceVersion": (object.meta().resource_version())},
        "columnDefinitions": ((shape == Shape::Complete).then(|| columns(resource))),
        "rows": [(row(style, embedded, resource, object)?)],
    });
    Ok(Object::conform(&TABLE, &table).map_err(Status::internal)?.0)
}
