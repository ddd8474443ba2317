//! The status of a pod.

use std::collections::{HashMap, HashSet};

use keelson_api::core::v1::{ContainerStatus, Pod, PodIP, PodMut, PodStatus, PodStatusMut};
use keelson_object::view::Seq;
use keelson_object::{FieldError, FieldErrorKind};

use super::{annotations, gates, is_sidecar, within};
use crate::Ownership;
use crate::prelude::*;

pub(super) struct Status;

impl Facet for Status {
    type Kind = Pod<'static>;

    const OWNS: Ownership = Ownership::AllBut(&["spec", "metadata.deletionTimestamp", "metadata.ownerReferences"]);

    fn prepare(mut pod: PodMut<'_>, old: Pod<'_>, cx: &Context<'_>) {
        pod.metadata().deletion_timestamp().clear();
        pod.metadata().owner_references().copy_from(old.metadata().owner_references());
        pod.status().qos_class().default_to(old.status().qos_class());
        keep_observed_generations(pod.status(), old.status());
        gates::drop_from_status(pod.status(), old, cx);
    }

    fn validate(pod: Pod<'_>, old: Pod<'_>, _: &Context<'_>, report: &mut Report) {
        let (status, before) = (pod.status(), old.status());
        metadata::validate_update_strictly(pod.metadata(), old.metadata(), report);
        annotations::validate_update(pod, old, report);
        for condition in status.conditions() {
            report.spelling(condition.type_().reported_at(condition.place().child("Type")), names::qualified_name);
        }
        for generation in
            status.conditions().iter().map(|one| one.observed_generation()).chain([status.observed_generation()])
        {
            rules::within(generation, 0..=i64::MAX, "must be a non-negative integer", report);
        }
        if status.nominated_node_name() != before.nominated_node_name() {
            rules::optional_name(status.nominated_node_name(), names::dns_subdomain, report);
        }
        report.immutable(status.qos_class(), before.qos_class());
        no_revivals(pod, old, report);
        claim_statuses(pod, report);
        addresses(status.pod_ips(), before.pod_ips(), report);
        let first_host = status.host_ips().get(0).map(|first| first.ip());
        if let Some(first) = first_host.filter(|first| *first != status.host_ip()) {
            report.invalid(first, "must be equal to `hostIP`");
        }
        addresses(status.host_ips().cast(), before.host_ips().cast(), report);
        let lists =
            [status.container_statuses(), status.init_container_statuses(), status.ephemeral_container_statuses()];
        for linux in lists.into_iter().flatten().flat_map(|one| one.user().or_zero().linux()) {
            if super::security::is_for(pod.spec(), "windows") {
                report.forbidden(linux, "cannot be set for a windows pod");
                continue;
            }
            within(linux.uid(), 0..=u32::MAX.into(), report);
            let groups = [linux.gid()].into_iter().chain(linux.supplemental_groups());
            groups.for_each(|id| within(id, 0..=i32::MAX.into(), report));
        }
    }

    fn warn(pod: Pod<'_>, _: Pod<'_>, _: &Context<'_>, report: &mut Report) {
        let all = pod.status().pod_ips().iter().chain(pod.status().host_ips().iter().map(View::cast));
        report.check(all.map(PodIP::ip), rules::warn_ip);
    }
}

/// A client that does not know of observed generations does not clear them.
fn keep_observed_generations(mut status: PodStatusMut<'_>, old: PodStatus<'_>) {
    status.observed_generation().default_to(old.observed_generation().get());
    let mut before = HashMap::<_, Vec<_>>::new();
    for condition in old.conditions().iter().rev() {
        before.entry(condition.type_().get()).or_default().push(condition.observed_generation().get());
    }
    for mut condition in status.conditions() {
        if let Some(generation) = before.get_mut(condition.view().type_().get()).and_then(Vec::pop) {
            condition.observed_generation().default_to(generation);
        }
    }
}

/// A container that has ended stays so, unless its restart policy would start it again.
fn no_revivals(pod: Pod<'_>, old: Pod<'_>, report: &mut Report) {
    let (status, before, policy) = (pod.status(), old.status(), old.spec().restart_policy().get());
    let sidecars: HashSet<_> =
        old.spec().init_containers().iter().filter(|one| is_sidecar(*one)).map(|one| one.name().get()).collect();
    let lists = [
        (status.container_statuses(), before.container_statuses(), policy),
        (status.init_container_statuses(), before.init_container_statuses(), policy),
        (status.ephemeral_container_statuses(), before.ephemeral_container_statuses(), "Never"),
    ];
    for (now, before, policy) in lists.into_iter().filter(|list| list.2 != "Always") {
        let is_final = |one: &ContainerStatus<'_>| {
            one.state().terminated().some().is_some_and(|end| end.exit_code() == 0 || policy != "OnFailure")
        };
        let ended: HashSet<_> = before.iter().filter(is_final).map(|one| one.name().get()).collect();
        for one in now.iter().filter(|one| ended.contains(one.name().get()) && !sidecars.contains(one.name().get())) {
            if !one.state().terminated().is_set() {
                report.forbidden(one.state(), "may not be transitioned to non-terminated state");
            }
        }
    }
}

fn claim_statuses(pod: Pod<'_>, report: &mut Report) {
    let claims: HashSet<_> = pod.spec().resource_claims().iter().map(|claim| claim.name().get()).collect();
    let mut seen = HashSet::new();
    for status in pod.status().resource_claim_statuses() {
        if !claims.contains(status.name().get()) {
            report.invalid(status.name(), "must match the name of an entry in `spec.resourceClaims`");
        }
        report.unique(&mut seen, status.name().get(), status.name());
        if let Some(name) = status.resource_claim_name().some() {
            report.spelling(name.reported_at(status.name()), names::dns_subdomain);
        }
    }
}

/// At most one address of each family. One that is already stored is not judged again.
fn addresses<'a, 'b>(list: Seq<'a, PodIP<'a>>, old: Seq<'b, PodIP<'b>>, report: &mut Report) {
    let stored: HashSet<_> = old.iter().map(|one| one.ip().get()).collect();
    let new = list.iter().filter(|one| !stored.contains(one.ip().get()));
    report.check(new.map(|one| one.ip().reported_at(one)), rules::legacy_ip);
    let malformed = list.iter().map(PodIP::ip).enumerate().find(|(_, ip)| rules::parse_ip(ip).is_none());
    if let Some((index, ip)) = malformed.filter(|_| list.len() > 1) {
        let detail = format!("failed to check for dual stack with error:invalid IP[{index}]: {ip}");
        report.push(|| FieldError::new(FieldErrorKind::Internal, list.place(), detail));
    }
    let families: HashSet<_> =
        list.iter().filter_map(|one| rules::parse_ip(&one.ip())).map(|ip| ip.is_ipv4()).collect();
    if list.len() > families.len().max(1) {
        report.invalid(list, "may specify no more than one IP for each IP family");
    }
}
