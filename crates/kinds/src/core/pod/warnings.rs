//! What is legal in a pod and probably not meant.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::rc::Rc;

use keelson_api::core::v1::{Container, ContainerPort, KeyToPath, PodSpec, PodTemplateSpec, Volume, VolumeProjection};
use keelson_api::meta::v1::ObjectMeta;
use keelson_object::Quoted;
use keelson_object::view::{Amount, Dict, Seq};

use super::annotations::{APP_ARMOR_DEPRECATION, APP_ARMOR_PREFIX, POD_SECCOMP, SECCOMP_PREFIX};
use super::{affinity, all_containers};
use crate::core::persistent_volume_claim;
use crate::prelude::*;

const NO_SELECTOR: &str = "a null labelSelector results in matching no pod";
const SECCOMP_GONE: &str = "non-functional in v1.27+; use the \"seccompProfile\" field instead";
/// Each path or port is compared with at most this many earlier ones.
const MAX_COMPARED: usize = 128;

const DEAD_ANNOTATIONS: &[(&str, &str, &str)] = &[
    ("scheduler.alpha.kubernetes.io/critical-pod", "v1.16", "priorityClassName"),
    ("security.alpha.kubernetes.io/sysctls", "v1.11", "sysctls"),
    ("security.alpha.kubernetes.io/unsafe-sysctls", "v1.11", "sysctls"),
];

const OLD_SOURCES: &[(&str, &str)] = &[
    ("photonPersistentDisk", "deprecated in v1.11, non-functional in v1.16+"),
    ("gitRepo", "deprecated in v1.11, and disabled by default in v1.33+"),
    ("scaleIO", "deprecated in v1.16, non-functional in v1.22+"),
    ("flocker", "deprecated in v1.22, non-functional in v1.25+"),
    ("storageos", "deprecated in v1.22, non-functional in v1.25+"),
    ("quobyte", "deprecated in v1.22, non-functional in v1.25+"),
    ("glusterfs", "deprecated in v1.25, non-functional in v1.26+"),
    ("cephfs", "deprecated in v1.28, non-functional in v1.31+"),
    ("rbd", "deprecated in v1.28, non-functional in v1.31+"),
];

/// Warns of a name that is valid and makes a poor host name. `usage` says what it is used in.
pub(crate) fn name(meta: ObjectMeta<'_>, usage: &str, report: &mut Report) {
    let faults = names::dns_label(&meta.name());
    if !faults.is_empty() {
        let advice = format!("a DNS label is recommended: [{}]", faults.join(" "));
        report.warn(
            meta.name(),
            format_args!("this is used in {usage}, which can result in surprising behavior; {advice}"),
        );
    }
}

/// The warnings for a pod template.
pub(crate) fn template(template: PodTemplateSpec<'_>, report: &mut Report) {
    let (annotations, spec) = (template.metadata().annotations(), template.spec());
    pod(template.metadata(), spec, report);
    if !spec.security_context().or_zero().app_armor_profile().is_set() {
        for container in
            all_containers(spec).filter(|one| !one.security_context().or_zero().app_armor_profile().is_set())
        {
            annotation(annotations, &format!("{APP_ARMOR_PREFIX}{}", container.name()), APP_ARMOR_DEPRECATION, report);
        }
    }
}

pub(super) fn pod(meta: ObjectMeta<'_>, spec: PodSpec<'_>, report: &mut Report) {
    let annotations = meta.annotations();
    scheduling(spec, report);
    for (key, version, field) in DEAD_ANNOTATIONS {
        annotation(
            annotations,
            key,
            format_args!("non-functional in {version}+; use the \"{field}\" field instead"),
            report,
        );
    }
    report.check(spec.volumes(), volume);
    repeats(spec.host_aliases().iter().map(|alias| alias.ip()), "ip", report);
    let secrets = spec.image_pull_secrets().iter().map(|secret| secret.name());
    repeats(secrets.clone(), "name", report);
    secrets.filter(|name| name.is_empty()).for_each(|name| report.warn(name, "invalid empty name \"\""));
    fractional_bytes(spec.overhead(), report);
    if !spec.security_context().or_zero().seccomp_profile().is_set() {
        annotation(annotations, POD_SECCOMP, SECCOMP_GONE, report);
    }
    for container in all_containers(spec) {
        if !annotations.is_empty() && !container.security_context().or_zero().seccomp_profile().is_set() {
            annotation(annotations, &format!("{SECCOMP_PREFIX}{}", container.name()), SECCOMP_GONE, report);
        }
        report.check([container.resources().limits(), container.resources().requests()], fractional_bytes);
        hidden_variables(container, report);
    }
    ports(spec, report);
    if let Some(seconds) = spec.termination_grace_period_seconds().some().filter(|seconds| *seconds < 0) {
        report.warn(seconds, "must be >= 0; negative values are invalid and will be treated as 1");
    }
    report.check(spec.dns_config().or_zero().nameservers(), rules::warn_ip);
    report.check(spec.host_aliases().iter().map(|alias| alias.ip()), rules::warn_ip);
}

fn annotation(annotations: Dict<'_, Str<'_>>, key: &str, message: impl fmt::Display, report: &mut Report) {
    if annotations.contains_key(key) {
        report.warn(annotations.place().key(key), message);
    }
}

fn repeats<'a>(texts: impl Iterator<Item = Str<'a>>, what: &str, report: &mut Report) {
    let mut seen = HashSet::new();
    for text in texts.filter(|text| !seen.insert(text.get())) {
        report.warn(text, format_args!("duplicate {what} {}", Quoted(&text)));
    }
}

fn fractional_bytes<'a>(list: Dict<'a, Amount<'a>>, report: &mut Report) {
    let sizes = ["memory", "ephemeral-storage"].into_iter().filter_map(|name| list.get(name));
    report.check(sizes, persistent_volume_claim::warn_fractional_bytes);
}

fn scheduling(spec: PodSpec<'_>, report: &mut Report) {
    for (key, value) in spec.node_selector().iter() {
        if let Some(advice) = rules::node_label_advice(key) {
            report.warn(value, advice);
        }
    }
    let nodes = spec.affinity().or_zero().node_affinity().or_zero();
    let required = nodes.required_during_scheduling_ignored_during_execution().or_zero().node_selector_terms();
    let preferred = nodes.preferred_during_scheduling_ignored_during_execution().iter().map(|one| one.preference());
    let expressions = required.iter().chain(preferred.clone()).flat_map(|term| term.match_expressions());
    report.check(expressions.map(|expression| expression.key()), rules::warn_node_label);
    for value in preferred.flat_map(|term| term.match_expressions()).flat_map(|expression| expression.values()) {
        names::label_value(&value)
            .iter()
            .for_each(|fault| report.warn(value, format_args!("{value} is invalid, {fault}")));
    }
    let constraints = spec.topology_spread_constraints().iter();
    report.check(constraints.clone().map(|constraint| constraint.topology_key()), rules::warn_node_label);
    let selectors = constraints
        .map(|one| one.label_selector())
        .chain(affinity::pod_affinity_terms(spec).map(|one| one.label_selector()));
    selectors.filter(|selector| !selector.is_set()).for_each(|selector| report.warn(selector, NO_SELECTOR));
}

fn hidden_variables(container: Container<'_>, report: &mut Report) {
    let mut seen = HashSet::new();
    for variable in container.env().iter().filter(|variable| !seen.insert(variable.name().get())) {
        let (name, value) = (variable.name(), variable.value());
        let reference = format!("$({name})");
        if value == reference.as_str() || !value.contains(&reference) {
            report.warn(
                variable,
                format_args!("hides previous definition of {}, which may be dropped when using apply", Quoted(&name)),
            );
        }
    }
}

fn ports(spec: PodSpec<'_>, report: &mut Report) {
    let (mut by_number, mut by_name) = (HashMap::<_, Vec<ContainerPort<'_>>>::new(), HashMap::new());
    for port in all_containers(spec).flat_map(Container::ports) {
        let (name, ip, host, number, protocol) =
            (port.name(), port.host_ip(), port.host_port().get(), port.container_port(), port.protocol());
        if !ip.is_empty() && host == 0 {
            let shown = format!("{{Name:{name} HostPort:0 ContainerPort:{number} Protocol:{protocol} HostIP:{ip}}}");
            report.warn(port, format_args!("hostIP set without hostPort: {shown}"));
        }
        let earlier = by_number.entry((number.get(), protocol.get())).or_default();
        for other in earlier.iter().take(MAX_COMPARED) {
            let how = match other.host_port().get() {
                same if same == host && other.host_ip() == ip => "duplicate",
                other if other == 0 || host == 0 => "overlapping",
                same if same == host && other.host_ip().is_empty() != ip.is_empty() => "dangerously ambiguous",
                _ => continue,
            };
            report.warn(port, format_args!("{how} port definition with {}", other.place()));
        }
        earlier.push(port);
        match by_name.get(name.get()) {
            Some(first) => report.warn(
                port,
                format_args!("duplicate port name {} with {first}, services and probes that select ports by name will use {first}", Quoted(&name)),
            ),
            None if name.is_empty() => {}
            None => _ = by_name.insert(name.get(), port.place()),
        }
    }
}

/// A file in a volume, with the projected source that it comes from.
#[derive(Clone)]
struct File<'a>(&'a str, Option<Rc<str>>);

impl fmt::Display for File<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Quoted(self.0).fmt(f)?;
        self.1.iter().try_for_each(|source| write!(f, " ({source})"))
    }
}

fn volume(volume: Volume<'_>, report: &mut Report) {
    for (name, advice) in OLD_SOURCES.iter().filter(|(name, _)| !volume.as_value().at(name).is_null()) {
        report.warn(volume.place().child(if *name == "storageos" { "storageOS" } else { name }), advice);
    }
    if let Some(template) = volume.ephemeral().or_zero().volume_claim_template().some() {
        persistent_volume_claim::warn_spec(template.spec(), report);
    }
    if let Some((source, paths)) = files_of(volume.cast(), volume.secret().or_zero().secret_name()) {
        overlaps(volume, &source, paths.into_iter().map(|path| File(path, None)), report);
    }
    let mut files = Vec::new();
    for source in volume.projected().or_zero().sources() {
        if source.is_zero() {
            report.warn_plainly(format_args!("volume {} (Projected) has no sources provided", Quoted(&volume.name())));
        } else if let Some((source, paths)) = files_of(source, source.secret().or_zero().name()) {
            let source = Rc::<str>::from(source);
            files.extend(paths.into_iter().map(|path| File(path, Some(source.clone()))));
        }
    }
    overlaps(volume, "Projected", files.into_iter(), report);
}

/// What a source is called, and the paths that it lists. A Volume has the same fields, but for the name of its secret.
fn files_of<'a>(source: VolumeProjection<'a>, secret: Str<'a>) -> Option<(String, Vec<&'a str>)> {
    let paths = |items: Seq<'a, KeyToPath<'a>>| items.iter().map(|item| item.path().get()).collect();
    Some(if let Some(map) = source.config_map().some() {
        (format!("ConfigMap {}", Quoted(&map.name())), paths(map.items()))
    } else if source.secret().is_set() {
        (format!("Secret {}", Quoted(&secret)), paths(source.secret().or_zero().items()))
    } else if let Some(downward) = source.downward_api().some() {
        ("DownwardAPI".into(), paths(downward.items().cast()))
    } else {
        ("ServiceAccountToken".into(), vec![source.service_account_token().some()?.path().get()])
    })
}

fn overlaps<'a>(volume: Volume<'_>, what: &str, files: impl Iterator<Item = File<'a>>, report: &mut Report) {
    let holds = |outer: &str, inner: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let mut earlier = Vec::<File<'_>>::new();
    for file in files.map(|File(path, source)| File(path.trim_end_matches('/'), source)) {
        for other in earlier.iter().take(MAX_COMPARED).filter(|other| holds(other.0, file.0) || holds(file.0, other.0))
        {
            report.warn_plainly(format_args!(
                "volume {} ({what}): overlapping paths: {file} with {other}",
                Quoted(&volume.name())
            ));
        }
        earlier.push(file);
    }
}
