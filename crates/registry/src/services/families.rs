//! Which IP families a Service has: from its policy, its addresses and what the cluster is set up for.

use std::net::IpAddr;

use keelson_api::Object;
use keelson_api::core::v1::{Service, ServiceMut, ServiceSpec, ServiceSpecMut};
use keelson_kinds::core::service::{is_headless, needs_cluster_ip, validate_cluster_ips};
use keelson_kinds::rules::{Cidr, parse_ip};
use keelson_object::view::{Located, Places, Report, View};
use keelson_object::{FieldError, Value};

const SINGLE: &str = "SingleStack";
const PREFER_DUAL: &str = "PreferDualStack";
const REQUIRE_DUAL: &str = "RequireDualStack";

pub(super) fn family_of(address: IpAddr) -> &'static str {
    if address.is_ipv4() { "IPv4" } else { "IPv6" }
}

/// Its endpoints are set by hand and may be of any family, whatever the cluster has.
fn is_free_of_cluster(spec: ServiceSpec<'_>) -> bool {
    is_headless(spec) && spec.selector().is_empty()
}

fn check(service: &Object, rule: impl FnOnce(ServiceSpec<'_>, &mut Report)) -> Result<(), Vec<FieldError>> {
    let (places, mut report) = (Places::default(), Report::default());
    rule(places.view::<Service<'_>>(service).spec(), &mut report);
    if report.errors().is_empty() { Ok(()) } else { Err(report.into_parts().0) }
}

fn edit(service: &mut Object, change: impl FnOnce(&mut ServiceSpecMut<'_>)) {
    change(&mut service.edit::<ServiceMut<'_>>().spec());
}

/// Fills in `ipFamilyPolicy` and `ipFamilies`.
pub(super) fn settle(ranges: &[Cidr], service: &mut Object, old: Option<&Object>) -> Result<(), Vec<FieldError>> {
    let (cluster, old): (Vec<_>, _) = (
        ranges.iter().map(|range| family_of(range.address)).collect(),
        old.map(|old| old.view::<Service<'_>>().spec()),
    );
    if !needs_cluster_ip(service.view::<Service<'_>>().spec()) {
        return Ok(());
    }
    edit(service, |spec| {
        let usual = if is_free_of_cluster(spec.view()) { REQUIRE_DUAL } else { SINGLE };
        spec.ip_family_policy().default_to(old.and_then(|old| old.ip_family_policy().get()).unwrap_or(usual));
    });
    check(service, validate_cluster_ips)?;
    if let Some(old) = old {
        if is_content_as_it_is(service.view::<Service<'_>>().spec(), old) {
            return Ok(());
        }
        edit(service, |spec| drop_second_family(spec, old));
    }
    check(service, |spec, report| check_policy(spec, old, &cluster, report))?;
    edit(service, |spec| {
        let stated = spec.view().cluster_ips().values().skip(spec.view().ip_families().len());
        let implied: Vec<_> = stated.filter_map(parse_ip).map(family_of).collect();
        implied.into_iter().for_each(|family| spec.ip_families().push(family));
    });
    check(service, |spec, report| check_cluster(spec, &cluster, report))?;
    edit(service, |spec| {
        spec.ip_families().default_items(cluster.first().copied());
        let view = spec.view();
        let wants_both = view.ip_family_policy().or_zero() != SINGLE && (cluster.len() > 1 || is_free_of_cluster(view));
        if wants_both && view.ip_families().len() == 1 {
            let other = if view.ip_families().contains("IPv4") { "IPv6" } else { "IPv4" };
            spec.ip_families().push(other);
        }
    });
    Ok(())
}

/// A Service that merely prefers two families does not gain one because the cluster has.
fn is_content_as_it_is(spec: ServiceSpec<'_>, old: ServiceSpec<'_>) -> bool {
    [spec, old].iter().all(|spec| spec.ip_family_policy().or_zero() == PREFER_DUAL)
        && spec.type_() == old.type_()
        && spec.cluster_ips().same(old.cluster_ips())
        && spec.ip_families().same(old.ip_families())
}

/// Setting the policy alone is enough to give up the second family.
fn drop_second_family(spec: &mut ServiceSpecMut<'_>, old: ServiceSpec<'_>) {
    if spec.view().ip_family_policy().or_zero() == SINGLE {
        if spec.view().cluster_ips().same(old.cluster_ips()) {
            spec.cluster_ips().set_value(old.cluster_ips().iter().take(1).collect::<Value>());
        }
        if spec.view().ip_families().same(old.ip_families()) {
            spec.ip_families().set_value(old.ip_families().iter().take(1).collect::<Value>());
        }
    }
}

fn check_policy(spec: ServiceSpec<'_>, old: Option<ServiceSpec<'_>>, cluster: &[&str], report: &mut Report) {
    let policy = spec.ip_family_policy().or_zero();
    let lists = [
        (spec.cluster_ips().len(), old.map_or(0, |old| old.cluster_ips().len()), "cluster IP", "cluster IPs"),
        (spec.ip_families().len(), old.map_or(0, |old| old.ip_families().len()), "IP family", "IP families"),
    ];
    for (count, before, one, many) in lists {
        if policy == SINGLE && count == 2 {
            report.invalid(
                policy,
                format_args!("must be '{REQUIRE_DUAL}' or '{PREFER_DUAL}' when multiple {many} are specified"),
            );
        } else if policy != SINGLE && (1..before).contains(&count) {
            report.invalid(policy, format_args!("must be '{SINGLE}' to release the secondary {one}"));
        }
    }
    for address in spec.cluster_ips().iter().skip(spec.ip_families().len()) {
        if let Some(family) = parse_ip(&address).map(family_of).filter(|family| !cluster.contains(family)) {
            report.invalid_value(
                address.place(),
                spec.cluster_ips().as_value(),
                format_args!("{family} is not configured on this cluster"),
            );
        }
    }
}

fn check_cluster(spec: ServiceSpec<'_>, cluster: &[&str], report: &mut Report) {
    if is_free_of_cluster(spec) {
        return;
    }
    if spec.ip_family_policy().or_zero() == REQUIRE_DUAL && cluster.len() < 2 {
        report.invalid(spec.ip_family_policy(), "this cluster is not configured for dual-stack services");
    }
    for family in spec.ip_families().iter().filter(|family| !cluster.contains(&family.get())) {
        report.invalid(family, "not configured on this cluster");
    }
}
