//! The annotations that mean something on a pod. Those for seccomp and AppArmor have since become fields.

use keelson_api::core::v1::{AppArmorProfile, Pod, PodMut, PodSpec, SeccompProfile, TOLERATION};
use keelson_api::meta::v1::ObjectMeta;
use keelson_object::schema::Type;
use keelson_object::view::{Dict, Opt, Seq};
use keelson_object::{conform, json, value};

use super::{all_containers, edit_containers, node_selector, security, volumes};
use crate::prelude::*;

const MIRROR: &str = "kubernetes.io/config.mirror";
const TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/tolerations";
const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
pub(super) const POD_SECCOMP: &str = "seccomp.security.alpha.kubernetes.io/pod";
pub(super) const SECCOMP_PREFIX: &str = "container.seccomp.security.alpha.kubernetes.io/";
pub(super) const APP_ARMOR_PREFIX: &str = "container.apparmor.security.beta.kubernetes.io/";
pub(super) const APP_ARMOR_DEPRECATION: &str = "deprecated since v1.30; use the \"appArmorProfile\" field instead";

type Annotations<'a> = Dict<'a, Str<'a>>;

/// Whether a pod stands for a static pod of a kubelet.
pub fn is_mirror(meta: ObjectMeta<'_>) -> bool {
    meta.annotations().contains_key(MIRROR)
}

pub(super) fn validate(
    annotations: Annotations<'_>,
    old: Option<Annotations<'_>>,
    spec: PodSpec<'_>,
    report: &mut Report,
) {
    let mut containers = None;
    for (key, value) in annotations.iter() {
        match key {
            MIRROR if spec.node_name().is_empty() => {
                report.invalid(value, "must set spec.nodeName if mirror pod annotation is set");
            }
            TOLERATIONS if !value.is_empty() => tolerations(value, annotations, report),
            DELETION_COST if !is_cost(&value) && old.and_then(|old| old.lookup(key)).is_none_or(is_cost) => {
                report.invalid(value, "must be a 32bit integer");
            }
            _ if key == POD_SECCOMP || key.starts_with(SECCOMP_PREFIX) => {
                seccomp(value.reported_at(annotations.place().child(key)), report);
            }
            _ => {}
        }
        let Some(container) = key.strip_prefix(APP_ARMOR_PREFIX) else { continue };
        let containers: &std::collections::HashSet<_> =
            containers.get_or_insert_with(|| all_containers(spec).map(|container| container.name().get()).collect());
        if !containers.contains(container) {
            report.invalid_value(value, container, "container not found");
        }
        if !value.is_empty() && app_armor_field(&value).is_none() {
            report.invalid(value, format_args!("invalid AppArmor profile name: {}", keelson_object::Quoted(&value)));
        }
    }
}

fn is_cost(text: &str) -> bool {
    text.parse::<i32>().is_ok() && !text.starts_with('+') && (text == "0" || !text.starts_with('0'))
}

fn tolerations(text: Str<'_>, annotations: Annotations<'_>, report: &mut Report) {
    static LIST: Type = Type::List(&Type::Struct(&TOLERATION));
    let parsed = json::parse(text.as_bytes()).map_err(|error| error.to_string());
    match parsed.and_then(|document| conform(LIST, &document).map_err(|error| error.to_string())) {
        Ok(list) => {
            let list = Seq::of(&list.object).reported_at(annotations.place().child(TOLERATIONS));
            report.check(list, node_selector::toleration);
        }
        Err(error) => report.invalid_value(annotations, TOLERATIONS, error),
    }
}

fn seccomp(profile: Str<'_>, report: &mut Report) {
    match profile.strip_prefix("localhost/") {
        Some(path) => volumes::descending_path(Str::of(&path.into()).reported_at(profile), report),
        None if matches!(profile.get(), "runtime/default" | "docker/default" | "unconfined") => {}
        None => report.invalid(profile, "must be a valid seccomp profile"),
    }
}

/// A pod keeps its AppArmor and mirror annotations for life.
pub(super) fn validate_update(pod: Pod<'_>, old: Pod<'_>, report: &mut Report) {
    let (annotations, old) = (pod.metadata().annotations(), old.metadata().annotations());
    validate(annotations, Some(old), pod.spec(), report);
    let subject = |key: &str| match key {
        MIRROR => Some("mirror pod annotation"),
        _ => key.starts_with(APP_ARMOR_PREFIX).then_some("AppArmor annotations"),
    };
    for (key, value) in old.iter() {
        if let Some(subject) = subject(key).filter(|_| annotations.lookup(key) != Some(value.get())) {
            report.forbidden(annotations.place().key(key), format_args!("may not remove or update {subject}"));
        }
    }
    for (key, value) in annotations.iter() {
        if let Some(subject) = subject(key).filter(|_| !old.contains_key(key)) {
            report.forbidden(value, format_args!("may not add {subject}"));
        }
    }
}

/// Where a profile is stated both ways, the two say the same.
pub(super) fn agree_with_fields(meta: ObjectMeta<'_>, spec: PodSpec<'_>, report: &mut Report) {
    let (annotations, of_pod) = (meta.annotations(), spec.security_context().or_zero());
    if annotations.is_empty() {
        return;
    }
    agree("seccomp", annotations.lookup(POD_SECCOMP), of_pod.seccomp_profile(), report);
    for container in all_containers(spec) {
        let context = container.security_context().or_zero();
        let annotation = |prefix: &str| annotations.lookup(&format!("{prefix}{}", container.name()));
        agree("seccomp", annotation(SECCOMP_PREFIX), context.seccomp_profile(), report);
        if !security::is_for(spec, "windows") {
            let own = context.app_armor_profile();
            let effective = if own.is_set() { own } else { of_pod.app_armor_profile().reported_at(own) };
            agree("apparmor", annotation(APP_ARMOR_PREFIX), effective.cast(), report);
        }
    }
}

fn agree<'a>(what: &str, annotation: Option<&str>, field: Opt<'a, SeccompProfile<'a>>, report: &mut Report) {
    let (Some(annotation), Some(field)) = (annotation, field.some()) else { return };
    let path = annotation.strip_prefix("localhost/");
    let same_type = match field.type_().get() {
        "Unconfined" => annotation == "unconfined",
        "RuntimeDefault" => annotation == "runtime/default" || (what == "seccomp" && annotation == "docker/default"),
        "Localhost" => path.is_some(),
        _ => true,
    };
    if !same_type {
        report.forbidden(field.type_(), format_args!("{what} type in annotation and field must match"));
    } else if field.type_() == "Localhost" && field.localhost_profile().get() != path {
        report.forbidden(field.localhost_profile(), format_args!("{what} profile in annotation and field must match"));
    }
}

fn app_armor_field(annotation: &str) -> Option<Value> {
    match annotation {
        "unconfined" => Some(value!({"type": "Unconfined"})),
        "runtime/default" => Some(value!({"type": "RuntimeDefault"})),
        _ => annotation.strip_prefix("localhost/").map(|name| value!({"localhostProfile": name, "type": "Localhost"})),
    }
}

/// Gives each container of a new pod the AppArmor profile that its annotation names.
pub(super) fn copy_app_armor_to_fields(pod: &mut PodMut<'_>, cx: &Context<'_>) {
    let annotations = pod.view().metadata().annotations();
    if !annotations.keys().any(|key| key.starts_with(APP_ARMOR_PREFIX))
        || security::is_for(pod.view().spec(), "windows")
    {
        return;
    }
    let annotations = annotations.as_value().clone();
    let of_pod = pod.view().spec().security_context().or_zero().app_armor_profile().as_value().clone();
    edit_containers(&mut pod.spec(), |mut container| {
        let key = format!("{APP_ARMOR_PREFIX}{}", container.view().name());
        let Some(annotation) = annotations.at(&key).as_str() else { return };
        let field = app_armor_field(annotation)
            .filter(|field| Report::default().passes(|report| security::app_armor(AppArmorProfile::of(field), report)));
        if container.view().security_context().or_zero().app_armor_profile().is_set() || field.as_ref() == Some(&of_pod)
        {
            return;
        }
        cx.warnings.add(format!("metadata.annotations[{key}]: {APP_ARMOR_DEPRECATION}"));
        if let Some(field) = field {
            container.security_context().ensure().app_armor_profile().set_value(field);
        }
    });
}
