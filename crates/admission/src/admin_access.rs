//! Admin access to devices is only for claims in a namespace that is labelled for it. No flag turns this off.

use std::sync::Arc;

use keelson_api::Gate;
use keelson_object::{FieldError, FieldErrorKind, Qualified};
use keelson_registry::seams::Guard;
use keelson_registry::{Call, Freshness, Registry};

use crate::prelude::*;

const GROUP: &str = "resource.k8s.io";
const LABEL: &str = "resource.kubernetes.io/admin-access";

struct AdminAccess {
    namespaces: Collection,
    kind: Text,
}

pub(crate) fn install(registry: &Registry) -> Result<(), Status> {
    let served = ["resourceclaims", "resourceclaimtemplates"]
        .into_iter()
        .filter_map(|plural| registry.find(GROUP, "v1", plural));
    for collection in served.filter(|_| registry.profile().has(Gate::DRAAdminAccess)) {
        let (namespaces, kind) = (registry.collection("v1", "namespaces")?, collection.resource().kind.clone());
        collection.guard_with(Arc::new(AdminAccess { namespaces, kind }));
    }
    Ok(())
}

fn first_with_access(items: &Value) -> Option<usize> {
    items
        .items()
        .iter()
        .position(|item| [item, item.at("exactly")].iter().any(|part| part.at("adminAccess").as_bool() == Some(true)))
}

/// The path at which a write gains admin access. A spec never changes.
fn gained(call: &Call, object: &Object, old: Option<&Object>) -> Option<String> {
    let allocated = |claim: &Object| first_with_access(claim.at("status").at("allocation").at("devices").at("results"));
    match old {
        None => {
            let specs = [object.at("spec"), object.at("spec").at("spec")];
            let index = specs.iter().find_map(|spec| first_with_access(spec.at("devices").at("requests")))?;
            Some(format!("spec.devices.requests[{index}].adminAccess"))
        }
        Some(old) if call.subresource == "status" && allocated(old).is_none() => {
            Some(format!("status.allocation.devices.results[{}].adminAccess", allocated(object)?))
        }
        Some(_) => None,
    }
}

impl Guard for AdminAccess {
    fn check<'a>(&'a self, call: &'a Call, object: &'a Object, old: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(path) = gained(call, object, old) else { return Ok(()) };
            if self.namespaces.get("", &call.namespace, Freshness::Latest).await?.label(LABEL) == Some("true") {
                return Ok(());
            }
            let why = format!("admin access to devices requires the `{LABEL}: true` label on the containing namespace");
            let fault = FieldError::new(FieldErrorKind::Forbidden, path, why);
            Err(Status::invalid(Qualified { group: GROUP, name: &self.kind }, object.name(), &[fault]))
        })
    }
}
