//! Selects objects by their labels.

use std::fmt;

use super::{SelectorError, label_syntax, write_joined};
use crate::{Quoted, Text, Value, names};

/// No more faulty values than this are named for one requirement.
const MAX_REPORTED: usize = 100;

/// How a requirement compares a label with its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// `key=value`
    Equals,
    /// `key==value`, which differs from `=` only in how it prints.
    DoubleEquals,
    /// `key!=value`, which holds when the label is missing.
    NotEquals,
    /// `key in (a,b)`
    In,
    /// `key notin (a,b)`, which holds when the label is missing.
    NotIn,
    /// `key`
    Exists,
    /// `!key`
    DoesNotExist,
    /// `key>1`
    GreaterThan,
    /// `key<1`
    LessThan,
}

/// A valid condition on one label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    key: Text,
    operator: Operator,
    values: Vec<Text>,
}

impl Requirement {
    /// Checks the key, the values, and that their number suits the operator.
    pub fn new(
        key: impl Into<Text>,
        operator: Operator,
        values: impl IntoIterator<Item = impl Into<Text>>,
    ) -> Result<Self, SelectorError> {
        Self { key: key.into(), operator, values: values.into_iter().map(Into::into).collect() }.checked()
    }

    fn checked(mut self) -> Result<Self, SelectorError> {
        use Operator::*;
        let mut faults = Vec::from_iter(invalid("key", &self.key, names::qualified_name(&self.key)));
        let count = self.values.len();
        let miscount = match self.operator {
            In | NotIn if count == 0 => Some("for 'in', 'notin' operators, values set can't be empty"),
            Equals | DoubleEquals | NotEquals if count != 1 => {
                Some("exact-match compatibility requires one single value")
            }
            Exists | DoesNotExist if count != 0 => Some("values set must be empty for exists and does not exist"),
            GreaterThan | LessThan if count != 1 => Some("for 'Gt', 'Lt' operators, exactly one value is required"),
            _ => None,
        };
        if let Some(rule) = miscount {
            let values = if count == 0 { Value::Null } else { self.values.iter().collect() };
            faults.push(format!("values: Invalid value: {values}: {rule}"));
        }
        let values = || self.values.iter().enumerate();
        if matches!(self.operator, GreaterThan | LessThan) {
            let rule = "for 'Gt', 'Lt' operators, the value must be an integer";
            let others = values().filter(|(_, value)| value.parse::<i64>().is_err()).take(MAX_REPORTED);
            faults.extend(
                others.filter_map(|(at, value)| invalid(format_args!("values[{at}]"), value, vec![rule.into()])),
            );
        }
        let bad_value = |(at, value): (usize, &Text)| {
            invalid(format_args!("values[{at}][{}]", self.key), value, names::label_value(value))
        };
        faults.extend(values().filter_map(bad_value).take(MAX_REPORTED));
        match &faults[..] {
            [] => {
                self.values.sort_unstable();
                Ok(self)
            }
            [fault] => Err(SelectorError(fault.clone())),
            _ => Err(SelectorError(format!("[{}]", faults.join(", ")))),
        }
    }

    /// The label's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The comparison.
    pub fn operator(&self) -> Operator {
        self.operator
    }

    /// The values, sorted.
    pub fn values(&self) -> &[Text] {
        &self.values
    }

    fn holds_for(&self, label: Option<&str>) -> bool {
        let listed = || label.is_some_and(|label| self.values.binary_search_by(|own| own.as_str().cmp(label)).is_ok());
        let order = || Some(label?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator {
            Operator::Equals | Operator::DoubleEquals | Operator::In => listed(),
            Operator::NotEquals | Operator::NotIn => !listed(),
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
            Operator::GreaterThan => order().is_some_and(|order| order.is_gt()),
            Operator::LessThan => order().is_some_and(|order| order.is_lt()),
        }
    }
}

pub(super) fn invalid(path: impl fmt::Display, value: &str, faults: Vec<String>) -> Option<String> {
    (!faults.is_empty()).then(|| format!("{path}: Invalid value: {}: {}", Quoted(value), faults.join("; ")))
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (before, between, after) = match self.operator {
            Operator::Equals => ("", "=", ""),
            Operator::DoubleEquals => ("", "==", ""),
            Operator::NotEquals => ("", "!=", ""),
            Operator::In => ("", " in (", ")"),
            Operator::NotIn => ("", " notin (", ")"),
            Operator::Exists => ("", "", ""),
            Operator::DoesNotExist => ("!", "", ""),
            Operator::GreaterThan => ("", ">", ""),
            Operator::LessThan => ("", "<", ""),
        };
        write!(f, "{before}{}{between}", self.key)?;
        write_joined(f, &self.values)?;
        f.write_str(after)
    }
}

/// Requirements that must all hold. The default selects everything; collect requirements to build one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LabelSelector(Vec<Requirement>);

impl LabelSelector {
    /// The labels that must have one certain value, each with that value.
    pub fn required(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|one| match (one.operator, &one.values[..]) {
            (Operator::Equals | Operator::DoubleEquals | Operator::In, [value]) => {
                Some((one.key.as_str(), value.as_str()))
            }
            _ => None,
        })
    }

    /// Parses `tier in (web,db),!canary,team=a`.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        label_syntax::parse(text).map(Self::from_iter).map_err(SelectorError)
    }

    /// The requirements, sorted by key.
    pub fn requirements(&self) -> &[Requirement] {
        &self.0
    }

    /// Whether this selects everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether an object with these labels is selected.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|requirement| requirement.holds_for(label(&requirement.key)))
    }
}

impl FromIterator<Requirement> for LabelSelector {
    fn from_iter<I: IntoIterator<Item = Requirement>>(requirements: I) -> Self {
        let mut requirements = Vec::from_iter(requirements);
        requirements.sort_by(|a, b| a.key.cmp(&b.key));
        Self(requirements)
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_joined(f, &self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_selects_what_it_should() {
        let labels = |key: &str| [("tier", "web"), ("n", "5")].iter().find(|label| label.0 == key).map(|label| label.1);
        let selects = |text| LabelSelector::parse(text).unwrap().matches(labels);
        for text in ["", "tier", "!x", "tier==web", "x!=a", "x notin (a)", "tier in (web,db)", "n>4,n<6"] {
            assert!(selects(text), "{text}");
        }
        for text in ["x", "!tier", "x=", "tier!=web", "tier in ()", "n>5", "tier<9", "x<9", "tier,x"] {
            assert!(!selects(text), "{text}");
        }
    }

    #[test]
    fn a_selector_prints_sorted() {
        let selector = LabelSelector::parse(" z in(b, a,b,) ,!y,in = notin,a>1").unwrap();
        assert_eq!(selector.to_string(), "a>1,in=notin,!y,z in (,a,b)");
    }

    #[test]
    fn the_number_of_values_must_suit_the_operator() {
        let error = Requirement::new("a", Operator::Exists, ["b"]).unwrap_err().to_string();
        assert_eq!(error, r#"values: Invalid value: ["b"]: values set must be empty for exists and does not exist"#);
    }
}
