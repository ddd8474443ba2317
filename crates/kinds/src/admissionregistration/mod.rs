//! The `admissionregistration.k8s.io` group: webhooks, and policies with their bindings.

mod binding;
pub mod client_config;
pub mod environment;
mod expressions;
mod matching;
mod policy;
mod webhooks;

use crate::{Resource, Strategy};

pub(crate) fn resources() -> Vec<Resource> {
    vec![
        declare::<webhooks::Mutating>("mutatingwebhookconfigurations").build(),
        declare::<policy::Policies>("validatingadmissionpolicies").facet::<policy::Status>().build(),
        declare::<binding::Bindings>("validatingadmissionpolicybindings").build(),
        declare::<webhooks::Validating>("validatingwebhookconfigurations").build(),
    ]
}

fn declare<S: Strategy>(plural: &'static str) -> crate::resource::Builder<S> {
    Resource::cluster_wide(plural).category("api-extensions").generation().update_needs_version()
}
