//! StatefulSet.

use keelson_api::Profile;
use keelson_api::apps::v1::{StatefulSet, StatefulSetMut};

use crate::core::pod;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<StatefulSets>("statefulsets")
        .short_name("sts")
        .category("all")
        .generation()
        .scale()
        .facet::<Status>()
        .build()
}

struct StatefulSets;

impl Strategy for StatefulSets {
    type Kind = StatefulSet<'static>;

    fn default(mut set: StatefulSetMut<'_>, profile: &Profile) {
        let mut spec = set.spec();
        spec.replicas().default_to(1);
        spec.revision_history_limit().default_to(10);
        spec.pod_management_policy().default_to("OrderedReady");
        let mut strategy = spec.update_strategy();
        if !strategy.type_().is_set() {
            strategy.type_().set("RollingUpdate");
            strategy.rolling_update().ensure();
        }
        if strategy.view().type_() == "RollingUpdate"
            && let Some(mut rolling) = strategy.rolling_update().some()
        {
            rolling.partition().default_to(0);
            if profile.has(keelson_api::Gate::MaxUnavailableStatefulSet) {
                rolling.max_unavailable().default_to(1);
            }
        }
        let mut retention = spec.persistent_volume_claim_retention_policy().ensure();
        retention.when_deleted().default_to("Retain");
        retention.when_scaled().default_to("Retain");
        for mut claim in spec.volume_claim_templates() {
            claim.api_version().set("v1");
            claim.kind().set("PersistentVolumeClaim");
            claim.status().phase().default_to("Pending");
            claim.spec().volume_mode().default_to("Filesystem");
        }
        pod::defaults::template(spec.template(), profile);
    }

    fn validate(object: StatefulSet<'_>, _: Option<StatefulSet<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}

struct Status;

impl Facet for Status {
    type Kind = StatefulSet<'static>;

    fn validate(object: StatefulSet<'_>, old: StatefulSet<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update(object.metadata(), old.metadata(), report);
    }
}
