//! PodTemplate.

use keelson_api::Profile;
use keelson_api::core::v1::{PodTemplate, PodTemplateMut};

use crate::core::pod;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<PodTemplates>("podtemplates").generation().returns_deleted().build()
}

struct PodTemplates;

impl Strategy for PodTemplates {
    type Kind = PodTemplate<'static>;

    fn default(mut holder: PodTemplateMut<'_>, profile: &Profile) {
        pod::defaults::template(holder.template(), profile);
    }

    fn validate(object: PodTemplate<'_>, _: Option<PodTemplate<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}
