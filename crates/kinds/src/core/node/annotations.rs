//! The annotations of a Node that hold JSON.

use keelson_api::core::v1::{TAINT, Taint};
use keelson_object::schema::Type;
use keelson_object::view::{Dict, Place, Seq};
use keelson_object::{conform, json};

use crate::prelude::*;

const TAINTS: &str = "scheduler.alpha.kubernetes.io/taints";
const AVOIDED_PODS: &str = "scheduler.alpha.kubernetes.io/preferAvoidPods";
static TAINT_LIST: Type = Type::List(&Type::Struct(&TAINT));

pub(super) fn validate(annotations: Dict<'_, Str<'_>>, report: &mut Report) {
    let decode = |key, ty| {
        let document = json::parse(annotations.at(key).as_bytes()).map_err(|error| error.to_string())?;
        conform(ty, &document).map(|conformed| conformed.object).map_err(|error| error.to_string())
    };
    if !annotations.at(TAINTS).is_empty() {
        match decode(TAINTS, TAINT_LIST) {
            Ok(taints) => {
                let taints = Seq::<Taint<'_>>::of(&taints);
                super::validate_taints(taints.reported_at(annotations.place().child(TAINTS)), report);
            }
            Err(fault) => report.invalid_value(annotations, TAINTS, fault),
        }
    }
    if !annotations.at(AVOIDED_PODS).is_empty() {
        match decode(AVOIDED_PODS, Type::Map(&Type::Json)) {
            Ok(avoided) => validate_avoided(&avoided, annotations.place().child(AVOIDED_PODS), report),
            Err(fault) => report.invalid_value(annotations.place().child("AvoidPods"), AVOIDED_PODS, fault),
        }
    }
}

fn validate_avoided(avoided: &Value, list: Place<'_>, report: &mut Report) {
    for (index, entry) in avoided.at("preferAvoidPods").items().iter().enumerate() {
        let (owner, at) = (entry.at("podSignature").at("podController"), list.index(index).child("PodSignature"));
        if owner.is_null() {
            report.required(at, "");
        } else if owner.at("controller").as_bool() != Some(true) {
            report.invalid_value(at.child("PodController").child("Controller"), false, "must point to a controller");
        }
    }
}
