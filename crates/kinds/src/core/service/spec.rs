//! The rules and warnings for a Service's spec, apart from its cluster addresses.

use std::collections::HashSet;

use keelson_api::core::v1::{Service, ServicePort, ServiceSpec};
use keelson_api::{Gate, Profile};
use keelson_object::view::{IntOrString, Place};
use keelson_object::{FieldError, FieldErrorKind};

use super::{
    is_headless, is_load_balancer, is_reached_from_outside, needs_cluster_ip, needs_health_check_node_port,
    needs_node_ports, validate_cluster_ips,
};
use crate::prelude::*;

const TOPOLOGY_MODE: &str = "service.kubernetes.io/topology-mode";
const TOPOLOGY_HINTS: &str = "service.kubernetes.io/topology-aware-hints";
const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const ONLY_FOR_BALANCERS: &str = "may only be used when `type` is 'LoadBalancer'";
const TRAFFIC_POLICIES: &[&str] = &["Cluster", "Local"];

pub(super) fn validate(service: Service<'_>, profile: &Profile, report: &mut Report) {
    let (spec, annotations) = (service.spec(), service.metadata().annotations());
    if let (Some(mode), Some(hints)) = (annotations.get(TOPOLOGY_MODE), annotations.get(TOPOLOGY_HINTS))
        && mode != hints
    {
        report.invalid(mode, format_args!("must match annotations[{TOPOLOGY_HINTS}] when both are specified"));
    }
    validate_type(spec, report);
    validate_ports(spec, report);
    metadata::labels(spec.selector(), report);
    validate_affinity(spec, report);
    validate_cluster_ips(spec, report);
    for address in spec.external_ips() {
        if report.passes(|report| rules::legacy_ip(address, report)) {
            rules::endpoint_ip(address, report);
        }
    }
    validate_source_ranges(service, report);
    validate_balancer_fields(spec, report);
    validate_traffic_policies(spec, report);
    if let Some(distribution) = spec.traffic_distribution().some() {
        let all = ["PreferClose", "PreferSameZone", "PreferSameNode"];
        report.one_of(distribution, if profile.has(Gate::PreferSameTrafficDistribution) { &all } else { &all[..1] });
    }
}

fn validate_type(spec: ServiceSpec<'_>, report: &mut Report) {
    rules::required_choice(spec.type_(), &["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"], report);
    if needs_node_ports(spec) && is_headless(spec) {
        let detail = format!("may not be set to 'None' for {} services", spec.type_());
        report.invalid_value(spec.cluster_ips().place().index(0), "None", detail);
    }
    if needs_cluster_ip(spec) {
        return;
    }
    let addressing = [spec.cluster_ips().as_node(), spec.ip_families().as_node(), spec.ip_family_policy().as_node()];
    for field in addressing.into_iter().filter(|field| !field.as_value().is_null()) {
        report.forbidden(field, "may not be set for ExternalName services");
    }
    let name = spec.external_name();
    match name.strip_suffix('.').unwrap_or(&name) {
        "" => report.required(name, ""),
        relative => report.spelling_at(name, relative, names::dns_subdomain),
    }
}

fn validate_ports(spec: ServiceSpec<'_>, report: &mut Report) {
    if !is_headless(spec) && needs_cluster_ip(spec) {
        report.require(spec.ports());
    }
    let (mut port_names, mut numbers, mut node_ports) = (HashSet::new(), HashSet::new(), HashSet::new());
    for port in spec.ports() {
        if !port.name().is_empty() {
            report.spelling(port.name(), names::dns_label);
            report.unique(&mut port_names, port.name().get(), port.name());
        } else if spec.ports().len() > 1 {
            report.required(port.name(), "");
        }
        rules::port_number(port.port(), report);
        rules::required_choice(port.protocol(), rules::PROTOCOLS, report);
        match port.target_port().get() {
            IntOrString::Int(_) => rules::port_number(port.target_port().cast(), report),
            IntOrString::Str(_) => report.spelling(port.target_port().cast(), names::port_name),
        }
        report.check(port.app_protocol(), |protocol, report| report.spelling(protocol, names::qualified_name));
        if port.node_port() != 0 {
            if spec.type_() == "ClusterIP" {
                report.forbidden(port.node_port(), "may not be used when `type` is 'ClusterIP'");
            }
            report.unique(&mut node_ports, (port.protocol().get(), port.node_port().get()), port.node_port());
        }
        if !numbers.insert((port.protocol().get(), port.port().get())) {
            report.push(|| duplicate_port(port));
        }
    }
}

/// The message shows only what is duplicated.
fn duplicate_port(port: ServicePort<'_>) -> FieldError {
    let mut key = Value::Null;
    let mut edit = keelson_api::core::v1::ServicePortMut::edit(&mut key);
    edit.protocol().copy_from(port.protocol());
    edit.port().copy_from(port.port());
    FieldError::new(FieldErrorKind::Duplicate, port.place(), "").showing(&key)
}

fn validate_affinity(spec: ServiceSpec<'_>, report: &mut Report) {
    rules::required_choice(spec.session_affinity(), &["ClientIP", "None"], report);
    if spec.session_affinity() == "ClientIP" {
        let timeout = spec.session_affinity_config().or_zero().client_ip().or_zero().timeout_seconds().or_zero();
        rules::within(timeout, 1..=86_400, "must be greater than 0 and less than 86400", report);
    }
}

/// The field hides the annotation. Either may pad its ranges with spaces.
fn validate_source_ranges(service: Service<'_>, report: &mut Report) {
    let spec = service.spec();
    let check = |at: Place<'_>, range: &str, report: &mut Report| {
        let range = Value::from(range.trim());
        rules::legacy_cidr(Str::of(&range).reported_at(at), report);
    };
    let at = if !spec.load_balancer_source_ranges().is_empty() {
        let at = spec.place().child("LoadBalancerSourceRanges");
        let ranges = spec.load_balancer_source_ranges().reported_at(at);
        ranges.iter().for_each(|range| check(range.place(), &range, report));
        at
    } else if let Some(ranges) = service.metadata().annotations().get(SOURCE_RANGES) {
        if !ranges.trim().is_empty() {
            ranges.split(',').for_each(|range| check(ranges.place(), range, report));
        }
        ranges.place()
    } else {
        return;
    };
    if !is_load_balancer(spec) {
        report.forbidden(at, ONLY_FOR_BALANCERS);
    }
}

fn validate_balancer_fields(spec: ServiceSpec<'_>, report: &mut Report) {
    validate_balancer_class(spec, report);
    let allocates = spec.allocate_load_balancer_node_ports();
    if is_load_balancer(spec) {
        report.require(allocates);
    } else if allocates.is_set() {
        report.forbidden(allocates, ONLY_FOR_BALANCERS);
    }
}

fn validate_balancer_class(spec: ServiceSpec<'_>, report: &mut Report) {
    match spec.load_balancer_class().some() {
        Some(class) if is_load_balancer(spec) => report.spelling(class, names::qualified_name),
        Some(class) => report.forbidden(class, ONLY_FOR_BALANCERS),
        None => {}
    }
}

fn validate_traffic_policies(spec: ServiceSpec<'_>, report: &mut Report) {
    let (external, health_port) = (spec.external_traffic_policy(), spec.health_check_node_port());
    if is_reached_from_outside(spec) {
        rules::required_choice(external, TRAFFIC_POLICIES, report);
    } else if !external.is_empty() {
        report.invalid(external, "may only be set for externally-accessible services");
    }
    if !needs_health_check_node_port(spec) {
        if health_port != 0 {
            let detail = "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'";
            report.invalid(health_port, detail);
        }
    } else if report.require(health_port) {
        rules::port_number(health_port, report);
    }
    report.check(spec.internal_traffic_policy(), |policy, report| _ = report.one_of(policy, TRAFFIC_POLICIES));
}

pub(super) fn validate_update(spec: ServiceSpec<'_>, old: ServiceSpec<'_>, report: &mut Report) {
    // The reference checks it a second time on update.
    validate_balancer_class(spec, report);

    if is_load_balancer(spec) && is_load_balancer(old) && !spec.load_balancer_class().same(old.load_balancer_class()) {
        report.invalid(spec.load_balancer_class(), "may not change once set");
    }
    if needs_health_check_node_port(spec)
        && needs_health_check_node_port(old)
        && spec.health_check_node_port().get() != old.health_check_node_port().get()
    {
        report.forbidden(spec.health_check_node_port(), "field is immutable");
    }
}

pub(super) fn warn(service: Service<'_>, report: &mut Report) {
    let spec = service.spec();
    if service.metadata().annotations().contains_key(TOPOLOGY_HINTS) {
        report.warn_plainly(format_args!(
            "annotation {TOPOLOGY_HINTS} is deprecated, please use {TOPOLOGY_MODE} instead"
        ));
    }
    report.check(spec.cluster_ips(), rules::warn_ip);
    if is_headless(spec) {
        let ignored = [
            ("loadBalancerIP", !spec.load_balancer_ip().is_empty()),
            ("externalIPs", !spec.external_ips().is_empty()),
            ("SessionAffinity", spec.session_affinity() != "None"),
        ];
        for (field, _) in ignored.iter().filter(|field| field.1) {
            report.warn_plainly(format_args!("spec.{field} is ignored for headless services"));
        }
    }
    report.check(spec.external_ips(), rules::warn_ip);
    rules::warn_ip(spec.load_balancer_ip(), report);
    report.check(spec.load_balancer_source_ranges(), rules::warn_cidr);
    if !needs_cluster_ip(spec) && !spec.external_ips().is_empty() {
        report.warn_plainly("spec.externalIPs is ignored when spec.type is \"ExternalName\"");
    }
    if needs_cluster_ip(spec) && !spec.external_name().is_empty() {
        report.warn_plainly("spec.externalName is ignored when spec.type is not \"ExternalName\"");
    }
}
