//! PriorityClass.

use keelson_api::Profile;
use keelson_api::scheduling::v1::{PriorityClass, PriorityClassMut};

use crate::prelude::*;

/// The classes that the server keeps in place, with their values. No other name may start with `system-`.
pub const SYSTEM_CLASSES: [(&str, i64); 2] =
    [("system-node-critical", 2_000_001_000), ("system-cluster-critical", 2_000_000_000)];
const MAX_USER_PRIORITY: i64 = 1_000_000_000;

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Classes>("priorityclasses").short_name("pc").build()
}

struct Classes;

impl Strategy for Classes {
    type Kind = PriorityClass<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::integer("Value", "The priority of the pods of this class."),
        Column::boolean("Global-Default", "Whether it is the class of pods that name none."),
        Column::AGE,
        Column::text("PreemptionPolicy", "Whether its pods may evict those of lower priority."),
    ];

    fn default(mut class: PriorityClassMut<'_>, _: &Profile) {
        class.preemption_policy().default_to("PreemptLowerPriority");
    }

    /// The generation starts at 1 and never moves.
    fn prepare(mut class: PriorityClassMut<'_>, old: Option<PriorityClass<'_>>, _: &Context<'_>) {
        if old.is_none() {
            class.metadata().generation().set(1);
        }
    }

    fn validate(class: PriorityClass<'_>, old: Option<PriorityClass<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_once(class.metadata(), old.map(PriorityClass::metadata), names::dns_subdomain, report);
        if let Some(old) = old {
            if !class.value().same(old.value()) {
                report.forbidden(class.value(), "may not be changed in an update.");
            }
            return report.immutable(class.preemption_policy(), old.preemption_policy());
        }
        if class.metadata().name().starts_with("system-") {
            if let Some(fault) = departure_from_system_class(class) {
                let rule = "priority class names with 'system-' prefix are reserved for system use only";
                report.forbidden(class.metadata().name(), format_args!("{rule}. error: {fault}"));
            }
        } else if class.value() > MAX_USER_PRIORITY {
            let detail = format!("maximum allowed value of a user defined priority is {MAX_USER_PRIORITY}");
            report.forbidden(class.value(), detail);
        }
        rules::required_choice(class.preemption_policy().or_zero(), &["PreemptLowerPriority", "Never"], report);
    }

    fn permanence(class: PriorityClass<'_>) -> Option<&'static str> {
        class
            .metadata()
            .name()
            .starts_with("system-")
            .then_some("this is a system priority class and cannot be deleted")
    }

    fn row(class: PriorityClass<'_>, now: Time) -> Row {
        let meta = class.metadata();
        row![
            meta.name(),
            class.value(),
            class.global_default().get(),
            age(meta, now),
            class.preemption_policy().or_zero()
        ]
    }
}

fn departure_from_system_class(class: PriorityClass<'_>) -> Option<String> {
    let name = class.metadata().name();
    match SYSTEM_CLASSES.iter().find(|known| name == known.0) {
        None => Some(format!("{name} is not a known system priority class")),
        Some((_, value)) if class.value() != *value => Some(format!("value of {name} PriorityClass must be {value}")),
        Some(_) => class.global_default().get().then(|| format!("globalDefault of {name} PriorityClass must be false")),
    }
}
