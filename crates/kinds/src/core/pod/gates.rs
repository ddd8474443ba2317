//! The fields of a pod that feature gates hide.

use std::collections::HashSet;

use keelson_api::Gate;
use keelson_api::core::v1::{Container, PodSpec, PodSpecMut, PodStatus, PodStatusMut, Volume, VolumeMount};
use keelson_object::Text;

use super::{all_containers, is_sidecar};
use crate::gated::{self, Gated};
use crate::prelude::*;

const IN_SPEC: Gated = &[
    (Gate::ClusterTrustBundleProjection, &["volumes.projected.sources.clusterTrustBundle"]),
    (Gate::ContainerRestartRules, &["containers|initContainers|ephemeralContainers.restartPolicyRules"]),
    (Gate::ContainerStopSignals, &["containers|initContainers|ephemeralContainers.lifecycle.stopSignal"]),
    (Gate::EnvFiles, &["containers|initContainers|ephemeralContainers.env.valueFrom.fileKeyRef"]),
    (Gate::HostnameOverride, &["hostnameOverride"]),
    (Gate::InPlacePodVerticalScaling, &["containers|initContainers|ephemeralContainers.resizePolicy"]),
    (Gate::MatchLabelKeysInPodTopologySpread, &["topologySpreadConstraints.matchLabelKeys"]),
    (Gate::PodCertificateRequest, &["volumes.projected.sources.podCertificate"]),
    (Gate::PodLevelResources, &["resources"]),
    (Gate::SELinuxChangePolicy, &["securityContext.seLinuxChangePolicy"]),
    (Gate::SupplementalGroupsPolicy, &["securityContext.supplementalGroupsPolicy"]),
    (Gate::UserNamespacesSupport, &["hostUsers"]),
];

const IN_STATUS: Gated = &[
    (Gate::DRAExtendedResource, &["extendedResourceClaimStatus"]),
    (Gate::PodObservedGenerationTracking, &["observedGeneration", "conditions.observedGeneration"]),
    (
        Gate::ResourceHealthStatus,
        &["containerStatuses|initContainerStatuses|ephemeralContainerStatuses.allocatedResourcesStatus"],
    ),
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

pub(super) fn drop_from_status(mut status: PodStatusMut<'_>, old: PodStatus<'_>, cx: &Context<'_>) {
    gated::drop_hidden(&mut status, Some(old), IN_STATUS, cx);
}
