//! Affinity to nodes and pods, and spreading over a topology.

use std::collections::{HashMap, HashSet};

use keelson_api::Gate;
use keelson_api::core::v1::{
    PodAffinity, PodAffinityMut, PodAffinityTerm, PodAffinityTermMut, PodMut, PodSpec, TopologySpreadConstraint,
};
use keelson_api::meta::v1::{LabelSelector, LabelSelectorMut};
use keelson_object::value;
use keelson_object::view::{Dict, Int, Opt, Seq};

use super::node_selector;
use super::spec::Scope;
use crate::prelude::*;

/// The terms of a pod's affinity and anti-affinity, required and preferred.
pub fn pod_affinity_terms(spec: PodSpec<'_>) -> impl Iterator<Item = PodAffinityTerm<'_>> {
    both_ways(spec).into_iter().flat_map(|one| {
        let preferred = one.preferred_during_scheduling_ignored_during_execution().iter();
        one.required_during_scheduling_ignored_during_execution()
            .iter()
            .chain(preferred.map(|one| one.pod_affinity_term()))
    })
}

fn both_ways(spec: PodSpec<'_>) -> [PodAffinity<'_>; 2] {
    let affinity = spec.affinity().or_zero();
    [affinity.pod_affinity().or_zero(), affinity.pod_anti_affinity().cast()]
}

pub(super) fn validate(scope: Scope<'_>, report: &mut Report) {
    let spec = scope.spec;
    let nodes = |spec| PodSpec::affinity(spec).or_zero().node_affinity().or_zero();
    let required = |spec, any_value, report: &mut Report| {
        let selector = nodes(spec).required_during_scheduling_ignored_during_execution();
        report.check(selector, |selector, report| node_selector::selector(selector, any_value, report));
    };
    let any_value = scope.old.is_some_and(|old| !Report::default().passes(|report| required(old, false, report)));
    required(spec, any_value, report);
    for preferred in nodes(spec).preferred_during_scheduling_ignored_during_execution() {
        weight(preferred.weight(), report);
        node_selector::term(preferred.preference(), true, report);
    }
    for preferred in
        both_ways(spec).into_iter().flat_map(|one| one.preferred_during_scheduling_ignored_during_execution())
    {
        weight(preferred.weight(), report);
    }
    scope.ratchet(report, |spec, report| {
        let selectors = pod_affinity_terms(spec).flat_map(|term| [term.label_selector(), term.namespace_selector()]);
        report.check(selectors.flatten(), rules::label_selector);
    });
    report.check(pod_affinity_terms(spec), pod_term);
    spread(scope, report);
}

fn weight(weight: Int<'_>, report: &mut Report) {
    rules::within(weight, 1..=100, "must be in the range 1-100", report);
}

fn pod_term(term: PodAffinityTerm<'_>, report: &mut Report) {
    for namespace in term.namespaces() {
        report.spelling(namespace.reported_at(term.place().child("namespace")), names::dns_label);
    }
    let (matching, mismatching) = (term.match_label_keys(), term.mismatch_label_keys());
    label_keys(matching, term.label_selector(), report);
    label_keys(mismatching, term.label_selector(), report);
    merged_once(matching, term.label_selector().or_zero(), term.place(), report);
    let opposite: HashSet<_> = mismatching.values().collect();
    for key in matching.iter().filter(|key| opposite.contains(key.get())) {
        report.invalid(key, "exists in both matchLabelKeys and mismatchLabelKeys");
    }
    rules::require_because(term.topology_key(), "can not be empty", report);
    report.spelling(term.topology_key(), names::qualified_name);
}

fn label_keys<'a>(keys: Seq<'a, Str<'a>>, selector: Opt<'a, LabelSelector<'a>>, report: &mut Report) {
    if !keys.is_empty() && !selector.is_set() {
        return report.forbidden(keys, "must not be specified when labelSelector is not set");
    }
    keys.iter().for_each(|key| report.spelling(key, names::qualified_name));
}

/// A new pod's keys are merged into its selector, so a key is there twice if the selector already had it.
fn merged_once<'a>(keys: Seq<'a, Str<'a>>, selector: LabelSelector<'a>, at: impl Located<'a>, report: &mut Report) {
    let positions: HashMap<_, _> = keys.values().zip(0..).collect();
    let mut seen: HashSet<_> = selector.match_labels().keys().collect();
    for key in selector.match_expressions().iter().map(|expression| expression.key()) {
        if let (false, Some(index)) = (seen.insert(key.get()), positions.get(key.get())) {
            report
                .invalid(key.reported_at(at.place().index(*index)), "exists in both matchLabelKeys and labelSelector");
        }
    }
}

fn spread(scope: Scope<'_>, report: &mut Report) {
    let constraints = scope.spec.topology_spread_constraints();
    let identity = |one| (TopologySpreadConstraint::topology_key(one).get(), one.when_unsatisfiable().get());
    let last: HashMap<_, _> = constraints.iter().map(identity).zip(0..).collect();
    for (index, constraint) in constraints.iter().enumerate() {
        let (key, action) = identity(constraint);
        for count in [Some(constraint.max_skew()), constraint.min_domains().some()].into_iter().flatten() {
            rules::within(count, 1..=i64::MAX, "must be greater than zero", report);
        }
        rules::require_because(constraint.topology_key(), "can not be empty", report);
        report.one_of(constraint.when_unsatisfiable(), &["DoNotSchedule", "ScheduleAnyway"]);
        if last.get(&(key, action)) != Some(&index) {
            report.duplicate_value(
                constraint.place().child("{topologyKey, whenUnsatisfiable}"),
                format!("{{{key}, {action}}}"),
            );
        }
        if constraint.min_domains().is_set() && action != "DoNotSchedule" {
            let detail = format!("can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {action}");
            report.invalid(constraint.min_domains(), detail);
        }
        for policy in [constraint.node_affinity_policy(), constraint.node_taints_policy()].into_iter().flatten() {
            report.one_of(policy, &["Honor", "Ignore"]);
        }
        label_keys(constraint.match_label_keys(), constraint.label_selector(), report);
        merged_once(constraint.match_label_keys(), constraint.label_selector().or_zero(), constraint, report);
    }
    scope.ratchet(report, |spec, report| {
        report.check(
            spec.topology_spread_constraints().iter().flat_map(|one| one.label_selector()),
            rules::label_selector,
        );
    });
}

/// Turns the label keys in a new pod's terms and constraints into requirements on the values that the pod has.
pub(super) fn merge_label_keys(pod: &mut PodMut<'_>, cx: &Context<'_>) {
    let labels = pod.view().metadata().labels().as_value().clone();
    let merge = |selector: Option<LabelSelectorMut<'_>>, keys: &Value, operator: &str| {
        let Some(mut selector) = selector else { return };
        for key in keys.items().iter().filter_map(Value::as_str) {
            if let Some(value) = Dict::<Str<'_>>::of(&labels).lookup(key) {
                selector.match_expressions().push(value!({"key": key, "operator": operator, "values": (vec![value])}));
            }
        }
    };
    let merge_term = |mut term: PodAffinityTermMut<'_>| {
        let keys =
            [term.view().match_label_keys(), term.view().mismatch_label_keys()].map(|keys| keys.as_value().clone());
        merge(term.label_selector().some(), &keys[0], "In");
        merge(term.label_selector().some(), &keys[1], "NotIn");
    };
    let merge_terms = |mut terms: PodAffinityMut<'_>| {
        terms.required_during_scheduling_ignored_during_execution().into_iter().for_each(merge_term);
        for mut preferred in terms.preferred_during_scheduling_ignored_during_execution() {
            merge_term(preferred.pod_affinity_term());
        }
    };
    let mut spec = pod.spec();
    if let Some(mut affinity) = spec.affinity().some() {
        affinity.pod_affinity().some().into_iter().for_each(merge_terms);
        affinity
            .pod_anti_affinity()
            .some()
            .into_iter()
            .for_each(|mut terms| merge_terms(Editor::edit(terms.value_mut())));
    }
    if cx.profile.has(Gate::MatchLabelKeysInPodTopologySpreadSelectorMerge) {
        for mut constraint in spec.topology_spread_constraints() {
            let keys = constraint.view().match_label_keys().as_value().clone();
            merge(constraint.label_selector().some(), &keys, "In");
        }
    }
}
