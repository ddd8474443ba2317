//! The defaults of a Pod and of a pod template.

use keelson_api::core::v1::{
    ContainerMut, ContainerStatusMut, DownwardAPIVolumeFileMut, HTTPGetActionMut, ObjectFieldSelectorMut, PodMut,
    PodSpecMut, PodStatusMut, PodTemplateSpecMut, ProbeMut, ResourceRequirementsMut, VolumeMut,
};
use keelson_api::meta::v1::ObjectMetaMut;
use keelson_api::{Gate, Profile};
use keelson_object::value;

use super::resources::{is_huge_pages, is_pod_level};
use super::totals::{self, Side};
use super::{image, sources};
use crate::core::persistent_volume_claim;
use crate::prelude::*;

const FILE_MODE: i64 = 0o644;

/// The defaults of a Pod, which has a few more than a template.
pub(super) fn pod(mut pod: PodMut<'_>, profile: &Profile) {
    drop_legacy_annotations(pod.metadata());
    let mut spec = pod.spec();
    let host_network = spec.view().host_network().get();
    spec.containers().into_iter().for_each(|container| running_container(container, host_network));
    spec.init_containers().into_iter().for_each(|container| running_container(container, host_network));
    if profile.has(Gate::PodLevelResources) && spec.view().resources().is_set() {
        pod_level_resources(&mut spec);
    }
    spec.enable_service_links().default_to(true);
    if spec.view().termination_grace_period_seconds().or_zero() < 0 {
        spec.termination_grace_period_seconds().set(1);
    }
    pod_spec(spec, profile);
    status(pod.status());
}

/// The defaults of a pod template.
pub(crate) fn template(mut template: PodTemplateSpecMut<'_>, profile: &Profile) {
    drop_legacy_annotations(template.metadata());
    pod_spec(template.spec(), profile);
}

/// Init containers were once annotations, which very old kubelets would still obey.
fn drop_legacy_annotations(mut meta: ObjectMetaMut<'_>) {
    for key in [
        "pod.alpha.kubernetes.io/init-containers",
        "pod.alpha.kubernetes.io/init-container-statuses",
        "pod.beta.kubernetes.io/init-containers",
        "pod.beta.kubernetes.io/init-container-statuses",
    ] {
        meta.annotations().remove(key);
    }
}

/// A limit implies a request, and on the host's network a port is the host's.
fn running_container(mut container: ContainerMut<'_>, host_network: bool) {
    request_limits(container.resources(), |_| true);
    for mut port in container.ports().into_iter().filter(|_| host_network) {
        let number = port.view().container_port().get();
        port.host_port().default_to(number);
    }
}

fn request_limits(mut resources: ResourceRequirementsMut<'_>, applies: fn(&str) -> bool) {
    let (limits, requests) = (resources.view().limits(), resources.view().requests());
    let missing = limits.iter().filter(|(name, _)| applies(name) && !requests.contains_key(name));
    let missing: Vec<_> = missing.map(|(name, limit)| (name.to_owned(), limit.as_value().clone())).collect();
    resources.requests().extend(missing);
}

/// What a pod leaves out of its own resources is what its containers add up to.
fn pod_level_resources(spec: &mut PodSpecMut<'_>) {
    let own = spec.view().resources().or_zero();
    if own.limits().is_empty() && own.requests().is_empty() {
        return;
    }
    let mut limits = totals::of_containers(spec.view(), Side::Limits);
    limits.retain(|name, _| {
        is_huge_pages(name) && !own.limits().contains_key(name) && !own.requests().contains_key(name)
    });
    let mut requests = totals::of_containers(spec.view(), Side::Requests);
    requests.retain(|name, _| matches!(name.as_str(), "cpu" | "memory") && !own.requests().contains_key(name));
    let mut resources = spec.resources().ensure();
    resources.limits().extend(limits);
    if !resources.view().limits().is_empty() {
        resources.requests().extend(requests);
        request_limits(resources, is_pod_level);
    }
}

fn pod_spec(mut spec: PodSpecMut<'_>, profile: &Profile) {
    spec.dns_policy().default_to("ClusterFirst");
    spec.restart_policy().default_to("Always");
    spec.scheduler_name().default_to("default-scheduler");
    spec.termination_grace_period_seconds().default_to(30);
    spec.security_context().ensure();
    let (name, alias) = (spec.view().service_account_name(), spec.view().service_account());
    if name != alias {
        let account = Value::from(if name.is_empty() { alias } else { name });
        spec.service_account_name().set_value(account.clone());
        spec.service_account().set_value(account);
    }
    rules::round_to_milli(&mut spec, &["overhead"]);
    spec.resources().some().into_iter().for_each(requirements);
    super::edit_containers(&mut spec, container);
    spec.volumes().into_iter().for_each(|one| volume(one, profile));
}

fn requirements(mut resources: ResourceRequirementsMut<'_>) {
    rules::round_to_milli(&mut resources, &["limits", "requests"]);
}

fn container(mut container: ContainerMut<'_>) {
    if !container.image_pull_policy().is_set() {
        let policy = image::pull_policy(&container.view().image());
        container.image_pull_policy().set(policy);
    }
    container.termination_message_path().default_to("/dev/termination-log");
    container.termination_message_policy().default_to("File");
    container.ports().into_iter().for_each(|mut port| port.protocol().default_to("TCP"));
    for mut variable in container.env() {
        if let Some(mut source) = variable.value_from().some() {
            source.field_ref().some().into_iter().for_each(field_reference);
            source.file_key_ref().some().into_iter().for_each(|mut file| file.optional().default_to(false));
        }
    }
    requirements(container.resources());
    container.liveness_probe().some().into_iter().for_each(probe);
    container.readiness_probe().some().into_iter().for_each(probe);
    container.startup_probe().some().into_iter().for_each(probe);
    if let Some(mut lifecycle) = container.lifecycle().some() {
        lifecycle.post_start().some().into_iter().for_each(|mut hook| http_get(hook.http_get().some()));
        lifecycle.pre_stop().some().into_iter().for_each(|mut hook| http_get(hook.http_get().some()));
    }
}

fn probe(mut probe: ProbeMut<'_>) {
    probe.timeout_seconds().default_to(1);
    probe.period_seconds().default_to(10);
    probe.success_threshold().default_to(1);
    probe.failure_threshold().default_to(3);
    http_get(probe.http_get().some());
    probe.grpc().some().into_iter().for_each(|mut grpc| grpc.service().default_to(""));
}

fn http_get(action: Option<HTTPGetActionMut<'_>>) {
    if let Some(mut action) = action {
        action.path().default_to("/");
        action.scheme().default_to("HTTP");
    }
}

fn field_reference(mut reference: ObjectFieldSelectorMut<'_>) {
    reference.api_version().default_to("v1");
}

fn downward_file(mut file: DownwardAPIVolumeFileMut<'_>) {
    file.field_ref().some().into_iter().for_each(field_reference);
}

fn volume(mut volume: VolumeMut<'_>, profile: &Profile) {
    if volume.view().as_node().members().all(|(name, _)| name == "name") {
        volume.empty_dir().ensure();
    }
    sources::default_shared(&mut volume);
    volume.secret().some().into_iter().for_each(|mut secret| secret.default_mode().default_to(FILE_MODE));
    volume.config_map().some().into_iter().for_each(|mut map| map.default_mode().default_to(FILE_MODE));
    if let Some(mut downward) = volume.downward_api().some() {
        downward.default_mode().default_to(FILE_MODE);
        downward.items().into_iter().for_each(downward_file);
    }
    if let Some(mut projected) = volume.projected().some() {
        projected.default_mode().default_to(FILE_MODE);
        for mut source in projected.sources() {
            if let Some(mut downward) = source.downward_api().some() {
                downward.items().into_iter().for_each(downward_file);
            }
            if let Some(mut token) = source.service_account_token().some() {
                token.expiration_seconds().default_to(3600);
            }
        }
    }
    if let Some(mut ephemeral) = volume.ephemeral().some()
        && let Some(mut claim) = ephemeral.volume_claim_template().some()
    {
        persistent_volume_claim::default_spec(claim.spec());
    }
    if let Some(mut source) = volume.image().some().filter(|_| profile.has(Gate::ImageVolume)) {
        let policy = image::pull_policy(&source.view().reference());
        source.pull_policy().default_to(policy);
    }
}

/// `podIP` is the first of `podIPs`. If they disagree it wins, since older kubelets set nothing else.
fn status(mut status: PodStatusMut<'_>) {
    let first = status.view().pod_ips().get(0).map(|first| Value::from(first.ip()));
    let single = Value::from(status.view().pod_ip());
    if status.view().pod_ip().is_empty() {
        status.pod_ip().set_value(first);
    } else if first.as_ref() != Some(&single) {
        status.pod_ips().set_value(vec![value!({"ip": single})]);
    }
    status.container_statuses().into_iter().for_each(container_status);
    status.init_container_statuses().into_iter().for_each(container_status);
    status.ephemeral_container_statuses().into_iter().for_each(container_status);
}

fn container_status(mut status: ContainerStatusMut<'_>) {
    rules::round_to_milli(&mut status, &["allocatedResources"]);
    status.resources().some().into_iter().for_each(requirements);
}
