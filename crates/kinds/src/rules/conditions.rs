//! The rules for the standard `meta/v1` conditions.

use std::collections::HashSet;

use keelson_api::meta::v1::Condition;
use keelson_object::names;
use keelson_object::view::{Report, Seq, View};

const MAX_REASON_BYTES: usize = 1024;
const MAX_MESSAGE_BYTES: usize = 32 << 10;
const REASON_RULE: &str = "a condition reason must start with alphabetic character, optionally followed by a string of \
    alphanumeric characters or '_,:', and must end with an alphanumeric character or '_' (e.g. 'my_name',  or 'MY_NAME',  \
    or 'MyName',  or 'ReasonA,ReasonB',  or 'ReasonA:ReasonB', regex used for validation is \
    '[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?')";

/// A list of conditions, each of its own type.
pub fn conditions<'a>(conditions: Seq<'a, Condition<'a>>, report: &mut Report) {
    let mut types = HashSet::new();
    for condition in conditions {
        report.unique(&mut types, condition.type_().get(), condition.type_());
        report.spelling(condition.type_(), names::qualified_name);
        report.one_of(condition.status(), &["False", "True", "Unknown"]);
        if condition.observed_generation() < 0 {
            report.invalid(condition.observed_generation(), "must be greater than or equal to zero");
        }
        if condition.last_transition_time().is_zero() {
            report.required(condition.last_transition_time(), "");
        }
        let reason = condition.reason();
        if report.require(reason) && !is_reason(&reason) {
            report.invalid(reason, REASON_RULE);
        }
        for (text, limit) in [(reason, MAX_REASON_BYTES), (condition.message(), MAX_MESSAGE_BYTES)] {
            if text.len() > limit {
                report.too_long(text, limit);
            }
        }
    }
}

fn is_reason(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with([',', ':'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_,:".contains(c))
}
