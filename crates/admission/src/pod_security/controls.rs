//! The controls of the Pod Security Standards, each as it stood in every version.

use std::collections::BTreeSet;

use keelson_api::core::v1::{Container, PodSpec, PodTemplateSpec, SecurityContext};
use keelson_api::{Gate, Profile};
use keelson_kinds::core::pod::all_containers;
use keelson_object::view::{Dict, Str};

use super::policy::Level::{self, Baseline, Restricted};
use super::wording::{Culprits, counted, quoted};
use crate::prelude::*;

/// A short reason, and the details.
pub(super) type Violation = (&'static str, String);

type Control = fn(&Subject<'_>) -> Option<Violation>;

/// Each control's level and the minor version that brought it, in the order in which violations are listed.
const CONTROLS: [(Level, u64, Control); 18] = [
    (Baseline, 0, app_armor),
    (Baseline, 0, default_capabilities),
    (Baseline, 0, host_namespaces),
    (Baseline, 0, host_paths),
    (Baseline, 0, host_ports),
    (Baseline, 34, probe_hosts),
    (Baseline, 0, privileged),
    (Baseline, 0, proc_mount),
    (Baseline, 0, se_linux),
    (Baseline, 0, seccomp_not_unconfined),
    (Baseline, 0, sysctls),
    (Baseline, 0, host_process),
    (Restricted, 8, privilege_escalation),
    (Restricted, 22, dropped_capabilities),
    (Restricted, 0, volume_types),
    (Restricted, 0, non_root),
    (Restricted, 23, root_user),
    (Restricted, 19, seccomp_required),
];

const DEFAULT_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const SAFE_VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];
/// What is allowed, and since which minor version.
const SE_LINUX_TYPES: [(&str, u64); 5] =
    [("", 0), ("container_t", 0), ("container_init_t", 0), ("container_kvm_t", 0), ("container_engine_t", 31)];
const SYSCTLS: [(&str, u64); 12] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
];

/// A pod, and the standard that it is held to.
struct Subject<'a> {
    annotations: Dict<'a, Str<'a>>,
    spec: PodSpec<'a>,
    level: Level,
    minor: u64,
    /// Whether root in the pod is nobody on the host, and that is taken into account.
    user_namespace: bool,
    profile: &'a Profile,
}

/// Every control that a pod fails.
pub(super) fn check(pod: PodTemplateSpec<'_>, level: Level, minor: u64, profile: &Profile) -> Vec<Violation> {
    let (annotations, spec) = (pod.metadata().annotations(), pod.spec());
    let user_namespace =
        profile.has(Gate::UserNamespacesPodSecurityStandards) && spec.host_users().get() == Some(false);
    let subject = Subject { annotations, spec, level, minor, user_namespace, profile };
    CONTROLS
        .iter()
        .filter(|(own, since, _)| *own <= level && *since <= minor)
        .filter_map(|(.., control)| control(&subject))
        .collect()
}

impl<'a> Subject<'a> {
    fn containers<V: IntoIterator<Item: ToString>>(&self, bad: impl Fn(Container<'a>) -> V) -> Culprits<'a> {
        Culprits::among(all_containers(self.spec).map(|container| (container.name().get(), bad(container))))
    }

    fn contexts<V: IntoIterator<Item: ToString>>(&self, bad: impl Fn(SecurityContext<'a>) -> V) -> Culprits<'a> {
        self.containers(|container| bad(container.security_context().or_zero()))
    }

    /// The pod's own context, for the fields that it shares with a container's.
    fn own(&self) -> SecurityContext<'a> {
        self.spec.security_context().cast()
    }

    fn pod_and_contexts<V: IntoIterator<Item: ToString>>(
        &self,
        bad: impl Fn(SecurityContext<'a>) -> V,
    ) -> Culprits<'a> {
        self.contexts(&bad).and_pod(bad(self.own()))
    }

    /// The containers that leave unset what the pod leaves unset too.
    fn lacking(&self, is_set: impl Fn(SecurityContext<'a>) -> bool) -> Option<Culprits<'a>> {
        self.contexts(|context| flag(!is_set(context) && !is_set(self.own()))).any()
    }

    /// Whether a restricted control that came in a version stands in for its baseline twin.
    fn is_restricted_since(&self, minor: u64) -> bool {
        self.level == Restricted && self.minor >= minor
    }

    fn is_excused_as_windows(&self) -> bool {
        self.minor >= 25 && self.spec.os().or_zero().name() == "windows"
    }

    fn allows(&self, list: &[(&str, u64)], value: &str) -> bool {
        list.iter().any(|(allowed, since)| *allowed == value && *since <= self.minor)
    }

    fn added_capabilities(&self, allowed: &[&str]) -> Option<String> {
        let culprits = self
            .contexts(|context| {
                context.capabilities().or_zero().add().values().filter(|added| !allowed.contains(added))
            })
            .any()?;
        Some(
            culprits.must(format_args!("not include {} in securityContext.capabilities.add", quoted(&culprits.values))),
        )
    }

    fn volumes(&self, is_bad: impl Fn(&str) -> bool) -> Option<Culprits<'a>> {
        let sources = self.spec.volumes().iter().map(|volume| {
            let source = volume.as_node().members().map(|(field, _)| field).find(|field| *field != "name");
            (volume.name().get(), Some(source.unwrap_or("unknown")).filter(|source| is_bad(source)))
        });
        Culprits::among(sources).any()
    }

    fn unconfined_seccomp(&self) -> Option<Violation> {
        let culprits =
            self.pod_and_contexts(|context| unconfined(context.seccomp_profile().some()?.type_().get())).any()?;
        Some((
            "seccompProfile",
            culprits.must(format_args!("not set securityContext.seccompProfile.type to {}", quoted(&culprits.values))),
        ))
    }
}

/// A fault that has no value to show.
fn flag(is_bad: bool) -> Option<&'static str> {
    is_bad.then_some("")
}

fn unconfined(profile: &str) -> Option<&str> {
    Some(profile).filter(|profile| !matches!(*profile, "RuntimeDefault" | "Localhost"))
}

fn app_armor(pod: &Subject<'_>) -> Option<Violation> {
    let culprits = pod.pod_and_contexts(|context| unconfined(context.app_armor_profile().some()?.type_().get()));
    let annotated = pod.annotations.iter().filter(|(key, profile)| {
        key.starts_with("container.apparmor.security.beta.kubernetes.io/")
            && !(matches!(profile.get(), "" | "runtime/default") || profile.starts_with("localhost/"))
    });
    let annotated: BTreeSet<_> = annotated.map(|(key, profile)| format!("{key}={}", Quoted(&profile))).collect();
    let mut setters = culprits.setters();
    setters.extend((!annotated.is_empty()).then(|| counted("annotation", annotated.len())));
    let values: Vec<_> = culprits.values.iter().chain(&annotated).collect();
    let reason = if values.len() == 1 { "forbidden AppArmor profile" } else { "forbidden AppArmor profiles" };
    (!values.is_empty()).then(|| {
        (reason, format!("{} must not set AppArmor profile type to {}", setters.join(" and "), quoted(&values)))
    })
}

fn default_capabilities(pod: &Subject<'_>) -> Option<Violation> {
    Some((
        "non-default capabilities",
        pod.added_capabilities(&DEFAULT_CAPABILITIES).filter(|_| !pod.is_restricted_since(22))?,
    ))
}

fn host_namespaces(pod: &Subject<'_>) -> Option<Violation> {
    let shared = ["hostNetwork", "hostPID", "hostIPC"]
        .into_iter()
        .filter(|field| pod.spec.as_value().at(field).as_bool() == Some(true));
    let shared: Vec<_> = shared.map(|field| format!("{field}=true")).collect();
    (!shared.is_empty()).then(|| ("host namespaces", shared.join(", ")))
}

fn host_paths(pod: &Subject<'_>) -> Option<Violation> {
    Some(("hostPath volumes", pod.volumes(|source| source == "hostPath" && pod.level == Baseline)?.named("volume")))
}

fn host_ports(pod: &Subject<'_>) -> Option<Violation> {
    let culprits = pod
        .containers(|container| container.ports().iter().map(|port| port.host_port().get()).filter(|port| *port != 0))
        .any()?;
    let using = culprits.using("container", "hostPort");
    Some(("hostPort", format!("{using} {}", Vec::from_iter(culprits.values).join(", "))))
}

fn probe_hosts(pod: &Subject<'_>) -> Option<Violation> {
    if !pod.profile.has(Gate::ProbeHostPodSecurityStandards) {
        return None;
    }
    let hosts = pod.containers(|container| {
        let hooks = container.lifecycle().or_zero();
        let probes =
            [container.liveness_probe(), container.readiness_probe(), container.startup_probe()].map(View::as_value);
        let handlers = probes.into_iter().chain([hooks.post_start(), hooks.pre_stop()].map(View::as_value));
        let actions = handlers.flat_map(|handler| [handler.at("httpGet"), handler.at("tcpSocket")]);
        actions.filter_map(|action| action.at("host").as_str()).filter(|host| !host.is_empty())
    });
    let mut culprits = hosts.any()?;
    culprits.names.sort_unstable();
    Some((
        "probe or lifecycle host",
        format!("{} {}", culprits.using("container", "probe or lifecycle host"), quoted(&culprits.values)),
    ))
}

fn privileged(pod: &Subject<'_>) -> Option<Violation> {
    let culprits = pod.contexts(|context| flag(context.privileged().is_true())).any()?;
    Some(("privileged", culprits.must("not set securityContext.privileged=true")))
}

fn proc_mount(pod: &Subject<'_>) -> Option<Violation> {
    let culprits = pod
        .contexts(|context| context.proc_mount().get().filter(|mount| *mount != "Default" && !pod.user_namespace))
        .any()?;
    Some((
        "procMount",
        culprits.must(format_args!("not set securityContext.procMount to {}", quoted(&culprits.values))),
    ))
}

fn se_linux(pod: &Subject<'_>) -> Option<Violation> {
    let culprits = pod.pod_and_contexts(|context| {
        let options = context.se_linux_options().or_zero();
        flag(!pod.allows(&SE_LINUX_TYPES, &options.type_()) || !options.user().is_empty() || !options.role().is_empty())
    });
    let setters = culprits.any()?.setters().join(" and ");
    let stated = |field: &str| {
        let values = pod.pod_and_contexts(|context| {
            context.se_linux_options().as_value().at(field).as_str().filter(|text| !text.is_empty())
        });
        values.values
    };
    let types: Vec<_> = stated("type").into_iter().filter(|name| !pod.allows(&SE_LINUX_TYPES, name)).collect();
    let mut faults =
        Vec::from_iter((!types.is_empty()).then(|| format!("{} {}", counted("type", types.len()), quoted(&types))));
    faults.extend(
        ["user", "role"]
            .into_iter()
            .filter(|field| !stated(field).is_empty())
            .map(|field| format!("{field} may not be set")),
    );
    Some(("seLinuxOptions", format!("{setters} set forbidden securityContext.seLinuxOptions: {}", faults.join("; "))))
}

fn seccomp_not_unconfined(pod: &Subject<'_>) -> Option<Violation> {
    if pod.minor >= 19 {
        return pod.unconfined_seccomp().filter(|_| pod.level == Baseline);
    }
    let keys = all_containers(pod.spec)
        .map(|container| format!("container.seccomp.security.alpha.kubernetes.io/{}", container.name()));
    let forbidden = keys.chain(["seccomp.security.alpha.kubernetes.io/pod".to_owned()]).filter_map(|key| {
        let profile = pod.annotations.lookup(&key)?;
        let confined = matches!(profile, "runtime/default" | "docker/default") || profile.starts_with("localhost/");
        (!confined).then(|| format!("{key}={}", Quoted(profile)))
    });
    let forbidden = Vec::from_iter(forbidden.collect::<BTreeSet<_>>());
    (!forbidden.is_empty()).then(|| {
        ("seccompProfile", format!("forbidden {} {}", counted("annotation", forbidden.len()), forbidden.join(", ")))
    })
}

fn sysctls(pod: &Subject<'_>) -> Option<Violation> {
    let names = pod.spec.security_context().or_zero().sysctls().iter().map(|sysctl| sysctl.name().get());
    let forbidden: Vec<_> = names.filter(|name| !pod.allows(&SYSCTLS, name)).collect();
    (!forbidden.is_empty()).then(|| ("forbidden sysctls", forbidden.join(", ")))
}

fn host_process(pod: &Subject<'_>) -> Option<Violation> {
    let culprits =
        pod.pod_and_contexts(|context| flag(context.windows_options().or_zero().host_process().is_true())).any()?;
    Some(("hostProcess", culprits.must("not set securityContext.windowsOptions.hostProcess=true")))
}

fn privilege_escalation(pod: &Subject<'_>) -> Option<Violation> {
    let culprits = pod
        .contexts(|context| {
            flag(context.allow_privilege_escalation().get() != Some(false) && !pod.is_excused_as_windows())
        })
        .any()?;
    Some(("allowPrivilegeEscalation != false", culprits.must("set securityContext.allowPrivilegeEscalation=false")))
}

fn dropped_capabilities(pod: &Subject<'_>) -> Option<Violation> {
    let kept = pod.contexts(|context| flag(!context.capabilities().or_zero().drop().contains("ALL"))).any();
    let kept = kept.map(|culprits| culprits.must("set securityContext.capabilities.drop=[\"ALL\"]"));
    let faults: Vec<_> = kept.into_iter().chain(pod.added_capabilities(&["NET_BIND_SERVICE"])).collect();
    (!faults.is_empty() && !pod.is_excused_as_windows()).then(|| ("unrestricted capabilities", faults.join("; ")))
}

fn volume_types(pod: &Subject<'_>) -> Option<Violation> {
    let culprits = pod.volumes(|source| !SAFE_VOLUMES.contains(&source))?;
    Some((
        "restricted volume types",
        format!("{} {}", culprits.using("volume", "restricted volume type"), quoted(&culprits.values)),
    ))
}

fn non_root(pod: &Subject<'_>) -> Option<Violation> {
    let detail = match pod.pod_and_contexts(|context| flag(context.run_as_non_root().get() == Some(false))).any() {
        _ if pod.user_namespace => return None,
        Some(culprits) => culprits.must("not set securityContext.runAsNonRoot=false"),
        None => format!(
            "pod or {}",
            pod.lacking(|context| context.run_as_non_root().is_set())?.must("set securityContext.runAsNonRoot=true")
        ),
    };
    Some(("runAsNonRoot != true", detail))
}

fn root_user(pod: &Subject<'_>) -> Option<Violation> {
    let culprits =
        pod.pod_and_contexts(|context| flag(context.run_as_user().get() == Some(0) && !pod.user_namespace)).any()?;
    Some(("runAsUser=0", culprits.must("not set runAsUser=0")))
}

fn seccomp_required(pod: &Subject<'_>) -> Option<Violation> {
    if pod.is_excused_as_windows() {
        return None;
    }
    pod.unconfined_seccomp().or_else(|| {
        let culprits = pod.lacking(|context| context.seccomp_profile().is_set())?;
        let rule = "set securityContext.seccompProfile.type to \"RuntimeDefault\" or \"Localhost\"";
        Some(("seccompProfile", format!("pod or {}", culprits.must(rule))))
    })
}
