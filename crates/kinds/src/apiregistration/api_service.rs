//! APIService: who serves one version of an API group.

use keelson_api::Profile;
use keelson_api::apiregistration::v1::{APIService, APIServiceMut, APIServiceSpec};
use keelson_object::value;

use crate::Ownership;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Services>("apiservices")
        .category("api-extensions")
        .stored_under("apiregistration.k8s.io/apiservices")
        .update_needs_version()
        .facet::<Status>()
        .build()
}

struct Services;

impl Strategy for Services {
    type Kind = APIService<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Service", "The service behind it, or Local."),
        Column::text("Available", "Whether it can be reached."),
        Column::AGE,
    ];

    fn default(mut api: APIServiceMut<'_>, _: &Profile) {
        if let Some(mut service) = api.spec().service().some() {
            service.port().default_to(443);
        }
    }

    fn prepare(mut api: APIServiceMut<'_>, old: Option<APIService<'_>>, cx: &Context<'_>) {
        if old.is_none() && !api.view().spec().service().is_set() {
            api.status().conditions().push(value!({
                "type": "Available",
                "status": "True",
                "lastTransitionTime": (cx.now),
                "reason": "Local",
                "message": "Local APIServices are always available",
            }));
        }
    }

    fn validate(api: APIService<'_>, old: Option<APIService<'_>>, _: &Context<'_>, report: &mut Report) {
        let (meta, spec) = (api.metadata(), api.spec());
        metadata::validate(meta, names::path_segment, report);
        let expected = format!("{}.{}", spec.version(), spec.group());
        for name in [meta.name(), meta.generate_name()] {
            if !name.is_empty() && names::path_segment(&name).is_empty() && name != expected.as_str() {
                report.invalid(
                    name,
                    format_args!("must be `spec.version+\".\"+spec.group`: {}", keelson_object::Quoted(&expected)),
                );
            }
        }
        report.check(old, |old, report| metadata::validate_update(meta, old.metadata(), report));
        if spec.group().is_empty() && spec.version() != "v1" {
            report.required(spec.group(), "only v1 may have an empty group and it better be legacy kube");
        }
        rules::optional_name(spec.group(), names::dns_subdomain, report);
        report.spelling(spec.version(), names::dns_1035_label);
        rules::within(spec.group_priority_minimum(), 1..=20_000, "must be positive and less than 20000", report);
        rules::within(spec.version_priority(), 1..=1000, "must be positive and less than 1000", report);
        validate_backend(spec, report);
    }

    fn row(api: APIService<'_>, now: Time) -> Row {
        let service = api.spec().service().some().map(|service| format!("{}/{}", service.namespace(), service.name()));
        let available = match api.status().conditions().iter().find(|condition| condition.type_() == "Available") {
            None => "Unknown".into(),
            Some(condition) if condition.status() == "True" || condition.reason().is_empty() => {
                condition.status().to_string()
            }
            Some(condition) => format!("{} ({})", condition.status(), condition.reason()),
        };
        row![api.metadata().name(), service.unwrap_or("Local".into()), available, age(api.metadata(), now)]
    }
}

fn validate_backend(spec: APIServiceSpec<'_>, report: &mut Report) {
    let (bundle, insecure) = (spec.ca_bundle(), spec.insecure_skip_tls_verify());
    let Some(service) = spec.service().some() else {
        if bundle.size() > 0 {
            report.invalid_value(
                bundle,
                format!("{} bytes", bundle.size()),
                "local APIServices may not have a caBundle",
            );
        }
        if insecure.get() {
            report.invalid(insecure, "local APIServices may not have insecureSkipTLSVerify");
        }
        return;
    };
    report.require(service.namespace());
    report.require(service.name());
    rules::service_port(service.port().or_zero(), report);
    if insecure.get() && bundle.size() > 0 {
        report.invalid(insecure, "may not be true if caBundle is present");
    }
}

struct Status;

impl Facet for Status {
    type Kind = APIService<'static>;

    const OWNS: Ownership = Ownership::AllBut(&["metadata", "spec"]);

    fn prepare(mut api: APIServiceMut<'_>, old: APIService<'_>, _: &Context<'_>) {
        // A changed `deletionTimestamp` is refused here, not undone.
        let deletion = api.view().metadata().deletion_timestamp().as_value().clone();
        metadata::keep_for_status(api.metadata(), old.metadata());
        api.metadata().deletion_timestamp().set_value(deletion);
    }

    fn validate(api: APIService<'_>, old: APIService<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update(api.metadata(), old.metadata(), report);
        for condition in api.status().conditions() {
            report.one_of(condition.status(), &["True", "False", "Unknown"]);
        }
    }
}
