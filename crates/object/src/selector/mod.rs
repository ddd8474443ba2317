//! Label selectors and field selectors, in the syntax of query strings.

mod field;
mod label;
mod label_syntax;

pub use field::{FieldSelector, Term};
pub use label::{LabelSelector, Operator, Requirement};

/// A selector is malformed. The text is the reference's.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct SelectorError(String);

fn write_joined(f: &mut std::fmt::Formatter<'_>, parts: &[impl std::fmt::Display]) -> std::fmt::Result {
    parts.iter().enumerate().try_for_each(|(index, part)| write!(f, "{}{part}", if index > 0 { "," } else { "" }))
}
