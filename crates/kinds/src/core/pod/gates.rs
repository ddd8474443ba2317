//! The fields of a pod that feature gates hide.

use std::collections::HashSet;

use keelson_api::Gate;
use keelson_api::core::v1::{Container, ContainerMut, Pod, PodSpec, PodSpecMut, PodStatusMut, Volume, VolumeMount};
use keelson_object::Text;

use super::{all_containers, is_sidecar};
use crate::gated::{self, Gated};
use crate::prelude::*;

const IN_SPEC: Gated = &[
    (
        Gate::AppArmorFields,
        &[
            "securityContext.appArmorProfile",
            "containers|initContainers|ephemeralContainers.securityContext.appArmorProfile",
        ],
    ),
    (Gate::ClusterTrustBundleProjection, &["volumes.projected.sources.clusterTrustBundle"]),
    (Gate::ContainerRestartRules, &["containers|initContainers|ephemeralContainers.restartPolicyRules"]),
    (Gate::ContainerStopSignals, &["containers|initContainers|ephemeralContainers.lifecycle.stopSignal"]),
    (
        Gate::DynamicResourceAllocation,
        &["resourceClaims", "containers|initContainers|ephemeralContainers.resources.claims"],
    ),
    (Gate::EnvFiles, &["containers|initContainers|ephemeralContainers.env.valueFrom.fileKeyRef"]),
    (Gate::HostnameOverride, &["hostnameOverride"]),
    (Gate::InPlacePodVerticalScaling, &["containers|initContainers|ephemeralContainers.resizePolicy"]),
    (
        Gate::MatchLabelKeysInPodAffinity,
        &[
            "affinity.podAffinity|podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution.matchLabelKeys|mismatchLabelKeys",
            "affinity.podAffinity|podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.podAffinityTerm.matchLabelKeys|mismatchLabelKeys",
        ],
    ),
    (Gate::MatchLabelKeysInPodTopologySpread, &["topologySpreadConstraints.matchLabelKeys"]),
    (Gate::PodCertificateRequest, &["volumes.projected.sources.podCertificate"]),
    (Gate::PodLevelResources, &["resources"]),
    (Gate::RecursiveReadOnlyMounts, &["containers|initContainers|ephemeralContainers.volumeMounts.recursiveReadOnly"]),
    (Gate::SELinuxChangePolicy, &["securityContext.seLinuxChangePolicy"]),
    (Gate::SidecarContainers, &["initContainers.restartPolicy"]),
    (Gate::SupplementalGroupsPolicy, &["securityContext.supplementalGroupsPolicy"]),
    (Gate::UserNamespacesSupport, &["hostUsers"]),
];

const IN_STATUS: Gated = &[
    (Gate::DRAExtendedResource, &["extendedResourceClaimStatus"]),
    (Gate::PodHostIPs, &["hostIPs"]),
    (Gate::PodObservedGenerationTracking, &["observedGeneration", "conditions.observedGeneration"]),
    (
        Gate::ResourceHealthStatus,
        &["containerStatuses|initContainerStatuses|ephemeralContainerStatuses.allocatedResourcesStatus"],
    ),
];

/// What reports on a gated part of the spec, and so stays for a pod that has that part.
const REPORTS: &[(Gate, &str)] = &[
    (Gate::DynamicResourceAllocation, "resourceClaimStatuses"),
    (
        Gate::InPlacePodVerticalScaling,
        "containerStatuses|initContainerStatuses|ephemeralContainerStatuses.resources|allocatedResources",
    ),
    (Gate::RecursiveReadOnlyMounts, "containerStatuses|initContainerStatuses|ephemeralContainerStatuses.volumeMounts"),
    (Gate::SupplementalGroupsPolicy, "containerStatuses|initContainerStatuses|ephemeralContainerStatuses.user"),
];

/// Drops from the spec of a pod or a template what is off, unless the old spec has it.
pub(crate) fn drop_from_spec(mut spec: PodSpecMut<'_>, old: Option<PodSpec<'_>>, cx: &Context<'_>) {
    let has_signal = |container: Container<'_>| container.lifecycle().or_zero().stop_signal().is_set();
    let signals_hidden =
        !cx.profile.has(Gate::ContainerStopSignals) && !old.is_some_and(|old| all_containers(old).any(has_signal));
    if signals_hidden && all_containers(spec.view()).any(has_signal) {
        // A lifecycle that held nothing else goes with its signal.
        super::edit_containers(&mut spec, |mut container| {
            if has_signal(container.view()) && container.view().lifecycle().as_node().members().count() == 1 {
                container.lifecycle().clear();
            }
        });
    }
    gated::drop_hidden(&mut spec, old, IN_SPEC, cx);
    let had = |uses: fn(Container<'_>) -> bool| old.is_some_and(|old| all_containers(old).any(uses));
    if !cx.profile.has(Gate::PodLifecycleSleepAction) && !had(sleeps) {
        super::edit_containers(&mut spec, drop_sleeps);
    }
    if !cx.profile.has(Gate::ProcMountType) && !had(has_own_proc_mount) {
        super::edit_containers(&mut spec, |mut container| {
            if has_own_proc_mount(container.view()) {
                container.security_context().ensure().proc_mount().set("Default");
            }
        });
    }
    if !cx.profile.has(Gate::ImageVolume) && old.is_none_or(|old| image_volumes(old).is_empty()) {
        drop_image_volumes(&mut spec);
    }
    if !cx.profile.has(Gate::ContainerRestartRules)
        && has_own_restart_policy(spec.view())
        && !old.is_some_and(has_own_restart_policy)
    {
        spec.containers().into_iter().for_each(|mut container| container.restart_policy().clear());
        for mut container in spec.init_containers().into_iter().filter(|container| !is_sidecar(container.view())) {
            container.restart_policy().clear();
        }
    }
}

fn sleeps(container: Container<'_>) -> bool {
    gated::has(container.as_value(), "lifecycle.postStart|preStop.sleep")
}

/// A hook that only slept goes, and so does a lifecycle that is left empty.
fn drop_sleeps(mut container: ContainerMut<'_>) {
    for hook in ["lifecycle.postStart", "lifecycle.preStop"] {
        let has = |action| gated::has(container.view().as_value(), &format!("{hook}.{action}"));
        let dropped =
            if has("sleep") && !has("exec|httpGet|tcpSocket") { hook.into() } else { format!("{hook}.sleep") };
        gated::remove(container.value_mut(), &dropped);
    }
    if container.view().lifecycle().as_node().members().count() == 0 {
        container.lifecycle().clear();
    }
}

fn has_own_proc_mount(container: Container<'_>) -> bool {
    container.security_context().or_zero().proc_mount().get().is_some_and(|mount| mount != "Default")
}

fn image_volumes(spec: PodSpec<'_>) -> HashSet<Text> {
    spec.volumes().iter().filter(|volume| volume.image().is_set()).map(|volume| volume.name().into()).collect()
}

/// The whole volume goes, and with it every mount of it.
fn drop_image_volumes(spec: &mut PodSpecMut<'_>) {
    let names = image_volumes(spec.view());
    if !names.is_empty() {
        spec.volumes().retain(|volume| !Volume::of(volume).image().is_set());
        super::edit_containers(spec, |mut container| {
            container.volume_mounts().retain(|mount| !names.contains(VolumeMount::of(mount).name().get()))
        });
    }
}

fn has_own_restart_policy(spec: PodSpec<'_>) -> bool {
    let init = spec.init_containers().iter().filter(|container| !is_sidecar(*container));
    init.chain(spec.containers()).any(|container| container.restart_policy().is_set())
}

pub(super) fn drop_from_status(mut status: PodStatusMut<'_>, old: Pod<'_>, cx: &Context<'_>) {
    gated::drop_hidden(&mut status, Some(old.status()), IN_STATUS, cx);
    for (gate, report) in REPORTS.iter().filter(|(gate, _)| !cx.profile.has(*gate)) {
        let mut parts = IN_SPEC.iter().filter(|row| row.0 == *gate).flat_map(|row| row.1);
        if !parts.any(|part| gated::has(old.spec().as_value(), part)) {
            gated::remove(status.value_mut(), report);
        }
    }
}
