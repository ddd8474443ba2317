//! Environment variables, and the downward API that they share with volumes.

use keelson_api::Gate;
use keelson_api::core::v1::{ConfigMapKeySelector, Container, EnvVar, ObjectFieldSelector, ResourceFieldSelector};

use super::spec::Scope;
use crate::prelude::*;

/// The fields of its pod that a variable can hold.
const VARIABLE_FIELDS: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
/// The fields of its pod that a file can hold.
pub(super) const FILE_FIELDS: &[&str] =
    &["metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"];
/// The fields that are known, and that neither can hold.
const OTHER_FIELDS: &[&str] = &["spec.restartPolicy", "spec.schedulerName", "status.phase"];
const RESOURCES: &[&str] = &[
    "limits.cpu",
    "limits.ephemeral-storage",
    "limits.memory",
    "requests.cpu",
    "requests.ephemeral-storage",
    "requests.memory",
];
const BYTE_DIVISORS: &[&str] = &["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];

pub(super) fn validate(container: Container<'_>, scope: Scope<'_>, report: &mut Report) {
    let relaxed = scope.has(Gate::RelaxedEnvironmentVariableValidation);
    let name_rule = if relaxed { names::relaxed_env_var_name } else { names::env_var_name };
    for variable in container.env() {
        rules::required_name(variable.name(), name_rule, report);
        value_from(variable, report);
    }
    for source in container.env_from() {
        rules::optional_name(source.prefix(), name_rule, report);
        let (map, secret) = (source.config_map_ref().some(), source.secret_ref().some());
        for name in map.map(|map| map.name()).into_iter().chain(secret.map(|secret| secret.name())) {
            rules::required_name(name, |name| names::dns_subdomain(&metadata::as_whole_name(name)), report);
        }
        let fault = match (map, secret) {
            (None, None) => "must specify one of: `configMapRef` or `secretRef`",
            (Some(_), Some(_)) => "may not have more than one field specified at a time",
            _ => continue,
        };
        report.invalid_value(container.env_from(), "", fault);
    }
}

fn value_from(variable: EnvVar<'_>, report: &mut Report) {
    let Some(source) = variable.value_from().some() else { return };
    report.check(source.field_ref(), |field, report| field_reference(field, VARIABLE_FIELDS, report));
    report.check(source.resource_field_ref(), |resource, report| resource_reference(resource, false, report));
    report.check(source.config_map_key_ref(), key_reference);
    report.check(source.secret_key_ref().some().map(View::cast), key_reference);
    let fault = match source.as_node().members().count() {
        0 => "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`",
        _ if !variable.value().is_empty() => "may not be specified when `value` is not empty",
        1 => return,
        _ => "may not have more than one field specified at a time",
    };
    report.invalid_value(source, "", fault);
}

fn key_reference(reference: ConfigMapKeySelector<'_>, report: &mut Report) {
    report.spelling(reference.name(), names::dns_subdomain);
    rules::required_name(reference.key(), names::config_map_key, report);
}

pub(super) fn field_reference(reference: ObjectFieldSelector<'_>, supported: &[&str], report: &mut Report) {
    let (path, version) = (reference.field_path(), reference.api_version());
    if !report.require(path) {
        return;
    }
    let subscript = path.strip_suffix("']").and_then(|rest| rest.split_once("['")).filter(|(map, _)| !map.is_empty());
    let field = if path == "spec.host" { "spec.nodeName" } else { path.get() };
    let fault = match subscript {
        _ if version != "v1" => format!("unsupported pod version: {version}"),
        Some(("metadata.labels", key)) => return report.spelling_at(reference, key, names::qualified_name),
        Some(("metadata.annotations", key)) => {
            return report.spelling_at(reference, &key.to_lowercase(), names::qualified_name);
        }
        Some(_) => format!("field label does not support subscript: {path}"),
        None if [VARIABLE_FIELDS, FILE_FIELDS, OTHER_FIELDS].iter().any(|known| known.contains(&field)) => {
            report.one_of(Str::of(&field.into()).reported_at(path), supported);
            return;
        }
        None => format!("field label not supported: {path}"),
    };
    report.invalid(path, format_args!("error converting fieldPath: {fault}"));
}

pub(super) fn resource_reference(reference: ResourceFieldSelector<'_>, in_volume: bool, report: &mut Report) {
    let resource = reference.resource();
    let is_huge = ["limits.hugepages-", "requests.hugepages-"].iter().any(|prefix| resource.starts_with(prefix));
    if (!in_volume || report.require(reference.container_name())) && report.require(resource) && !is_huge {
        report.one_of(resource, RESOURCES);
    }
    let (divisors, subject) = match resource.get() {
        _ if reference.divisor().get().is_zero() => return,
        "limits.cpu" | "requests.cpu" => (&["1m", "1"][..], "cpu resource"),
        "limits.memory" | "requests.memory" => (BYTE_DIVISORS, "memory resource"),
        "limits.ephemeral-storage" | "requests.ephemeral-storage" => {
            (BYTE_DIVISORS, "local ephemeral storage resource")
        }
        _ if is_huge => (BYTE_DIVISORS, "hugepages resource"),
        _ => return,
    };
    if !divisors.contains(&reference.divisor().get().to_string().as_str()) {
        let listed = divisors.join(if divisors.len() == 2 { " and " } else { ", " });
        let detail = format!("only divisor's values {listed} are supported with the {subject}");
        report.invalid(resource.reported_at(reference.divisor()), detail);
    }
}
