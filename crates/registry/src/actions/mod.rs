//! The actions on pods that need nothing but the registry.

mod binding;
mod eviction;

use std::sync::Arc;

use keelson_api::Object;
use keelson_api::core::v1::{PodCondition, PodMut};
use keelson_object::view::{Editor, View};
use keelson_object::{Status, value};

use crate::{Answer, Catalog};

pub(crate) fn install(catalog: &Catalog) {
    let Some(pods) = catalog.find("", "v1", "pods") else { return };
    pods.act_with("binding", Arc::new(binding::Bind { pods: None }));
    if let Some(bindings) = catalog.find("", "v1", "bindings") {
        bindings.act_with("", Arc::new(binding::Bind { pods: Some(pods.clone()) }));
    }
    if let Some(budgets) = catalog.find("policy", "v1", "poddisruptionbudgets") {
        pods.act_with("eviction", Arc::new(eviction::Evict { budgets: budgets.clone() }));
    }
}

fn done() -> Answer {
    Answer::status(&Status::new(201, "", ""))
}

/// Makes a condition of a pod true. If it already was, it keeps its time.
fn raise_condition(pod: &mut Object, name: &str, reason: &str, message: &str) {
    let mut pod: PodMut<'_> = pod.edit();
    let mut status = pod.status();
    let raised = value!({"type": name, "status": "True", "reason": reason, "message": message, "lastTransitionTime": (crate::now())});
    match status.conditions().into_iter().find(|one| one.view().type_() == name) {
        Some(mut present) if present.view().status() == "True" => {
            present.reason().set(reason);
            present.message().set(message);
        }
        Some(mut present) => present.copy_from(PodCondition::of(&raised)),
        None => status.conditions().push(raised),
    }
}
