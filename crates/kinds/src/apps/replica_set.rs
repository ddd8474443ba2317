//! ReplicaSet.

use keelson_api::Profile;
use keelson_api::apps::v1::{ReplicaSet, ReplicaSetMut};

use crate::core::pod;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<ReplicaSets>("replicasets")
        .short_name("rs")
        .category("all")
        .generation()
        .selectable("status.replicas", |set| set.status().replicas().into())
        .scale()
        .facet::<Status>()
        .build()
}

struct ReplicaSets;

impl Strategy for ReplicaSets {
    type Kind = ReplicaSet<'static>;

    fn default(mut set: ReplicaSetMut<'_>, profile: &Profile) {
        let mut spec = set.spec();
        spec.replicas().default_to(1);
        pod::defaults::template(spec.template(), profile);
    }

    fn validate(object: ReplicaSet<'_>, _: Option<ReplicaSet<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}

struct Status;

impl Facet for Status {
    type Kind = ReplicaSet<'static>;

    fn validate(object: ReplicaSet<'_>, old: ReplicaSet<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update(object.metadata(), old.metadata(), report);
    }
}
