//! FlowSchema: which requests get which priority level.

use keelson_api::Profile;
use keelson_api::flowcontrol::v1::{
    FlowSchema, FlowSchemaMut, NonResourcePolicyRule, PolicyRulesWithSubjects, ResourcePolicyRule, Subject,
};
use keelson_object::value;
use keelson_object::view::Seq;

use super::{CATCH_ALL, EXEMPT, is_spec, validate_conditions};
use crate::prelude::*;
use crate::{AUTHENTICATED, MASTERS, Ownership, UNAUTHENTICATED};

const MAX_PRECEDENCE: i64 = 10_000;
const VERBS: &[&str] = &["create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"];

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Schemas>("flowschemas").generation().facet::<Status>().build()
}

struct Schemas;

impl Strategy for Schemas {
    type Kind = FlowSchema<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("PriorityLevel", "The level that its requests get."),
        Column::text("MatchingPrecedence", "Its place in the order of matching, lowest first."),
        Column::text("DistinguisherMethod", "How its requests are split into flows."),
        Column::AGE,
        Column::text("MissingPL", "Whether its level is missing."),
    ];

    fn default(mut schema: FlowSchemaMut<'_>, _: &Profile) {
        schema.spec().matching_precedence().default_to(1000);
    }

    fn validate(schema: FlowSchema<'_>, _: Option<FlowSchema<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(schema.metadata(), names::dns_subdomain, report);
        let (name, spec) = (schema.metadata().name(), schema.spec());
        let precedence = spec.matching_precedence();
        match precedence.get() {
            ..=0 => report.invalid(precedence, "must be a positive value"),
            1 if name != EXEMPT => {
                report.invalid(precedence, "only the schema named 'exempt' may have matchingPrecedence 1")
            }
            1..=MAX_PRECEDENCE => {}
            _ => report.invalid(precedence, format_args!("must not be greater than {MAX_PRECEDENCE}")),
        }
        if let Some(method) = spec
            .distinguisher_method()
            .some()
            .filter(|method| !matches!(method.type_().get(), "ByNamespace" | "ByUser"))
        {
            report.not_supported(method.reported_at(method.type_()), &["ByNamespace", "ByUser"]);
        }
        let level = spec.priority_level_configuration().name();
        rules::require_because(level, "must reference a priority level", report);
        rules::optional_name(level, names::dns_subdomain, report);
        report.check(spec.rules(), validate_rule);
        if fixed_spec(&name).is_some_and(|fixed| !is_spec(spec, &fixed)) {
            report.invalid(spec, format_args!("spec of '{name}' must equal the fixed value"));
        }
        validate_conditions(schema.status().conditions(), report);
    }

    fn row(schema: FlowSchema<'_>, now: Time) -> Row {
        let spec = schema.spec();
        let dangling = schema.status().conditions().iter().find(|condition| condition.type_() == "Dangling");
        row![
            schema.metadata().name(),
            spec.priority_level_configuration().name(),
            spec.matching_precedence(),
            spec.distinguisher_method().some().map_or("<none>", |method| method.type_().get()),
            age(schema.metadata(), now),
            dangling.map_or("?", |condition| condition.status().get()),
        ]
    }
}

/// The spec that one of the two mandatory schemas must have.
fn fixed_spec(name: &str) -> Option<Value> {
    let (precedence, method, groups) = match name {
        EXEMPT => (1, Value::Null, &[MASTERS][..]),
        CATCH_ALL => (MAX_PRECEDENCE, value!({"type": "ByUser"}), &[UNAUTHENTICATED, AUTHENTICATED][..]),
        _ => return None,
    };
    let subjects: Value = groups.iter().map(|group| value!({"kind": "Group", "group": {"name": (*group)}})).collect();
    Some(value!({
        "priorityLevelConfiguration": {"name": name},
        "matchingPrecedence": precedence,
        "distinguisherMethod": method,
        "rules": [{
            "subjects": subjects,
            "resourceRules": [
                {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true}
            ],
            "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
        }],
    }))
}

fn validate_rule(rule: PolicyRulesWithSubjects<'_>, report: &mut Report) {
    rules::require_because(rule.subjects(), "subjects must contain at least one value", report);
    report.check(rule.subjects(), validate_subject);
    if rule.resource_rules().is_empty() && rule.non_resource_rules().is_empty() {
        report.required(rule, "at least one of resourceRules and nonResourceRules has to be non-empty");
    }
    report.check(rule.resource_rules(), validate_resource_rule);
    report.check(rule.non_resource_rules(), validate_url_rule);
}

/// A subject has the one member that its kind names.
fn validate_subject(subject: Subject<'_>, report: &mut Report) {
    let kind = subject.kind();
    if !report.one_of(kind, &["Group", "ServiceAccount", "User"]) {
        return;
    }
    let members = [
        ("ServiceAccount", "serviceAccount", subject.service_account().as_node()),
        ("User", "user", subject.user().as_node()),
        ("Group", "group", subject.group().as_node()),
    ];
    for (its_kind, field, member) in members {
        match (kind == its_kind, member.as_value().is_null()) {
            (true, true) => {
                report.required(member, format_args!("{field} is required when subject kind is '{its_kind}'"))
            }
            (false, false) => {
                report.forbidden(member, format_args!("{field} is forbidden when subject kind is not '{its_kind}'"))
            }
            (true, false) => _ = report.require(member.cast::<keelson_api::flowcontrol::v1::UserSubject<'_>>().name()),
            (false, true) => {}
        }
    }
    if let Some(account) = subject.service_account().some().filter(|_| kind == "ServiceAccount") {
        if account.name() != "*" {
            rules::optional_name(account.name(), names::dns_subdomain, report);
        }
        rules::require_because(account.namespace(), "must specify namespace for service account", report);
        rules::optional_name(account.namespace(), names::dns_label, report);
    }
}

/// Tells whether a list names its items one by one. If it has `*`, it may have nothing else.
fn is_spelt_out(list: Seq<'_, Str<'_>>, items: &str, report: &mut Report) -> bool {
    if list.contains("*") && list.len() > 1 {
        report.invalid(list, format_args!("if '*' is present, must not specify other {items}"));
    }
    !list.contains("*")
}

fn validate_verbs(verbs: Seq<'_, Str<'_>>, report: &mut Report) {
    rules::require_because(verbs, "verbs must contain at least one value", report);
    if is_spelt_out(verbs, "verbs", report) && !verbs.values().all(|verb| VERBS.contains(&verb)) {
        report.not_supported(verbs, VERBS);
    }
}

fn validate_resource_rule(rule: ResourcePolicyRule<'_>, report: &mut Report) {
    validate_verbs(rule.verbs(), report);
    rules::require_because(rule.api_groups(), "resource rules must supply at least one api group", report);
    is_spelt_out(rule.api_groups(), "api groups", report);
    rules::require_because(rule.resources(), "resource rules must supply at least one resource", report);
    is_spelt_out(rule.resources(), "resources", report);
    if !rule.cluster_scope().get() {
        let detail = "resource rules that are not cluster scoped must supply at least one namespace";
        rules::require_because(rule.namespaces(), detail, report);
    }
    if is_spelt_out(rule.namespaces(), "namespaces", report) {
        for namespace in rule.namespaces() {
            for fault in names::dns_label(&namespace) {
                let rule = "each member of this list must be '*' or a DNS-1123 label";
                report.invalid(namespace, format_args!("{rule}; {fault}"));
            }
        }
    }
}

fn validate_url_rule(rule: NonResourcePolicyRule<'_>, report: &mut Report) {
    validate_verbs(rule.verbs(), report);
    let urls = rule.non_resource_urls();
    rules::require_because(urls, "nonResourceURLs must contain at least one value", report);
    if is_spelt_out(urls, "non-resource URLs", report) {
        report.check(urls, validate_url);
    }
}

fn validate_url(url: Str<'_>, report: &mut Report) {
    let fault = match url.get() {
        "" => "must not be empty",
        path if !path.starts_with('/') => "must start with slash",
        path if path.contains(' ') => "must not contain white-space",
        path if path.contains("//") => "must not contain double slash",
        path if path.strip_suffix("/*").unwrap_or(path).contains('*') => "wildcard can only do suffix matching",
        _ => return,
    };
    report.invalid(url, fault);
}

struct Status;

impl Facet for Status {
    type Kind = FlowSchema<'static>;

    const OWNS: Ownership = Ownership::AllBut(&["metadata", "spec"]);

    fn prepare(mut schema: FlowSchemaMut<'_>, old: FlowSchema<'_>, _: &Context<'_>) {
        metadata::keep_all(schema.metadata(), old.metadata());
    }

    fn validate(schema: FlowSchema<'_>, _: FlowSchema<'_>, _: &Context<'_>, report: &mut Report) {
        validate_conditions(schema.status().conditions(), report);
    }
}
