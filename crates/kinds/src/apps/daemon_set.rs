//! DaemonSet.

use keelson_api::Profile;
use keelson_api::apps::v1::{DaemonSet, DaemonSetMut};

use crate::core::pod;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<DaemonSets>("daemonsets")
        .short_name("ds")
        .category("all")
        .generation()
        .facet::<Status>()
        .build()
}

struct DaemonSets;

impl Strategy for DaemonSets {
    type Kind = DaemonSet<'static>;

    fn default(mut set: DaemonSetMut<'_>, profile: &Profile) {
        let mut spec = set.spec();
        spec.revision_history_limit().default_to(10);
        let mut strategy = spec.update_strategy();
        strategy.type_().default_to("RollingUpdate");
        if strategy.view().type_() == "RollingUpdate" {
            let mut rolling = strategy.rolling_update().ensure();
            rolling.max_unavailable().default_to(1);
            rolling.max_surge().default_to(0);
        }
        pod::defaults::template(spec.template(), profile);
    }

    fn validate(object: DaemonSet<'_>, _: Option<DaemonSet<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}

struct Status;

impl Facet for Status {
    type Kind = DaemonSet<'static>;

    fn validate(object: DaemonSet<'_>, old: DaemonSet<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update(object.metadata(), old.metadata(), report);
    }
}
