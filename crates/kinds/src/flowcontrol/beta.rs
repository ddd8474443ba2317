//! v1beta3 and v1beta2. They differ from v1 only in how a limited level states its shares.

use keelson_api::Object;
use keelson_api::flowcontrol::{v1, v1beta2, v1beta3};
use keelson_object::schema::StructType;

use crate::Conversion;
use crate::prelude::*;

/// Zero shares mean none stated, unless the level has this annotation.
const KEEP_ZERO: &str = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares";
const NOMINAL: &str = "nominalConcurrencyShares";
const ASSURED: &str = "assuredConcurrencyShares";

/// A version's name, the tables of its schema and its level, and its name for the shares.
struct Shape(&'static str, [&'static StructType; 2], &'static str);

static V1: Shape = Shape("v1", [&v1::FLOW_SCHEMA, &v1::PRIORITY_LEVEL_CONFIGURATION], NOMINAL);
static V1BETA3: Shape = Shape("v1beta3", [&v1beta3::FLOW_SCHEMA, &v1beta3::PRIORITY_LEVEL_CONFIGURATION], NOMINAL);
static V1BETA2: Shape = Shape("v1beta2", [&v1beta2::FLOW_SCHEMA, &v1beta2::PRIORITY_LEVEL_CONFIGURATION], ASSURED);

/// The same resource in both versions, the newer first.
pub(super) fn versions_of(stored: &Resource) -> [Resource; 2] {
    let version = |shape: &'static Shape, to_stored, from_stored| {
        stored.in_version(shape.0, shape.table_of(stored.ty), Conversion { to_stored, from_stored })
    };
    [
        version(&V1BETA3, |object| V1BETA3.to_stored(object), |object| V1BETA3.of_stored(object)),
        version(&V1BETA2, |object| V1BETA2.to_stored(object), |object| V1BETA2.of_stored(object)),
    ]
}

impl Shape {
    /// This version's table for the same kind.
    fn table_of(&self, other: Option<&StructType>) -> &'static StructType {
        self.1[usize::from(other.is_some_and(|ty| ty.short_name() != "FlowSchema"))]
    }

    fn to_stored(&self, object: &Object) -> Object {
        let keeps_zero = object.meta().annotations().contains_key(KEEP_ZERO);
        let shares = object.at("spec").at("limited").at(self.2).as_int().unwrap_or(0);
        let mut converted = V1.with_shares(object, Some(shares).filter(|shares| keeps_zero || *shares != 0));
        converted.meta_mut().annotations().remove(KEEP_ZERO);
        converted
    }

    fn of_stored(&self, object: &Object) -> Object {
        let shares = object.at("spec").at("limited").at(NOMINAL).as_int();
        let mut converted = self.with_shares(object, shares);
        if shares == Some(0) {
            converted.meta_mut().annotations().insert(KEEP_ZERO, "");
        }
        converted
    }

    fn with_shares(&self, object: &Object, shares: Option<i64>) -> Object {
        let ty = self.table_of(object.as_map().and_then(|map| map.struct_type()));
        let mut document = object.clone().into_value();
        let spec = document.as_map_mut().and_then(|object| object.get_mut("spec")?.as_map_mut());
        if let Some(limited) = spec.and_then(|spec| spec.get_mut("limited")?.as_map_mut()) {
            limited.retain(|name, _| name != NOMINAL && name != ASSURED);
            limited.insert(self.2, shares);
        }
        // All the other fields have the same names and types, so this cannot fail.
        Object::conform(ty, &document).map_or_else(|_| Object::empty(ty), |conformed| conformed.0)
    }
}
