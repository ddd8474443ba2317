//! What makes each built-in kind itself: its names, defaults, validation, warnings, selectable fields and columns.
//!
//! A kind is a [`Strategy`] in the folder of its API group, and one line in that folder's `resources`. The registry
//! sees only the [`Resource`] that it becomes. Nothing here does I/O or reads a clock: what needs other objects
//! belongs to the registry or to admission.

pub mod admissionregistration;
mod apiregistration;
mod apps;
mod authentication;
mod authorization;
mod autoscaling;
mod batch;
mod certificates;
mod coordination;
pub mod core;
mod discovery;
pub mod dra;
mod events;
mod flowcontrol;
mod gated;
mod lifecycle;
mod networking;
mod node;
mod policy;
mod rbac;
mod resource;
pub mod rules;
pub mod scale;
pub mod scheduling;
mod storage;
mod strategy;
pub mod table;
mod user;
mod version_rank;
mod workload;

use keelson_api::Profile;
pub use resource::{
    Action, Behaviour, Conversion, Deletion, Dialect, FacetRules, Fields, Ownership, Propagation, Resource, ScalePaths,
    Selectable, Subresource, SubresourceKind, Target, Verb, WriteRules,
};
pub use strategy::{Context, Facet, Settings, Strategy, Warnings};
pub use user::{ANONYMOUS, AUTHENTICATED, MASTERS, UNAUTHENTICATED, User};
pub use version_rank::version_rank;
pub use workload::selects;

/// What the file of a kind usually needs.
mod prelude {
    pub use keelson_object::time::Time;
    pub use keelson_object::view::{Editor, Located, Report, Str, View};
    pub use keelson_object::{Value, names};

    pub(crate) use crate::rules::{self, metadata};
    pub(crate) use crate::table::{Column, Row, age, row};
    pub use crate::{Context, Facet, Resource, Strategy};
}

/// Every built-in resource that a profile serves, in the order in which discovery lists groups and versions.
pub fn resources(profile: &Profile) -> Vec<Resource> {
    let mut all = known_resources(profile);
    all.retain(|resource| profile.serves(&resource.api_version, &resource.plural));
    all
}

/// The same, with those that only other profiles serve.
pub fn known_resources(profile: &Profile) -> Vec<Resource> {
    let mut all = Vec::new();
    all.extend(core::resources());
    all.extend(apiregistration::resources());

    all.extend(apps::resources());

    all.extend(events::resources());

    all.extend(authentication::resources());

    all.extend(authorization::resources());

    all.extend(autoscaling::resources());

    all.extend(batch::resources());

    all.extend(certificates::resources());

    all.extend(networking::resources());

    all.extend(policy::resources());

    all.extend(rbac::resources());

    all.extend(storage::resources());

    all.extend(admissionregistration::resources());

    all.extend(scheduling::resources());

    all.extend(coordination::resources());

    all.extend(node::resources());

    all.extend(discovery::resources());

    all.extend(dra::resources());

    all.extend(flowcontrol::resources());

    for Resource { api_version, plural, kind, subresources, deprecation, .. } in &mut all {
        subresources.retain(|below| profile.serves(api_version, &format!("{plural}/{}", below.name)));
        *deprecation = profile.deprecation(api_version, plural, kind).map(Into::into);
    }
    all
}
