//! ComponentStatus: the health of the control plane, probed on each request.

use keelson_api::core::v1::ComponentStatus;

use crate::Verb;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Components>("componentstatuses")
        .short_name("cs")
        .computed(&[Verb::Get, Verb::List])
        .build()
}

struct Components;

impl Strategy for Components {
    type Kind = ComponentStatus<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Status", "Whether the component is healthy."),
        Column::text("Message", "What it answered."),
        Column::text("Error", "What went wrong."),
    ];

    /// No client writes one.
    fn validate(_: ComponentStatus<'_>, _: Option<ComponentStatus<'_>>, _: &Context<'_>, _: &mut Report) {}

    fn row(component: ComponentStatus<'_>, _: Time) -> Row {
        let name = component.metadata().name();
        match component.conditions().iter().find(|condition| condition.type_() == "Healthy") {
            Some(health) => {
                row![
                    name,
                    if health.status() == "True" { "Healthy" } else { "Unhealthy" },
                    health.message(),
                    health.error()
                ]
            }
            None => row![name, "Unknown", "", ""],
        }
    }
}
