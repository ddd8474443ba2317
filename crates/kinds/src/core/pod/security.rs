//! Security contexts, and what a pod shares with its host.

use std::collections::HashSet;

use keelson_api::core::v1::{AppArmorProfile, PodSpec, SeccompProfile, SecurityContext};
use keelson_object::view::Int;

use super::spec::Scope;
use super::{all_containers, members_among, volumes, windows, within};
use crate::prelude::*;

const MAX_SYSCTL_BYTES: usize = 253;
const SYSCTL_PATTERN: &str = r"^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$";
const MAX_PROFILE_BYTES: usize = 4095;
/// The fields of a pod's or a container's security context that only Linux has.
const LINUX_ONLY: &[&str] = &[
    "appArmorProfile",
    "seLinuxOptions",
    "seccompProfile",
    "fsGroup",
    "fsGroupChangePolicy",
    "sysctls",
    "capabilities",
    "readOnlyRootFilesystem",
    "privileged",
    "allowPrivilegeEscalation",
    "procMount",
    "runAsUser",
    "runAsGroup",
    "supplementalGroups",
    "supplementalGroupsPolicy",
    "seLinuxChangePolicy",
];

/// Whether a pod states that it is for an operating system.
pub(super) fn is_for(spec: PodSpec<'_>, os: &str) -> bool {
    spec.os().or_zero().name() == os
}

fn has_own_users(spec: PodSpec<'_>) -> bool {
    spec.host_users().get() == Some(false)
}

fn id(id: Int<'_>, report: &mut Report) {
    within(id, 0..=i32::MAX.into(), report);
}

pub(super) fn of_pod(scope: Scope<'_>, report: &mut Report) {
    let (spec, context) = (scope.spec, scope.spec.security_context().or_zero());
    let ids = [context.fs_group(), context.run_as_user(), context.run_as_group()];
    report.check(ids.into_iter().flatten().chain(context.supplemental_groups()), id);
    if spec.share_process_namespace().is_true() && spec.host_pid().get() {
        let at = context.place().child("shareProcessNamespace");
        report.invalid_value(at, true, "ShareProcessNamespace and HostPID cannot both be enabled");
    }
    sysctls(scope, report);
    let had_policy = scope.old.is_some_and(|old| old.security_context().or_zero().se_linux_change_policy().is_set());
    let may_mount = had_policy || scope.has(keelson_api::Gate::SELinuxMount);
    let policies: [(_, &[&str]); 3] = [
        (context.fs_group_change_policy(), &["Always", "OnRootMismatch"]),
        (context.supplemental_groups_policy(), &["Merge", "Strict"]),
        (context.se_linux_change_policy(), if may_mount { &["MountOption", "Recursive"] } else { &["Recursive"] }),
    ];
    for (policy, supported) in policies {
        report.check(policy, |policy, report| _ = report.one_of(policy, supported));
    }
    report.check(context.seccomp_profile(), seccomp);
    report.check(context.windows_options(), windows::options);
    report.check(context.app_armor_profile(), app_armor);
    windows::host_process(scope, report);
    user_namespace(scope, report);
    operating_system(spec, report);
}

pub(super) fn of_container(context: SecurityContext<'_>, scope: Scope<'_>, report: &mut Report) {
    if context.privileged().is_true() && !scope.cx.settings.allow_privileged {
        report.forbidden(context.privileged(), "disallowed by cluster policy");
    }
    report.check([context.run_as_user(), context.run_as_group()].into_iter().flatten(), id);
    if let Some(mount) = context.proc_mount().some() {
        report.one_of(mount, &["Default", "Unmasked"]);
        if mount == "Unmasked" && !has_own_users(scope.spec) {
            report.invalid(mount, "`hostUsers` must be false to use `Unmasked`");
        }
    }
    report.check(context.seccomp_profile(), seccomp);
    if context.allow_privilege_escalation().get() == Some(false) {
        if context.privileged().is_true() {
            report.invalid(context, "cannot set `allowPrivilegeEscalation` to false and `privileged` to true");
        }
        if context.capabilities().or_zero().add().contains("CAP_SYS_ADMIN") {
            report.invalid(
                context,
                "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN",
            );
        }
    }
    report.check(context.windows_options(), windows::options);
    report.check(context.app_armor_profile(), app_armor);
}

fn seccomp(profile: SeccompProfile<'_>, report: &mut Report) {
    if rules::require_because(profile.type_(), "type is required when seccompProfile is set", report) {
        report.one_of(profile.type_(), &["Localhost", "RuntimeDefault", "Unconfined"]);
    }
    let path = profile.localhost_profile();
    match (profile.type_() == "Localhost", path.some()) {
        (true, None) => report.required(path, "must be set when seccomp type is Localhost"),
        (true, Some(path)) => volumes::descending_path(path, report),
        (false, Some(_)) => report.invalid(profile.reported_at(path), "can only be set when seccomp type is Localhost"),
        (false, None) => {}
    }
}

pub(super) fn app_armor(profile: AppArmorProfile<'_>, report: &mut Report) {
    let name = profile.localhost_profile().or_zero();
    match profile.type_().get() {
        "Localhost" if name != name.trim() => {
            report.invalid(name, "must not be padded with whitespace");
            rules::max_bytes(name, MAX_PROFILE_BYTES, report);
        }
        "Localhost" if name.is_empty() => report.required(name, "must be set when AppArmor type is Localhost"),
        "Localhost" => rules::max_bytes(name, MAX_PROFILE_BYTES, report),
        "RuntimeDefault" | "Unconfined" if profile.localhost_profile().is_set() => {
            report.invalid(name, "can only be set when AppArmor type is Localhost");
        }
        "RuntimeDefault" | "Unconfined" => {}
        "" => report.required(profile.type_(), "type is required when appArmorProfile is set"),
        _ => report.not_supported(profile.type_(), &["Localhost", "RuntimeDefault", "Unconfined"]),
    }
}

fn sysctls(scope: Scope<'_>, report: &mut Report) {
    let names = |spec| PodSpec::security_context(spec).or_zero().sysctls().iter().map(|sysctl| sysctl.name());
    let mut seen = HashSet::new();
    for name in names(scope.spec) {
        if !report.require(name) {
        } else if is_sysctl(&name) {
            report.unique(&mut seen, name.get(), name);
        } else {
            report.invalid(
                name,
                format_args!("must have at most {MAX_SYSCTL_BYTES} characters and match regex {SYSCTL_PATTERN}"),
            );
        }
    }
    scope.ratchet(report, |spec, report| {
        for name in names(spec) {
            let dotted = name.replace('/', ".");
            let is_ipc = ["kernel.shm", "kernel.msg", "fs.mqueue."].iter().any(|prefix| dotted.starts_with(prefix));
            if spec.host_network().get() && dotted.starts_with("net.") {
                report.invalid(name, "may not be specified when 'hostNetwork' is true");
            } else if spec.host_ipc().get() && (is_ipc || dotted == "kernel.sem") {
                report.invalid(name, "may not be specified when 'hostIPC' is true");
            }
        }
    });
}

fn is_sysctl(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= MAX_SYSCTL_BYTES
        && name.split(['.', '/']).all(|part| {
            part.starts_with(is_plain)
                && part.ends_with(is_plain)
                && part.chars().all(|c| is_plain(c) || "-_".contains(c))
        })
}

/// A pod with users of its own shares no other namespace with the host, and no device.
fn user_namespace(scope: Scope<'_>, report: &mut Report) {
    const REFUSED: &str = "when `hostUsers` is false";
    let spec = scope.spec;
    if !has_own_users(spec) {
        return;
    }
    for (shared, name) in
        [(spec.host_network(), "hostNetwork"), (spec.host_pid(), "HostPID"), (spec.host_ipc(), "HostIPC")]
    {
        if shared.get() {
            report.forbidden(spec.place().child(name), REFUSED);
        }
    }
    scope.ratchet(report, |spec, report| {
        let devices = all_containers(spec).map(|container| container.volume_devices());
        devices
            .filter(|devices| has_own_users(spec) && !devices.is_empty())
            .for_each(|devices| report.forbidden(devices, REFUSED));
    });
}

fn operating_system(spec: PodSpec<'_>, report: &mut Report) {
    let Some(os) = spec.os().some() else { return };
    let own = all_containers(spec).map(|container| container.security_context().as_node());
    let contexts = [spec.security_context().as_node()].into_iter().chain(own);
    match os.name().get() {
        "" => report.required(os.name(), ""),
        "linux" => {
            for (_, options) in contexts.flat_map(|context| members_among(context, &["windowsOptions"])) {
                report.forbidden(options, "windows options cannot be set for a linux pod");
            }
        }
        "windows" => {
            let shared = members_among(spec.cast(), &["hostUsers", "hostPID", "hostIPC", "shareProcessNamespace"]);
            for (_, field) in shared.chain(contexts.flat_map(|context| members_among(context, LINUX_ONLY))) {
                report.forbidden(field, "cannot be set for a windows pod");
            }
        }
        _ => report.not_supported(os.name().reported_at(os), &["linux", "windows"]),
    }
}
