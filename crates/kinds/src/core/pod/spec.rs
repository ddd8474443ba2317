//! The rules for a pod's spec as a whole, and for a pod template.

use std::collections::HashSet;

use keelson_api::Gate;
use keelson_api::core::v1::{PodResourceClaim, PodSpec, PodTemplateSpec};
use keelson_api::meta::v1::ObjectMeta;
use keelson_object::view::Seq;

use super::{affinity, annotations, containers, node_selector, requirements, security, volumes, within};
use crate::prelude::*;

const MAX_NAMESERVERS: usize = 3;
const MAX_SEARCH_PATHS: usize = 32;
const MAX_SEARCH_BYTES: usize = 2048;

/// A spec that is being validated, and what its rules depend on.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub spec: PodSpec<'a>,
    /// The spec before an update.
    pub old: Option<PodSpec<'a>>,
    /// The metadata of the Pod; `None` in a template.
    pub pod: Option<ObjectMeta<'a>>,
    /// Whether huge pages need not be whole, because the old spec's are not.
    pub partial_pages: bool,
    pub cx: &'a Context<'a>,
}

impl<'a> Scope<'a> {
    pub fn new(spec: PodSpec<'a>, old: Option<PodSpec<'a>>, pod: Option<ObjectMeta<'a>>, cx: &'a Context<'a>) -> Self {
        Self { spec, old, pod, partial_pages: old.is_some_and(requirements::has_partial_pages), cx }
    }

    /// Applies a rule that was added after objects could break it, unless the old spec breaks it too.
    pub fn ratchet(self, report: &mut Report, rule: impl Fn(PodSpec<'a>, &mut Report)) {
        if self.old.is_none_or(|old| Report::default().passes(|report| rule(old, report))) {
            rule(self.spec, report);
        }
    }

    pub fn has(self, gate: Gate) -> bool {
        self.cx.profile.has(gate)
    }
}

/// A pod template.
pub(crate) fn template(
    template: PodTemplateSpec<'_>,
    old: Option<PodTemplateSpec<'_>>,
    cx: &Context<'_>,
    report: &mut Report,
) {
    let spec = template.spec();
    template_metadata(template, old, report);
    validate(Scope::new(spec, old.map(PodTemplateSpec::spec), None, cx), report);
    annotations::agree_with_fields(template.metadata(), spec, report);
    if !spec.ephemeral_containers().is_empty() {
        report.forbidden(spec.ephemeral_containers(), "ephemeral containers not allowed in pod template");
    }
}

/// The labels and annotations of a pod template. Errors leave `metadata` out of the path.
pub(crate) fn template_metadata(template: PodTemplateSpec<'_>, old: Option<PodTemplateSpec<'_>>, report: &mut Report) {
    let meta = template.metadata().reported_at(template);
    metadata::labels(meta.labels(), report);
    metadata::annotations(meta.annotations(), report);
    annotations::validate(meta.annotations(), old.map(|old| old.metadata().annotations()), template.spec(), report);
}

pub(super) fn validate(scope: Scope<'_>, report: &mut Report) {
    let spec = scope.spec;
    let volumes = volumes::validate(scope, report);
    resource_claims(spec.resource_claims(), scope.pod, report);
    containers::validate(scope, &volumes, report);
    requirements::of_pod(scope, report);
    report.one_of(spec.restart_policy(), &["Always", "OnFailure", "Never"]);
    report.one_of(spec.dns_policy(), &["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"]);
    metadata::labels(spec.node_selector(), report);
    security::of_pod(scope, report);
    affinity::validate(scope, report);
    dns_config(scope, report);
    for gate in spec.readiness_gates() {
        report.spelling(gate.condition_type(), names::qualified_name);
    }
    let mut gates = HashSet::new();
    for name in spec.scheduling_gates().iter().map(|gate| gate.name().reported_at(gate)) {
        report.spelling(name, names::qualified_name);
        report.unique(&mut gates, name.get(), name);
    }
    for name in [spec.service_account_name(), spec.node_name(), spec.priority_class_name()] {
        rules::optional_name(name, names::dns_subdomain, report);
    }
    for name in [spec.hostname(), spec.subdomain()] {
        rules::optional_name(name, names::dns_label, report);
    }
    report.check(spec.active_deadline_seconds(), |seconds, report| within(seconds, 1..=i32::MAX.into(), report));
    report.check(spec.tolerations(), node_selector::toleration);
    for alias in spec.host_aliases() {
        rules::legacy_ip(alias.ip(), report);
        alias.hostnames().iter().for_each(|name| report.spelling(name, names::dns_subdomain));
    }
    report.check(spec.runtime_class_name(), |name, report| report.spelling(name, names::dns_subdomain));
    if let Some(policy) = spec.preemption_policy().some() {
        rules::required_choice(policy, &["PreemptLowerPriority", "Never"], report);
    }
}

fn resource_claims<'a>(claims: Seq<'a, PodResourceClaim<'a>>, pod: Option<ObjectMeta<'_>>, report: &mut Report) {
    if !claims.is_empty() && pod.is_some_and(annotations::is_mirror) {
        let nowhere = claims.place().root().key("");
        return claims.iter().for_each(|_| report.forbidden(nowhere, "static pods do not support resource claims"));
    }
    let mut seen = HashSet::new();
    for claim in claims {
        if report.require(claim.name()) && report.unique(&mut seen, claim.name().get(), claim.name()) {
            report.spelling(claim.name(), names::dns_label);
        }
        let sources = [claim.resource_claim_name(), claim.resource_claim_template_name()];
        match sources.map(|source| source.is_set()) {
            [true, true] => {
                report.invalid(
                    claim,
                    "at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified",
                );
            }
            [false, false] => {
                report.invalid(claim, "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`")
            }
            _ => {}
        }
        sources.into_iter().flatten().for_each(|name| report.spelling(name, names::dns_subdomain));
    }
}

fn dns_config(scope: Scope<'_>, report: &mut Report) {
    let config = scope.spec.dns_config().or_zero();
    let (servers, searches) = (config.nameservers(), config.searches());
    if scope.spec.dns_policy() == "None" {
        if !scope.spec.dns_config().is_set() {
            return report.required(config, "must provide `dnsConfig` when `dnsPolicy` is None");
        } else if servers.is_empty() {
            return report.required(servers, "must provide at least one DNS nameserver when `dnsPolicy` is None");
        }
    }
    if servers.len() > MAX_NAMESERVERS {
        report.invalid(servers, format_args!("must not have more than {MAX_NAMESERVERS} nameservers"));
    }
    report.check(servers, rules::legacy_ip);
    if searches.len() > MAX_SEARCH_PATHS {
        report.invalid(searches, format_args!("must not have more than {MAX_SEARCH_PATHS} search paths"));
    }
    if searches.values().map(|search| search.len() + 1).sum::<usize>() > MAX_SEARCH_BYTES + 1 {
        let limit = format!("{MAX_SEARCH_BYTES} characters (including spaces)");
        report.invalid(searches, format_args!("must not have more than {limit} in the search list"));
    }
    let relaxed = scope.has(Gate::RelaxedDNSSearchValidation);
    for search in searches.iter().filter(|search| !(relaxed && *search == ".")) {
        let rule = if relaxed { names::dns_subdomain_with_underscore } else { names::dns_subdomain };
        report.spelling_at(search, search.strip_suffix('.').unwrap_or(&search), rule);
    }
    for option in config.options().iter().filter(|option| option.name().is_empty()) {
        report.required(option, "must not be empty");
    }
}
