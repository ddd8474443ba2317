//! Selects objects by the values of a few fields.

use std::fmt::{self, Write};

use super::{SelectorError, write_joined};
use crate::Text;

/// One comparison, such as `status.phase!=Failed`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    /// The field's path.
    pub field: Text,
    /// The value to compare with, unescaped.
    pub value: Text,
    /// Whether the field must equal the value, or differ from it.
    pub equal: bool,
}

/// Terms that must all hold. The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldSelector {
    /// The terms. Parsing sorts them by their text.
    pub terms: Vec<Term>,
}

impl FieldSelector {
    /// Parses `a=b,c!=d`. Spaces count, and a value escapes `\`, `,` and `=` with a backslash.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        let mut escaped = false;
        let is_separator = |c| {
            let separates = c == ',' && !escaped;
            escaped = c == '\\' && !escaped;
            separates
        };
        let mut parts: Vec<_> = text.split(is_separator).filter(|part| !part.is_empty()).collect();
        parts.sort_unstable();
        let mut terms = Vec::with_capacity(parts.len());
        for part in parts {
            let Some((left, right)) = part.split_once('=') else {
                return Err(SelectorError(format!("invalid selector: '{text}'; can't understand '{part}'")));
            };
            let (field, value, equal) = match left.strip_suffix('!') {
                Some(field) => (field, right, false),
                None => (left, right.strip_prefix('=').unwrap_or(right), true),
            };
            // The reference drops a comparison of nothing with nothing.
            if !field.is_empty() || !value.is_empty() {
                terms.push(Term { field: field.into(), value: unescape(value)?, equal });
            }
        }
        Ok(Self { terms })
    }

    /// Whether this selects everything.
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// The value that a field must have, if a term demands one.
    pub fn requires(&self, field: &str) -> Option<&str> {
        self.terms.iter().find(|term| term.equal && term.field == field).map(|term| term.value.as_str())
    }

    /// Whether an object with these fields is selected. A missing field counts as empty.
    pub fn matches<'a>(&self, field: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.terms.iter().all(|term| (field(&term.field).unwrap_or_default() == term.value) == term.equal)
    }
}

fn unescape(value: &str) -> Result<Text, SelectorError> {
    let invalid = |why: String| Err(SelectorError(format!("invalid field selector: {why}")));
    let (mut plain, mut chars) = (String::new(), value.chars());
    while let Some(c) = chars.next() {
        plain.push(match c {
            '\\' => match chars.next() {
                Some(c @ ('\\' | ',' | '=')) => c,
                other => return invalid(format!("invalid escape sequence: \\{}", String::from_iter(other))),
            },
            ',' | '=' => return invalid(format!("unescaped character in value: {}", u32::from(c))),
            _ => c,
        });
    }
    Ok(plain.into())
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.field, if self.equal { "=" } else { "!=" })?;
        self.value.chars().try_for_each(|c| match c {
            '\\' | ',' | '=' => write!(f, "\\{c}"),
            _ => f.write_char(c),
        })
    }
}

impl fmt::Display for FieldSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_joined(f, &self.terms)
    }
}

#[cfg(test)]
mod tests {
    use super::FieldSelector;

    #[test]
    fn terms_are_sorted_unescaped_and_matched() {
        let selector = FieldSelector::parse(r"z==a\,b,,m!=x,e=,").unwrap();
        assert_eq!(selector.to_string(), r"e=,m!=x,z=a\,b");
        assert_eq!((selector.requires("z"), selector.requires("m")), (Some("a,b"), None));
        assert!(selector.matches(|field| (field == "z").then_some("a,b")));
        assert!(!selector.matches(|_| None));
    }

    #[test]
    fn errors_have_the_words_of_the_reference() {
        for (text, message) in [
            ("a=b,c", "invalid selector: 'a=b,c'; can't understand 'c'"),
            (r"a=\b", r"invalid field selector: invalid escape sequence: \b"),
            ("a=b=c", "invalid field selector: unescaped character in value: 61"),
        ] {
            assert_eq!(FieldSelector::parse(text).unwrap_err().to_string(), message);
        }
    }
}
