//! Ingress.

use std::collections::BTreeSet;

use keelson_api::core::v1::{LoadBalancerIngress, TypedLocalObjectReference};
use keelson_api::networking::v1::{
    HTTPIngressPath, Ingress, IngressBackend, IngressRule, IngressServiceBackend, IngressTLS,
};
use keelson_object::view::Seq;

use crate::prelude::*;
use crate::table::joined;

/// What `ingressClassName` was before it was a field.
const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";
const NOT_AN_ADDRESS: &str = "must be a DNS name, not an IP address";

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Ingresses>("ingresses")
        .short_name("ing")
        .stored_under("ingress")
        .generation()
        .facet::<Status>()
        .build()
}

struct Ingresses;

impl Strategy for Ingresses {
    type Kind = Ingress<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Class", "The class that serves it."),
        Column::text("Hosts", "The hosts that its rules match."),
        Column::text("Address", "The addresses of its load balancer."),
        Column::text("Ports", "The ports at which it is served."),
        Column::AGE,
    ];

    fn validate(ingress: Ingress<'_>, old: Option<Ingress<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_always(ingress.metadata(), old.map(Ingress::metadata), names::dns_subdomain, report);
        let spec = ingress.spec();
        if spec.rules().is_empty() && !spec.default_backend().is_set() {
            report.invalid(spec.rules().reported_at(spec), "either `defaultBackend` or `rules` must be specified");
        }
        report.check(spec.default_backend(), validate_backend);
        report.check(spec.ingress_class_name(), |name, report| report.spelling(name, names::dns_subdomain));
        // What was once accepted may stay.
        let was_invalid = |check: fn(Ingress<'_>, &mut Report)| {
            old.is_some_and(|old| !Report::default().passes(|report| check(old, report)))
        };
        let skips_wildcard_paths = was_invalid(validate_wildcard_paths);
        for rule in spec.rules() {
            validate_host(rule.host(), report);
            if !(skips_wildcard_paths && rule.host().contains('*')) {
                validate_paths(rule, report);
            }
        }
        report.check(spec.tls(), validate_tls_hosts);
        if !was_invalid(validate_secret_names) {
            validate_secret_names(ingress, report);
        }
        if let (None, Some(annotation), Some(class)) =
            (old, ingress.metadata().annotations().get(CLASS_ANNOTATION), spec.ingress_class_name().some())
            && annotation != class
        {
            let at = ingress.place().child("annotations").child(CLASS_ANNOTATION);
            report.invalid(annotation.reported_at(at), "must match `ingressClassName` when both are specified");
        }
    }

    fn warn(ingress: Ingress<'_>, old: Option<Ingress<'_>>, _: &Context<'_>, report: &mut Report) {
        if old.is_none()
            && ingress.metadata().annotations().contains_key(CLASS_ANNOTATION)
            && !ingress.spec().ingress_class_name().is_set()
        {
            let advice = "please use 'spec.ingressClassName' instead";
            report.warn_plainly(format_args!("annotation \"{CLASS_ANNOTATION}\" is deprecated, {advice}"));
        }
    }

    fn row(ingress: Ingress<'_>, now: Time) -> Row {
        let spec = ingress.spec();
        row![
            ingress.metadata().name(),
            spec.ingress_class_name().get().unwrap_or("<none>"),
            print_hosts(spec.rules()),
            joined(balancer_addresses(ingress.status().load_balancer().ingress().cast())),
            if spec.tls().is_empty() { "80" } else { "80, 443" },
            age(ingress.metadata(), now),
        ]
    }
}

/// The count of the others includes rules without a host.
fn print_hosts<'a>(rules: Seq<'a, IngressRule<'a>>) -> String {
    let mut rest = rules.iter();
    let shown = joined(rest.by_ref().map(IngressRule::host).filter(|host| !host.is_empty()).take(3));
    match rest.len() {
        _ if shown.is_empty() => "*".into(),
        0 => shown,
        _ => format!("{shown} + {} more...", rules.len() - 3),
    }
}

/// The address, or else the name, of each load balancer.
pub(crate) fn balancer_addresses<'a>(balancers: Seq<'a, LoadBalancerIngress<'a>>) -> BTreeSet<&'a str> {
    let name = |balancer: LoadBalancerIngress<'a>| {
        [balancer.ip().get(), balancer.hostname().get()].into_iter().find(|text| !text.is_empty())
    };
    balancers.iter().filter_map(name).collect()
}

/// The address and name of a load balancer in a status.
pub(crate) fn validate_balancer_address(balancer: LoadBalancerIngress<'_>, report: &mut Report) {
    if !balancer.ip().is_empty() {
        rules::legacy_ip(balancer.ip(), report);
    }
    rules::optional_name(balancer.hostname(), names::dns_subdomain, report);
    if rules::parse_ip(&balancer.hostname()).is_some() {
        report.invalid(balancer.hostname(), NOT_AN_ADDRESS);
    }
}

fn host_pattern(host: &str) -> Vec<String> {
    if host.contains('*') { names::wildcard_dns_subdomain(host) } else { names::dns_subdomain(host) }
}

fn validate_host(host: Str<'_>, report: &mut Report) {
    if rules::parse_ip(&host).is_some() {
        report.invalid(host, NOT_AN_ADDRESS);
    }
    rules::optional_name(host, host_pattern, report);
}

fn validate_tls_hosts(tls: IngressTLS<'_>, report: &mut Report) {
    tls.hosts().iter().for_each(|host| report.spelling(host, host_pattern));
}

fn validate_secret_names(ingress: Ingress<'_>, report: &mut Report) {
    ingress.spec().tls().iter().for_each(|tls| rules::optional_name(tls.secret_name(), names::dns_subdomain, report));
}

fn validate_wildcard_paths(ingress: Ingress<'_>, report: &mut Report) {
    report.check(ingress.spec().rules().iter().filter(|rule| rule.host().contains('*')), validate_paths);
}

fn validate_paths(rule: IngressRule<'_>, report: &mut Report) {
    if let Some(http) = rule.http().some() {
        report.require(http.paths());
        report.check(http.paths(), validate_path);
    }
}

fn validate_path(route: HTTPIngressPath<'_>, report: &mut Report) {
    let Some(path_type) = route.path_type().some() else {
        return report.required(route.path_type(), "pathType must be specified");
    };
    let path = route.path();
    if report.one_of(path_type, &["Exact", "ImplementationSpecific", "Prefix"]) {
        let is_literal = path_type != "ImplementationSpecific";
        if !path.starts_with('/') && (is_literal || !path.is_empty()) {
            report.invalid(path, "must be an absolute path");
        }
        for part in ["//", "/./", "/../", "%2f", "%2F"].iter().filter(|part| is_literal && path.contains(**part)) {
            report.invalid(path, format_args!("must not contain '{part}'"));
        }
        for end in ["/..", "/."].iter().filter(|end| is_literal && path.ends_with(**end)) {
            report.invalid(path, format_args!("cannot end with '{end}'"));
        }
    }
    validate_backend(route.backend(), report);
}

fn validate_backend(backend: IngressBackend<'_>, report: &mut Report) {
    match (backend.resource().some(), backend.service().some()) {
        (Some(_), Some(_)) => report.invalid_value(backend, "", "cannot set both resource and service backends"),
        (None, None) => report.invalid_value(backend, "", "resource or service backend is required"),
        (Some(resource), None) => validate_reference(resource, report),
        (None, Some(service)) => validate_service(service, report),
    }
}

fn validate_service(service: IngressServiceBackend<'_>, report: &mut Report) {
    rules::required_name(service.name(), names::dns_1035_label, report);
    let (port, backend) = (service.port(), service.place().parent());
    match (port.name().is_empty(), port.number().get()) {
        (true, 0) => report.required(backend, "port name or number is required"),
        (true, _) => rules::port_number(port.number(), report),
        (false, 0) => report.spelling(port.name(), names::port_name),
        (false, _) => report.invalid_value(backend, "", "cannot set both port name & port number"),
    }
}

/// A reference to an object of any kind.
pub(super) fn validate_reference(reference: TypedLocalObjectReference<'_>, report: &mut Report) {
    report.check(reference.api_group(), |group, report| report.spelling(group, names::dns_subdomain));
    rules::required_name(reference.kind(), names::path_segment, report);
    rules::required_name(reference.name(), names::path_segment, report);
}

struct Status;

impl Facet for Status {
    type Kind = Ingress<'static>;

    fn validate(ingress: Ingress<'_>, old: Ingress<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update_strictly(ingress.metadata(), old.metadata(), report);
        report.check(ingress.status().load_balancer().ingress().iter().map(View::cast), validate_balancer_address);
    }

    fn warn(ingress: Ingress<'_>, _: Ingress<'_>, _: &Context<'_>, report: &mut Report) {
        for balancer in ingress.status().load_balancer().ingress() {
            rules::warn_ip(balancer.ip().reported_at(balancer), report);
        }
    }
}
