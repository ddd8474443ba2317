//! IngressClass.

use keelson_api::Profile;
use keelson_api::networking::v1::{IngressClass, IngressClassMut, IngressClassParametersReference};

use super::ingress::validate_reference;
use crate::prelude::*;

const MAX_CONTROLLER_BYTES: usize = 250;

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Classes>("ingressclasses").generation().build()
}

struct Classes;

impl Strategy for Classes {
    type Kind = IngressClass<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Controller", "The controller that serves the class."),
        Column::text("Parameters", "The object that configures it."),
        Column::AGE,
    ];

    fn default(mut class: IngressClassMut<'_>, _: &Profile) {
        if let Some(mut parameters) = class.spec().parameters().some() {
            parameters.scope().default_to("Cluster");
        }
    }

    fn validate(class: IngressClass<'_>, old: Option<IngressClass<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_always(class.metadata(), old.map(IngressClass::metadata), names::dns_subdomain, report);
        let controller = class.spec().controller();
        if let Some(old) = old {
            report.immutable(controller, old.spec().controller());
        }
        rules::max_bytes(controller, MAX_CONTROLLER_BYTES, report);
        rules::domain_prefixed_path(controller, report);
        report.check(class.spec().parameters(), validate_parameters);
    }

    fn row(class: IngressClass<'_>, now: Time) -> Row {
        let parameters = class.spec().parameters().some().map_or("<none>".into(), |parameters| {
            let group = parameters.api_group().get().map(|group| format!(".{group}")).unwrap_or_default();
            format!("{}{group}/{}", parameters.kind(), parameters.name())
        });
        row![class.metadata().name(), class.spec().controller(), parameters, age(class.metadata(), now)]
    }
}

fn validate_parameters(parameters: IngressClassParametersReference<'_>, report: &mut Report) {
    validate_reference(parameters.cast(), report);
    let (scope, namespace) = (parameters.scope().or_zero(), parameters.namespace());
    report.one_of(scope, &["Cluster", "Namespace"]);
    match (scope.get(), namespace.some()) {
        ("Namespace", None) => report.required(namespace, "`parameters.scope` is set to 'Namespace'"),
        ("Namespace", Some(name)) => report.spelling(name, names::dns_label),
        ("Cluster", Some(_)) => report.forbidden(namespace, "`parameters.scope` is set to 'Cluster'"),
        _ => {}
    }
}
