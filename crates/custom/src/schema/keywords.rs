//! Validates a value by the OpenAPI keywords of its schema.

use std::collections::HashSet;
use std::fmt::Display;

use keelson_cel::regex::Regex;
use keelson_object::view::Report;
use keelson_object::{FieldError, FieldErrorKind as Kind, Map, Quoted, Value};

use super::history::{FormerItems, former_entry};
use super::{Additional, Bounds, Limits, Node, Pattern, Type};
use crate::trail::Trail;

/// The work that one object may take: about a step for each value that a keyword looks at. Junctors, enumerations and
/// patterns multiply the size of the object by that of the schema.
const MAX_STEPS: usize = 100_000_000;
const MAX_FAULTS: usize = 10_000;
/// A pattern is charged its worst case, which is far from the usual one.
const PATTERN_STEPS_PER_STEP: usize = 16;
/// The largest integer up to which a float holds every integer.
const MAX_EXACT_FLOAT: f64 = 9_007_199_254_740_991.0;

impl Node {
    /// Validates a value that lies at `base`. What is wrong in a part that equals its `old` state is let through.
    pub fn check_keywords(&self, value: &Value, old: Option<&Value>, base: &Trail<'_>, report: &mut Report) {
        let mut check = Check { base, faults: Vec::new(), steps: 0, visited: 0 };
        check.value(self, value, old, &Trail::Root);
        if check.steps > MAX_STEPS {
            let detail = "validating the object against its schema takes too much work";
            return report.push(|| FieldError::new(Kind::TooLong, base.path(), detail));
        }
        let mut seen = HashSet::new();
        check.faults.iter().filter(|fault| seen.insert(*fault)).for_each(|fault| report.push(|| fault.clone()));
    }
}

/// Messages name a value by its path from `base`, and the fields of errors by its whole path.
struct Check<'a> {
    base: &'a Trail<'a>,
    faults: Vec<FieldError>,
    steps: usize,
    /// Of the alternatives that fail, the one that looked at the most values is reported.
    visited: usize,
}

impl Check<'_> {
    fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_add(steps);
        self.steps <= MAX_STEPS
    }

    fn fault(&mut self, at: &Trail<'_>, build: impl FnOnce(String) -> FieldError) {
        if self.faults.len() < MAX_FAULTS && self.steps <= MAX_STEPS {
            let path =
                if matches!(at, Trail::Root) { self.base.path() } else { self.base.field(&at.to_string()).path() };
            let fault = build(path);
            self.spend(fault.path.len() + fault.detail.len() + fault.shown.as_ref().map_or(0, String::len));
            self.faults.push(fault);
        }
    }

    fn invalid(&mut self, at: &Trail<'_>, shown: impl Into<Value>, rule: impl Display) {
        self.fault(at, |path| FieldError::invalid(path, shown, format_args!("{at} in body {rule}")));
    }

    fn mistyped(&mut self, at: &Trail<'_>, wanted: &str, found: &str) {
        self.fault(at, |path| {
            let detail = format!("{at} in body must be of type {wanted}: {}", Quoted(found));
            FieldError::new(Kind::TypeInvalid, path, detail).showing(&found.into())
        });
    }

    fn value(&mut self, node: &Node, value: &Value, old: Option<&Value>, at: &Trail<'_>) {
        if !self.spend(1) {
            return;
        }
        self.visited += 1;
        let before = self.faults.len();
        self.ty(node, value, at);
        if let Some(limits) = &node.limits {
            self.limits(limits, value, at);
        }
        match (value, node.items()) {
            (Value::List(items), Some(item_node)) => {
                let former = FormerItems::new(node, old);
                for (index, item) in items.iter().enumerate() {
                    self.value(item_node, item, former.of(index, item), &at.index(index));
                }
            }
            (Value::Map(map), _) => self.entries(node, map, old, at),
            _ => {}
        }
        if self.faults.len() > before && old.is_some_and(|old| node.is_unchanged(value, old)) {
            self.faults.truncate(before);
        }
    }

    fn ty(&mut self, node: &Node, value: &Value, at: &Trail<'_>) {
        let (found, width) = match (node.ty, value) {
            (Type::Any, _)
            | (Type::Array, Value::List(_))
            | (Type::Boolean, Value::Bool(_))
            | (Type::Integer | Type::IntOrString | Type::Number, Value::Int(_))
            | (Type::Number, Value::Float(_))
            | (Type::Object, Value::Map(_))
            | (Type::String | Type::IntOrString, Value::Str(_)) => return,
            (_, Value::Null) if node.nullable => return,
            (Type::Integer | Type::IntOrString, Value::Float(number)) if is_whole(*number) => return,
            (_, Value::Null) => ("null", None),
            (_, Value::Bool(_)) => ("boolean", Some("")),
            (_, Value::Int(_)) => ("integer", Some("int64")),
            (_, Value::Float(_)) => ("number", Some("float64")),
            (_, Value::Str(_)) => ("string", None),
            (_, Value::List(_)) => ("array", None),
            (_, Value::Map(_)) => ("object", Some("")),
        };
        match (node.limits.as_ref().and_then(|limits| limits.format.as_ref()), width) {
            (Some((format, _)), Some(width)) => self.mistyped(at, format, width),
            _ => self.mistyped(at, node.ty.name(), found),
        }
    }

    fn entries(&mut self, node: &Node, map: &Map, old: Option<&Value>, at: &Trail<'_>) {
        if !self.spend(map.len() + node.required.len()) {
            return;
        }
        for (key, value) in map {
            match (node.entry(key), &node.additional) {
                (Some(child), _) => self.value(child, value, former_entry(old, key), &at.field(key)),
                (None, Additional::Allowed(false)) => self.fault(at, |path| {
                    FieldError::invalid(path, key, format_args!("{at}.{key} in body is a forbidden property"))
                }),
                _ => {}
            }
        }
        for name in node.required.iter().filter(|name| !map.contains_key(name)) {
            self.fault(&at.field(name), |path| FieldError::new(Kind::Required, path, ""));
        }
    }

    fn limits(&mut self, limits: &Limits, value: &Value, at: &Trail<'_>) {
        if !value.is_null() {
            self.junctors(limits, value, at);
        }
        match value {
            Value::Str(text) => self.text(limits, text, at),
            Value::Int(_) | Value::Float(_) => self.number(limits, value, at),
            Value::List(items) => self.count(limits.items, items.len(), "items", at),
            Value::Map(map) => self.count(limits.properties, map.len(), "properties", at),
            _ => {}
        }
        let choices = limits.choices.items();
        let is_chosen = |choice: &Value| match (choice, value) {
            (Value::Int(_), Value::Float(_)) | (Value::Float(_), Value::Int(_)) => {
                choice.as_float() == value.as_float()
            }
            _ => choice == value && !value.is_null(),
        };
        if !choices.is_empty() && self.spend(choices.len()) && !choices.iter().any(is_chosen) {
            let spelled = |choice: &Value| choice.as_str().map_or_else(|| choice.to_string(), String::from);
            self.fault(at, |path| {
                FieldError::not_supported(path, value, &choices.iter().map(spelled).collect::<Vec<_>>())
            });
        }
    }

    fn count(&mut self, (least, most): Bounds, count: usize, what: &str, at: &Trail<'_>) {
        if let Some(least) = least.filter(|least| (count as i64) < *least) {
            self.invalid(at, count, format_args!("should have at least {least} {what}"));
        }
        if let Some(most) = most.filter(|most| count as i64 > *most) {
            let detail = at_most("must have at most", most, "item", "has too many items");
            self.fault(at, |path| FieldError::new(Kind::TooMany, path, detail).showing(&count.into()));
        }
    }

    fn text(&mut self, limits: &Limits, text: &str, at: &Trail<'_>) {
        if !self.spend(text.len() / 8) {
            return;
        }
        let length = || text.chars().count() as i64;
        if let Some(most) = limits.length.1.filter(|most| length() > *most) {
            let detail = at_most("may not be more than", most, "byte", "value is too long");
            self.fault(at, |path| FieldError::new(Kind::TooLong, path, detail));
        } else if let Some(least) = limits.length.0.filter(|least| length() < *least) {
            self.invalid(at, text, format_args!("should be at least {least} chars long"));
        } else if let Some(pattern) = limits.pattern.as_ref().filter(|pattern| !self.matches(pattern, text)) {
            self.invalid(at, text, format_args!("should match '{}'", pattern.source));
        }
        if let Some((format, _)) = limits.format.as_ref().filter(|(_, is_valid)| !is_valid(text)) {
            self.mistyped(at, format, text);
        }
    }

    fn matches(&mut self, pattern: &Pattern, text: &str) -> bool {
        pattern.regex.get_or_init(|| Regex::new(&pattern.source).ok()).as_ref().is_some_and(|regex| {
            self.spend(text.len().saturating_mul(regex.steps_per_byte()) / PATTERN_STEPS_PER_STEP)
                && regex.is_match(text)
        })
    }

    fn number(&mut self, limits: &Limits, value: &Value, at: &Trail<'_>) {
        let number = value.as_float().unwrap_or_default();
        match limits.multiple_of {
            Some(factor) if factor <= 0.0 => self.fault(at, |path| {
                let detail = format!("factor MultipleOf declared for {at} must be positive: {}", Value::from(factor));
                FieldError::invalid(path, factor, detail)
            }),
            Some(factor) if !is_multiple(value, factor) => {
                self.invalid(at, value, format_args!("should be a multiple of {}", Value::from(factor)));
            }
            _ => {}
        }
        for (bound, side, outside) in [
            (limits.minimum, "greater", std::cmp::Ordering::Less),
            (limits.maximum, "less", std::cmp::Ordering::Greater),
        ] {
            let Some((bound, is_exclusive)) = bound else { continue };
            // The reference compares an integer with the whole part of the bound.
            let (order, bound) = match value.as_int() {
                Some(integer) => (Some(integer.cmp(&(bound as i64))), Value::Int(bound as i64)),
                None => (number.partial_cmp(&bound), bound.into()),
            };
            if order.is_some_and(|order| order == outside || (is_exclusive && order.is_eq())) {
                let or_equal = if is_exclusive { "" } else { " or equal to" };
                self.invalid(at, value, format_args!("should be {side} than{or_equal} {bound}"));
            }
        }
    }

    /// The faults of a value by one alternative, and how far that got.
    fn attempt(&mut self, node: &Node, value: &Value, at: &Trail<'_>) -> (usize, Vec<FieldError>) {
        let (outer, visited) = (std::mem::take(&mut self.faults), self.visited);
        self.value(node, value, None, at);
        (self.visited - visited, std::mem::replace(&mut self.faults, outer))
    }

    /// The number of alternatives that hold, counted up to `enough`, and the faults of the one that came closest.
    fn alternatives(
        &mut self,
        nodes: &[Node],
        enough: usize,
        value: &Value,
        at: &Trail<'_>,
    ) -> (usize, Vec<FieldError>) {
        let (mut valid, mut closest) = (0, (0, Vec::new()));
        for node in nodes {
            if valid == enough || self.steps > MAX_STEPS {
                break;
            }
            match self.attempt(node, value, at) {
                (_, faults) if faults.is_empty() => valid += 1,
                attempt if attempt.0 > closest.0 => closest = attempt,
                _ => {}
            }
        }
        (valid, closest.1)
    }

    fn junctor_fault(&mut self, at: &Trail<'_>, rule: impl Display, causes: Vec<FieldError>) {
        self.fault(&Trail::Root, |path| {
            FieldError::invalid(path, "", format_args!("{} {rule}", Quoted(&at.to_string())))
        });
        let room = MAX_FAULTS.saturating_sub(self.faults.len());
        self.faults.extend(causes.into_iter().take(room));
    }

    fn junctors(&mut self, limits: &Limits, value: &Value, at: &Trail<'_>) {
        const ONE: &str = "must validate one and only one schema (oneOf). Found";
        if let (false, (0, causes)) = (limits.any_of.is_empty(), self.alternatives(&limits.any_of, 1, value, at)) {
            self.junctor_fault(at, "must validate at least one schema (anyOf)", causes);
        }
        match self.alternatives(&limits.one_of, usize::MAX, value, at) {
            (0, causes) if !limits.one_of.is_empty() => {
                self.junctor_fault(at, format_args!("{ONE} none valid"), causes)
            }
            (valid @ 2.., _) => self.junctor_fault(at, format_args!("{ONE} {valid} valid alternatives"), Vec::new()),
            _ => {}
        }
        let (mut failed, mut causes) = (0, Vec::new());
        for node in &limits.all_of {
            if self.steps > MAX_STEPS {
                return;
            }
            let faults = self.attempt(node, value, at).1;
            failed += usize::from(!faults.is_empty());
            causes.extend(faults);
        }
        if failed > 0 {
            let none = if failed == limits.all_of.len() { ". None validated" } else { "" };
            self.junctor_fault(at, format_args!("must validate all the schemas (allOf){none}"), causes);
        }
        if limits.not.as_ref().is_some_and(|node| self.attempt(node, value, at).1.is_empty()) {
            self.junctor_fault(at, "must not validate the schema (not)", Vec::new());
        }
    }
}

fn at_most(opening: &str, limit: i64, unit: &str, if_negative: &str) -> String {
    match limit {
        ..=-1 => if_negative.into(),
        1 => format!("{opening} 1 {unit}"),
        _ => format!("{opening} {limit} {unit}s"),
    }
}

fn is_whole(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() <= MAX_EXACT_FLOAT
}

fn is_multiple(value: &Value, factor: f64) -> bool {
    const TOLERANCE: f64 = 1e-9;
    match value.as_int() {
        Some(integer) if is_whole(factor) => integer % factor as i64 == 0,
        _ => {
            let quotient = value.as_float().unwrap_or_default() / factor;
            quotient.abs() <= MAX_EXACT_FLOAT && (quotient - quotient.round()).abs() <= quotient.abs() * TOLERANCE
        }
    }
}
