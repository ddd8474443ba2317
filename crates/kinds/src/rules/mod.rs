//! Rules that several kinds share. Each takes a view and a report, so it fits [`Report::check`].

mod conditions;
pub mod metadata;
mod selector;

pub use conditions::conditions;
use keelson_object::view::{Int, Report};
pub use selector::{
    Leniency, label_selector, label_selector_with, labels_as_selector, print_labels, print_selector, to_selector,
};

/// A count or a length of time.
pub fn non_negative(number: Int<'_>, report: &mut Report) {
    if number < 0 {
        report.invalid(number, "must be greater than or equal to 0");
    }
}
