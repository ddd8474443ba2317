//! Deployment.

use keelson_api::Profile;
use keelson_api::apps::v1::{Deployment, DeploymentMut};

use crate::core::pod;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Deployments>("deployments")
        .short_name("deploy")
        .category("all")
        .generation()
        .scale()
        .facet::<Status>()
        .build()
}

struct Deployments;

impl Strategy for Deployments {
    type Kind = Deployment<'static>;

    fn default(mut deployment: DeploymentMut<'_>, profile: &Profile) {
        let mut spec = deployment.spec();
        spec.replicas().default_to(1);
        spec.revision_history_limit().default_to(10);
        spec.progress_deadline_seconds().default_to(600);
        let mut strategy = spec.strategy();
        strategy.type_().default_to("RollingUpdate");
        if strategy.view().type_() == "RollingUpdate" {
            let mut rolling = strategy.rolling_update().ensure();
            rolling.max_unavailable().default_to("25%");
            rolling.max_surge().default_to("25%");
        }
        pod::defaults::template(spec.template(), profile);
    }

    fn validate(object: Deployment<'_>, _: Option<Deployment<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}

struct Status;

impl Facet for Status {
    type Kind = Deployment<'static>;

    fn validate(object: Deployment<'_>, old: Deployment<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update(object.metadata(), old.metadata(), report);
    }
}
