//! The names of a custom resource.

use keelson_api::apiextensions::v1::CustomResourceDefinitionNames;
use keelson_object::names;
use keelson_object::view::{Report, Str};

/// The names that are given. Which must be is up to the caller.
pub fn validate(names: CustomResourceDefinitionNames<'_>, report: &mut Report) {
    let given = |name: &Str<'_>| !name.is_empty();
    report.check([names.plural(), names.singular()].into_iter().filter(given), label);
    for kind in [names.kind(), names.list_kind()].into_iter().filter(given) {
        report.spelling(kind, kind_faults);
    }
    report.check(names.short_names(), label);
    if !names.kind().is_empty() && names.kind() == names.list_kind() {
        report.invalid(names.list_kind(), "kind and listKind may not be the same");
    }
    report.check(names.categories(), label);
}

/// An RFC 1035 label, with all its faults in one error.
pub fn label(name: Str<'_>, report: &mut Report) {
    report.spelling(name, |name| joined("", names::dns_1035_label(name)));
}

/// What is wrong with the name of a kind, in at most one message.
pub fn kind_faults(kind: &str) -> Vec<String> {
    joined("may have mixed case, but should otherwise match: ", names::dns_1035_label(&kind.to_lowercase()))
}

pub fn joined(opening: &str, faults: Vec<String>) -> Vec<String> {
    if faults.is_empty() { faults } else { vec![format!("{opening}{}", faults.join(","))] }
}
