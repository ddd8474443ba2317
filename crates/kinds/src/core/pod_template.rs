//! PodTemplate.

use keelson_api::Profile;
use keelson_api::core::v1::{PodTemplate, PodTemplateMut};

use crate::core::pod;
use crate::prelude::*;
use crate::workload;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<PodTemplates>("podtemplates").generation().returns_deleted().build()
}

struct PodTemplates;

impl Strategy for PodTemplates {
    type Kind = PodTemplate<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        workload::CONTAINERS.narrow(),
        workload::IMAGES.narrow(),
        Column::text("Pod Labels", "The labels that its pods get."),
    ];

    fn default(mut holder: PodTemplateMut<'_>, profile: &Profile) {
        pod::defaults::template(holder.template(), profile);
    }

    fn prepare(mut holder: PodTemplateMut<'_>, old: Option<PodTemplate<'_>>, cx: &Context<'_>) {
        workload::prepare(holder.template(), old.map(PodTemplate::template), cx);
    }

    fn validate(holder: PodTemplate<'_>, old: Option<PodTemplate<'_>>, cx: &Context<'_>, report: &mut Report) {
        match old {
            None => metadata::validate_strictly(holder.metadata(), names::dns_subdomain, report),
            Some(old) => metadata::validate_update_strictly(holder.metadata(), old.metadata(), report),
        }
        pod::spec::template(holder.template(), old.map(PodTemplate::template), cx, report);
    }

    fn warn(holder: PodTemplate<'_>, old: Option<PodTemplate<'_>>, _: &Context<'_>, report: &mut Report) {
        if workload::is_new_generation(holder.metadata(), old.map(PodTemplate::metadata)) {
            pod::warnings::template(holder.template(), report);
        }
    }

    fn row(holder: PodTemplate<'_>, _: Time) -> Row {
        let template = holder.template();
        row![
            holder.metadata().name(),
            workload::container_names(template),
            workload::images(template),
            rules::print_labels(template.metadata().labels())
        ]
    }
}
