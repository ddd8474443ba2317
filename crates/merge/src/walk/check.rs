//! Whether a document fits its schema well enough to be merged. Null fits everything.

use std::collections::BTreeSet;
use std::fmt::Display;

use keelson_object::{Map, Value};

use crate::fields::Step;
use crate::go::{Literal, Plain};
use crate::schema::{ListShape, MapShape, Scalar, Shape};

const MAX_REPORT_BYTES: usize = 1 << 16;

/// Whether a list may hold one identity twice.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Duplicates {
    Allowed,
    Refused,
}

pub(crate) fn check(value: &Value, shape: Shape<'_>, duplicates: Duplicates) -> Result<(), String> {
    let mut checker = Checker { duplicates, path: Vec::new(), errors: Vec::new(), report_bytes: 0 };
    checker.value(value, shape);
    match checker.errors.as_slice() {
        [] => Ok(()),
        [only] => Err(only.clone()),
        several => Err(format!("errors:\n  {}", several.join("\n  "))),
    }
}

struct Checker {
    duplicates: Duplicates,
    path: Vec<Step>,
    errors: Vec<String>,
    report_bytes: usize,
}

impl Checker {
    fn report(&mut self, what: impl Display) {
        if self.report_bytes < MAX_REPORT_BYTES {
            let path: String = self.path.iter().map(Step::to_string).collect();
            let error = if path.is_empty() { what.to_string() } else { format!("{path}: {what}") };
            self.report_bytes += error.len();
            self.errors.push(error);
        }
    }

    fn value(&mut self, value: &Value, shape: Shape<'_>) {
        match (shape, value) {
            (_, Value::Null) | (Shape::Map(MapShape { deduced: true, .. }), _) => {}
            (Shape::Map(map), Value::Map(entries)) => self.map(entries, map),
            (Shape::List(list), Value::List(items)) => self.list(items, list),
            (Shape::Map(_), _) => self.expected("map", value),
            (Shape::List(_), _) => self.expected("list", value),
            (Shape::Scalar(scalar), _) => self.scalar(value, scalar),
        }
    }

    fn expected(&mut self, what: &str, found: &Value) {
        self.report(format_args!("expected {what}, got &{{{}}}", Plain(found)));
    }

    fn scalar(&mut self, value: &Value, scalar: Scalar) {
        match scalar {
            Scalar::String if value.as_str().is_none() => {
                self.report(format_args!("expected string, got &value.valueUnstructured{{Value:{}}}", Literal(value)));
            }
            Scalar::Number if value.as_float().is_none() => {
                self.report(format_args!("expected numeric (int or float), got {}", value.go_type_name()));
            }
            Scalar::Bool if value.as_bool().is_none() => self.expected("boolean", value),
            Scalar::Untyped if matches!(value, Value::List(_) | Value::Map(_)) => self.expected("any scalar", value),
            _ => {}
        }
    }

    fn map(&mut self, entries: &Map, map: MapShape<'_>) {
        for (key, value) in entries {
            self.path.push(Step::Field(key.clone()));
            let shape = map.entry(key);
            match shape {
                Some(shape) => self.value(value, shape),
                None => self.report("field not declared in schema"),
            }
            self.path.pop();
            if shape.is_none() {
                return;
            }
        }
    }

    fn list(&mut self, items: &[Value], list: ListShape<'_>) {
        let (atomic, mut seen) = (Shape::List(list).is_atomic(), BTreeSet::new());
        for (index, item) in (0..).zip(items) {
            let step = match if atomic { Ok(Step::Index(index)) } else { list.identify(item) } {
                Ok(step) => step,
                Err(why) => return self.report(format_args!("element {index}: {why}")),
            };
            if !atomic && self.duplicates == Duplicates::Refused && !seen.insert(step.clone()) {
                self.report(format_args!("duplicate entries for key {step}"));
            }
            self.path.push(step);
            self.value(item, list.item());
            self.path.pop();
        }
    }
}
