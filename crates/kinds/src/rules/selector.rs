//! The LabelSelector struct: its rules, its meaning and how it prints.

use keelson_api::meta::v1::{LabelSelector, LabelSelectorRequirement};
use keelson_object::names;
use keelson_object::selector::{self, Operator, Requirement, SelectorError};
use keelson_object::view::{Dict, Report, Str, View};

/// What an update may keep although it is no longer valid.
#[derive(Clone, Copy, Debug, Default)]
pub struct Leniency {
    /// The values of an expression need not be label values.
    pub any_value: bool,
    /// An unknown operator is accepted.
    pub any_operator: bool,
}

/// A LabelSelector.
pub fn label_selector(selector: LabelSelector<'_>, report: &mut Report) {
    label_selector_with(selector, Leniency::default(), report);
}

/// A LabelSelector, with some rules waived.
pub fn label_selector_with(selector: LabelSelector<'_>, lenient: Leniency, report: &mut Report) {
    super::metadata::labels(selector.match_labels(), report);
    selector.match_expressions().iter().for_each(|expression| selector_requirement(expression, lenient, report));
}

/// One expression of a LabelSelector.
pub fn selector_requirement(expression: LabelSelectorRequirement<'_>, lenient: Leniency, report: &mut Report) {
    selector_operator(expression, lenient, report);
    report.spelling(expression.key(), names::qualified_name);
    if !lenient.any_value {
        expression.values().iter().for_each(|value| report.spelling(value, names::label_value));
    }
}

/// The operator of an expression, and whether it takes values.
pub fn selector_operator(expression: LabelSelectorRequirement<'_>, lenient: Leniency, report: &mut Report) {
    let values = expression.values();
    match expression.operator().get() {
        "In" | "NotIn" if values.is_empty() => {
            report.required(values, "must be specified when `operator` is 'In' or 'NotIn'");
        }
        "Exists" | "DoesNotExist" if !values.is_empty() => {
            report.forbidden(values, "may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
        }
        "In" | "NotIn" | "Exists" | "DoesNotExist" => {}
        _ if lenient.any_operator => {}
        _ => report.invalid(expression.operator(), "not a valid selector operator"),
    }
}

/// What a LabelSelector matches. An empty one matches everything; what an unset one matches is for the caller to say.
pub fn to_selector(selector: LabelSelector<'_>) -> Result<selector::LabelSelector, String> {
    let mut requirements = equalities(selector.match_labels()).map_err(|error| error.to_string())?;
    for expression in selector.match_expressions() {
        let operator = match expression.operator().get() {
            "In" => Operator::In,
            "NotIn" => Operator::NotIn,
            "Exists" => Operator::Exists,
            "DoesNotExist" => Operator::DoesNotExist,
            other => return Err(format!("{} is not a valid label selector operator", keelson_object::Quoted(other))),
        };
        let requirement = Requirement::new(expression.key().get(), operator, expression.values().values());
        requirements.push(requirement.map_err(|error| error.to_string())?);
    }
    Ok(requirements.into_iter().collect())
}

/// The selector that wants each of a set of labels.
pub fn labels_as_selector(labels: Dict<'_, Str<'_>>) -> Result<selector::LabelSelector, SelectorError> {
    equalities(labels).map(|requirements| requirements.into_iter().collect())
}

fn equalities(labels: Dict<'_, Str<'_>>) -> Result<Vec<Requirement>, SelectorError> {
    labels.iter().map(|(key, value)| Requirement::new(key, Operator::Equals, [value.get()])).collect()
}

/// A LabelSelector as a table shows it.
pub fn print_selector(selector: LabelSelector<'_>) -> String {
    match to_selector(selector) {
        _ if selector.is_zero() => "<none>".into(),
        Ok(selector) => selector.to_string(),
        Err(_) => "<error>".into(),
    }
}

/// A set of labels as a table shows it.
pub fn print_labels(labels: Dict<'_, Str<'_>>) -> String {
    let pairs: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    if pairs.is_empty() { "<none>".into() } else { pairs.join(",") }
}
