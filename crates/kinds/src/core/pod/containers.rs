//! Containers of all three sorts, with their ports and mounts.

use std::collections::{HashMap, HashSet};

use keelson_api::core::v1::{Container, ContainerPort, EphemeralContainer, VolumeMount};
use keelson_object::view::Seq;

use super::spec::Scope;
use super::volumes::{self, Volumes};
use super::{environment, is_sidecar, probes, requirements, security};
use crate::prelude::*;

pub(super) const PULL_POLICIES: &[&str] = &["Always", "IfNotPresent", "Never"];

/// What a container may refer to.
struct Surroundings<'a, 'v> {
    scope: Scope<'a>,
    volumes: &'v Volumes<'a>,
    claims: requirements::Claims<'a>,
}

pub(super) fn validate<'a>(scope: Scope<'a>, volumes: &Volumes<'a>, report: &mut Report) {
    let (spec, around) = (scope.spec, Surroundings { scope, volumes, claims: requirements::Claims::of(scope.spec) });
    let mut names = HashSet::new();
    report.require(spec.containers());
    for container in spec.containers() {
        common(container, &around, report);
        report.unique(&mut names, container.name().get(), container.name());
        probes::validate(container, scope, report);
        if container.restart_policy().is_set() {
            report.forbidden(container.restart_policy(), "may not be set for non-init containers");
        }
    }
    distinct_host_ports(spec.containers().iter().flat_map(Container::ports), report);
    for container in spec.init_containers() {
        common(container, &around, report);
        if !container.name().is_empty() {
            report.unique(&mut names, container.name().get(), container.name());
        }
        init(container, scope, report);
    }
    let targets = if spec.ephemeral_containers().is_empty() { HashSet::new() } else { names.clone() };
    for container in spec.ephemeral_containers() {
        common(container.cast(), &around, report);
        report.unique(&mut names, container.name().get(), container.name());
        ephemeral(container, &targets, report);
    }
    if spec.host_network().get() {
        for port in spec.containers().iter().flat_map(Container::ports) {
            // A template's pods get the default later.
            if port.host_port().get() != port.container_port().get() && (scope.pod.is_some() || port.host_port() != 0) {
                report.invalid(port.host_port(), "must match `containerPort` when `hostNetwork` is true");
            }
        }
    }
}

/// An image is checked for spaces only where it is about to be pulled.
pub(super) fn trimmed_image(container: Container<'_>, report: &mut Report) {
    if container.image() != container.image().trim() {
        report.invalid(container.image(), "must not have leading or trailing whitespace");
    }
}

fn common<'a>(container: Container<'a>, around: &Surroundings<'a, '_>, report: &mut Report) {
    rules::required_name(container.name(), names::dns_label, report);
    report.require(container.image());
    report.one_of(container.termination_message_policy(), &["File", "FallbackToLogsOnError"]);
    ports(container.ports(), report);
    environment::validate(container, around.scope, report);
    mounts(container, around.volumes, report);
    devices(container, around.volumes, report);
    report.one_of(container.image_pull_policy(), PULL_POLICIES);
    requirements::of_container(container.resources(), &around.claims, around.scope, report);
    resize_policy(container, around.scope, report);
    report.check(container.security_context(), |context, report| security::of_container(context, around.scope, report));
}

fn init(container: Container<'_>, scope: Scope<'_>, report: &mut Report) {
    report.check(container.restart_policy(), |policy, report| _ = report.one_of(policy, &["Always"]));
    distinct_host_ports(container.ports().iter(), report);
    if is_sidecar(container) {
        return probes::validate(container, scope, report);
    }
    for (name, field) in container.as_node().members() {
        if matches!(name, "lifecycle" | "livenessProbe" | "readinessProbe" | "startupProbe") {
            report.forbidden(field, "may not be set for init containers without restartPolicy=Always");
        }
    }
    let restarts = container.resize_policy().iter().filter(|policy| policy.restart_policy() == "RestartContainer");
    for policy in restarts {
        report.invalid(policy.restart_policy(), "must not be set to 'RestartContainer' for non-sidecar initContainers");
    }
}

/// An ephemeral container gets no resources of its own, and nothing may come to depend on it.
fn ephemeral(container: EphemeralContainer<'_>, targets: &HashSet<&str>, report: &mut Report) {
    const REFUSED: &str = "cannot be set for an Ephemeral Container";
    const UNAVAILABLE: &[&str] = &[
        "ports",
        "resources",
        "resizePolicy",
        "restartPolicy",
        "restartPolicyRules",
        "lifecycle",
        "livenessProbe",
        "readinessProbe",
        "startupProbe",
    ];
    trimmed_image(container.cast(), report);
    let target = container.target_container_name();
    if !target.is_empty() && !targets.contains(target.get()) {
        report.not_found(target);
    }
    for (name, field) in container.as_node().members() {
        if UNAVAILABLE.contains(&name) && !(name == "resources" && field.is_zero()) {
            report.forbidden(field, REFUSED);
        }
    }
    let paths = container.volume_mounts().iter().flat_map(|mount| [mount.sub_path(), mount.sub_path_expr()]);
    paths.filter(|path| !path.is_empty()).for_each(|path| report.forbidden(path, REFUSED));
}

fn ports<'a>(ports: Seq<'a, ContainerPort<'a>>, report: &mut Report) {
    let mut seen = HashSet::new();
    for port in ports {
        if !port.name().is_empty() && report.passes(|report| report.spelling(port.name(), names::port_name)) {
            report.unique(&mut seen, port.name().get(), port.name());
        }
        if report.require(port.container_port()) {
            rules::port_number(port.container_port(), report);
        }
        if port.host_port() != 0 {
            rules::port_number(port.host_port(), report);
        }
        report.one_of(port.protocol(), rules::PROTOCOLS);
    }
}

fn distinct_host_ports<'a>(ports: impl Iterator<Item = ContainerPort<'a>>, report: &mut Report) {
    let mut taken = HashSet::new();
    for port in ports.filter(|port| port.host_port() != 0) {
        let address = format!("{}/{}/{}", port.protocol(), port.host_ip(), port.host_port());
        if !taken.insert(address.clone()) {
            report.duplicate_value(port.host_port(), address);
        }
    }
}

fn mounts(container: Container<'_>, volumes: &Volumes<'_>, report: &mut Report) {
    let devices: HashMap<_, _> =
        container.volume_devices().iter().map(|device| (device.name().get(), device.device_path().get())).collect();
    let device_paths: HashSet<_> = devices.values().copied().collect();
    let mut paths = HashSet::new();
    for mount in container.volume_mounts() {
        let (name, path) = (mount.name(), mount.mount_path());
        report.require(name);
        if !volumes.contains_key(name.get()) {
            report.not_found(name);
        }
        report.require(path);
        if !paths.insert(path.get()) {
            report.invalid(path, "must be unique");
        }
        if devices.contains_key(name.get()) {
            report.invalid(name, "must not already exist in volumeDevices");
        }
        if device_paths.contains(path.get()) {
            report.invalid(path, "must not already exist as a path in volumeDevices");
        }
        if !mount.sub_path().is_empty() && !mount.sub_path_expr().is_empty() {
            report.invalid(mount.sub_path_expr(), "subPathExpr and subPath are mutually exclusive");
        }
        mount_options(mount.reported_at(container.volume_mounts()), container, report);
    }
}

/// Errors name the list of mounts, without the index.
fn mount_options(mount: VolumeMount<'_>, container: Container<'_>, report: &mut Report) {
    report.check([mount.sub_path(), mount.sub_path_expr()], volumes::descending_path);
    if let Some(propagation) = mount.mount_propagation().some() {
        report.one_of(propagation, &["Bidirectional", "HostToContainer", "None"]);
        if propagation == "Bidirectional" && !container.security_context().or_zero().privileged().is_true() {
            report.forbidden(propagation, "Bidirectional mount propagation is available only to privileged containers");
        }
    }
    let Some(recursive) = mount.recursive_read_only().some() else { return };
    if report.one_of(recursive, &["Disabled", "Enabled", "IfPossible"]) && recursive != "Disabled" {
        if !mount.read_only().get() {
            report.forbidden(recursive, "may only be specified when readOnly is true");
        }
        if mount.mount_propagation().get().is_some_and(|propagation| propagation != "None") {
            report.forbidden(recursive, "may only be specified when mountPropagation is None or not specified");
        }
    }
}

fn devices(container: Container<'_>, volumes: &Volumes<'_>, report: &mut Report) {
    if container.volume_devices().is_empty() {
        return;
    }
    let mounts: HashMap<_, _> =
        container.volume_mounts().iter().map(|mount| (mount.name().get(), mount.mount_path().get())).collect();
    let mount_paths: HashSet<_> = mounts.values().copied().collect();
    let (mut names, mut paths) = (HashSet::new(), HashSet::new());
    for device in container.volume_devices() {
        let (name, path) = (device.name(), device.device_path());
        report.require(name);
        if !names.insert(name.get()) {
            report.invalid(name, "must be unique");
        }
        match volumes.get(name.get()) {
            None => report.not_found(name),
            Some(volume) if volume.persistent_volume_claim().is_set() || volume.ephemeral().is_set() => {}
            Some(_) => report
                .invalid(name, "can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode"),
        }
        report.require(path);
        if paths.contains(path.get()) {
            report.invalid(path, "must be unique");
        }
        if path.split('/').any(|step| step == "..") {
            report.invalid(path, "can not contain backsteps ('..')");
        } else {
            paths.insert(path.get());
        }
        if mounts.contains_key(name.get()) {
            report.invalid(name, "must not already exist in volumeMounts");
        }
        if mount_paths.contains(path.get()) {
            report.invalid(path, "must not already exist as a path in volumeMounts");
        }
    }
}

/// Most errors name the list, without the index.
fn resize_policy(container: Container<'_>, scope: Scope<'_>, report: &mut Report) {
    let (policies, mut seen) = (container.resize_policy(), HashSet::new());
    for policy in policies {
        let (resource, restart) = (policy.resource_name(), policy.restart_policy().reported_at(policies));
        report.unique(&mut seen, resource.get(), resource.reported_at(policy));
        rules::required_choice(resource.reported_at(policies), &["cpu", "memory"], report);
        rules::required_choice(restart, &["NotRequired", "RestartContainer"], report);
        if scope.spec.restart_policy() == "Never" && restart != "NotRequired" {
            report.invalid(restart, "must be 'NotRequired' when `restartPolicy` is 'Never'");
        }
    }
}
