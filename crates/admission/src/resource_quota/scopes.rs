//! Which objects a quota with scopes applies to.

use keelson_api::core::v1::{PersistentVolumeClaim, Pod, ResourceQuota, ScopedResourceSelectorRequirement};
use keelson_kinds::core::pod::{pod_affinity_terms, qos_class};

use super::usage::Meter;
use crate::prelude::*;

/// One condition on an object.
pub(super) struct Scope<'a> {
    pub name: &'a str,
    pub operator: &'a str,
    pub values: Vec<&'a str>,
}

/// All the conditions of a quota.
pub(super) fn of(quota: ResourceQuota<'_>) -> impl Iterator<Item = Scope<'_>> {
    let plain = quota.spec().scopes().values().map(|name| Scope { name, operator: "Exists", values: Vec::new() });
    plain.chain(quota.spec().scope_selector().or_zero().match_expressions().iter().map(Scope::of))
}

pub(super) fn is_terminating(pod: Pod<'_>) -> bool {
    pod.spec().active_deadline_seconds().is_set()
}

impl<'a> Scope<'a> {
    pub fn of(requirement: ScopedResourceSelectorRequirement<'a>) -> Self {
        Self {
            name: requirement.scope_name().get(),
            operator: requirement.operator().get(),
            values: requirement.values().values().collect(),
        }
    }

    pub fn holds_for(&self, meter: Meter, object: &Object) -> bool {
        match meter {
            Meter::Pod => self.holds_for_pod(object.view()),
            Meter::VolumeClaim if self.name == "VolumeAttributesClass" => {
                let claim: PersistentVolumeClaim<'_> = object.view();
                self.selects(&[
                    claim.spec().volume_attributes_class_name().or_zero().get(),
                    claim.status().current_volume_attributes_class_name().or_zero().get(),
                    claim.status().modify_volume_status().or_zero().target_volume_attributes_class_name().get(),
                ])
            }
            _ => false,
        }
    }

    fn holds_for_pod(&self, pod: Pod<'_>) -> bool {
        match self.name {
            "Terminating" => is_terminating(pod),
            "NotTerminating" => !is_terminating(pod),
            "BestEffort" => qos_class(pod.spec()) == "BestEffort",
            "NotBestEffort" => qos_class(pod.spec()) != "BestEffort",
            "PriorityClass" => self.selects(&[pod.spec().priority_class_name().get()]),
            "CrossNamespacePodAffinity" => pod_affinity_terms(pod.spec())
                .any(|term| !term.namespaces().is_empty() || term.namespace_selector().is_set()),
            _ => false,
        }
    }

    /// Whether it selects one of the classes that an object has. An empty name is no class.
    fn selects(&self, classes: &[&str]) -> bool {
        let mut named = classes.iter().filter(|class| !class.is_empty()).peekable();
        let has_none = named.peek().is_none();
        match self.operator {
            "Exists" => !has_none,
            "DoesNotExist" => has_none,
            "In" => named.any(|class| self.values.contains(class)),
            _ => has_none || named.any(|class| !self.values.contains(class)),
        }
    }
}
