//! The names and quantities of compute resources, and the requests and limits of containers and pods.

use keelson_object::view::Amount;

use crate::prelude::*;

const HUGE_PAGES: &str = "hugepages-";
/// The resources without a domain that a container can have, besides huge pages.
const OF_CONTAINERS: &[&str] = &["cpu", "memory", "ephemeral-storage"];
/// The resources without a domain that count objects.
const COUNTS: &[&str] = &[
    "pods",
    "resourcequotas",
    "services",
    "replicationcontrollers",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
    "services.nodeports",
    "services.loadbalancers",
];

/// Whether a resource is huge pages of some size.
pub fn is_huge_pages(name: &str) -> bool {
    name.starts_with(HUGE_PAGES)
}

/// Whether Kubernetes itself defines a resource.
pub fn is_native(name: &str) -> bool {
    !name.contains('/') || name.contains("kubernetes.io/")
}

/// Whether a resource is one that a device plugin or an operator adds.
pub fn is_extended(name: &str) -> bool {
    !is_native(name) && !name.starts_with("requests.") && names::qualified_name(&format!("requests.{name}")).is_empty()
}

/// Whether a request for a resource may be below its limit.
pub fn can_overcommit(name: &str) -> bool {
    is_native(name) && !is_huge_pages(name)
}

/// Whether a container can have a resource of this name, which has no domain.
pub fn is_standard_for_containers(name: &str) -> bool {
    OF_CONTAINERS.contains(&name) || is_huge_pages(name)
}

/// Whether a quota can limit a resource of this name, which has no domain.
pub fn is_standard_for_quota(name: &str) -> bool {
    let requested = name.strip_prefix("requests.");
    is_standard_for_containers(requested.unwrap_or(name))
        || requested == Some("storage")
        || name.strip_prefix("limits.").is_some_and(|limited| OF_CONTAINERS.contains(&limited))
        || COUNTS.contains(&name)
}

/// Whether a pod can state a resource for all of its containers together.
pub fn is_pod_level(name: &str) -> bool {
    matches!(name, "cpu" | "memory") || is_huge_pages(name)
}

/// The name of any resource.
pub fn name<'a>(name: &str, at: impl Located<'a>, report: &mut Report) {
    if report.passes(|report| report.spelling_at(at, name, names::qualified_name))
        && !(name.contains('/') || name == "storage" || is_standard_for_quota(name))
    {
        report.invalid_value(at, name, "must be a standard resource type or fully qualified");
    }
}

/// The name of a resource that a container can have.
pub fn container_name<'a>(resource: &str, at: impl Located<'a>, report: &mut Report) {
    name(resource, at, report);
    if !resource.contains('/') && !is_standard_for_containers(resource) {
        report.invalid_value(at, resource, "must be a standard resource for containers");
    } else if !is_native(resource) && !is_extended(resource) {
        report.invalid_value(at, resource, "doesn't follow extended resource name standard");
    }
}

/// A quantity that is zero or more.
pub fn non_negative(amount: Amount<'_>, report: &mut Report) {
    if amount.get().sign() < 0 {
        report.invalid(amount, "must be greater than or equal to 0");
    }
}

/// The quantity of a resource: never negative, and whole if the resource is counted.
pub fn quantity(name: &str, amount: Amount<'_>, report: &mut Report) {
    non_negative(amount, report);
    if (COUNTS.contains(&name) || is_extended(name)) && amount.get().milli_value() % 1000 != 0 {
        report.invalid(amount, "must be an integer");
    }
}
