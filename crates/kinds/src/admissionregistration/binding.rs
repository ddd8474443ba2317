//! ValidatingAdmissionPolicyBinding.

use std::collections::HashSet;

use keelson_api::Profile;
use keelson_api::admissionregistration::v1::{
    ParamRef, ValidatingAdmissionPolicyBinding as Binding, ValidatingAdmissionPolicyBindingMut as BindingMut,
};
use keelson_api::meta::v1::LabelSelector;
use keelson_object::view::Seq;

use super::matching::{default_resources, validate_resources};
use crate::prelude::*;

pub(super) struct Bindings;

impl Strategy for Bindings {
    type Kind = Binding<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("PolicyName", "The policy that it puts in force."),
        Column::text("ParamRef", "The objects that are the policy's parameters."),
        Column::AGE,
    ];

    fn default(mut binding: BindingMut<'_>, _: &Profile) {
        binding.spec().match_resources().some().into_iter().for_each(default_resources);
    }

    fn validate(binding: Binding<'_>, _: Option<Binding<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate(binding.metadata(), names::dns_subdomain, report);
        let spec = binding.spec();
        rules::required_name(spec.policy_name(), names::dns_subdomain, report);
        report.check(spec.param_ref(), validate_parameters);
        report.check(spec.match_resources(), validate_resources);
        validate_actions(spec.validation_actions(), report);
    }

    fn row(binding: Binding<'_>, now: Time) -> Row {
        let parameters = binding.spec().param_ref().or_zero();
        let shown = match (parameters.namespace().get(), parameters.name().get()) {
            (_, "") => parameters.selector().some().map_or("<unset>".into(), print_as_go),
            ("", name) => format!("*/{name}"),
            (namespace, name) => format!("{namespace}/{name}"),
        };
        row![binding.metadata().name(), binding.spec().policy_name(), shown, age(binding.metadata(), now)]
    }
}

/// The reference's table shows the selector's Go value.
fn print_as_go(selector: LabelSelector<'_>) -> String {
    let labels: String = selector.match_labels().iter().map(|(key, value)| format!("{key}: {value},")).collect();
    let expressions = selector.match_expressions().iter().map(|one| {
        let values = one.values().values().collect::<Vec<_>>().join(" ");
        format!("LabelSelectorRequirement{{Key:{},Operator:{},Values:[{values}],}},", one.key(), one.operator())
    });
    let expressions: String = expressions.collect();
    format!(
        "&LabelSelector{{MatchLabels:map[string]string{{{labels}}},MatchExpressions:[]LabelSelectorRequirement{{{expressions}}},}}"
    )
}

fn validate_parameters(parameters: ParamRef<'_>, report: &mut Report) {
    const EXCLUSIVE: &str = "name and selector are mutually exclusive";
    let (name, selector) = (parameters.name(), parameters.selector());
    report.spelling(name, names::path_segment);
    report.check(selector, rules::label_selector);
    match (name.is_empty(), selector.is_set()) {
        (true, false) => report.required(parameters, "one of name or selector must be specified"),
        (false, true) => [name.place(), selector.place()].into_iter().for_each(|at| report.forbidden(at, EXCLUSIVE)),
        _ => {}
    }
    rules::required_choice(parameters.parameter_not_found_action().or_zero(), &["Deny", "Allow"], report);
}

fn validate_actions(actions: Seq<'_, Str<'_>>, report: &mut Report) {
    rules::require_because(actions, "at least one validation action is required", report);
    let mut seen = HashSet::new();
    for action in actions {
        report.one_of(action, &["Audit", "Deny", "Warn"]);
        report.unique(&mut seen, action.get(), action);
    }
    if seen.contains("Deny") && seen.contains("Warn") {
        let reason =
            "repeating the same validation failure information in the API response and headers serves no purpose";
        report.invalid(actions, format_args!("must not contain both Deny and Warn ({reason})"));
    }
}
