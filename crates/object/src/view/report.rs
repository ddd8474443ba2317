//! Collects what validation finds.

use std::collections::HashSet;
use std::fmt::Display;
use std::hash::Hash;

use super::{Located, Str, View};
use crate::{FieldError, FieldErrorKind as Kind, Value};

/// Findings past this many bytes of text are dropped: the object is refused either way.
const MAX_BYTES: usize = 8 << 20;

/// Errors and warnings, in the order in which they were found.
#[derive(Debug, Default)]
pub struct Report {
    errors: Vec<FieldError>,
    warnings: Vec<String>,
    error_bytes: usize,
    warning_bytes: usize,
}

impl Report {
    /// The errors so far.
    pub fn errors(&self) -> &[FieldError] {
        &self.errors
    }

    /// The errors and the warnings.
    pub fn into_parts(self) -> (Vec<FieldError>, Vec<String>) {
        (self.errors, self.warnings)
    }

    /// Adds an error, unless the report is full: then it is not even built.
    pub fn push(&mut self, error: impl FnOnce() -> FieldError) {
        if self.error_bytes < MAX_BYTES {
            let error = error();
            self.error_bytes +=
                64 + error.path.len() + error.detail.len() + error.shown.as_ref().map_or(0, String::len);
            self.errors.push(error);
        }
    }

    /// Runs some checks, and tells whether they found no error.
    pub fn passes(&mut self, checks: impl FnOnce(&mut Self)) -> bool {
        let before = self.errors.len();
        checks(self);
        self.errors.len() == before && self.error_bytes < MAX_BYTES
    }

    /// Applies a rule to a view that is set, or to each item of a list.
    pub fn check<V>(&mut self, views: impl IntoIterator<Item = V>, mut rule: impl FnMut(V, &mut Self)) {
        views.into_iter().for_each(|view| rule(view, self));
    }

    /// Applies a rule of [`crate::names`] to a string.
    pub fn spelling(&mut self, text: Str<'_>, rule: impl FnOnce(&str) -> Vec<String>) {
        self.spelling_at(text, text.get(), rule);
    }

    /// Applies a rule of [`crate::names`] to a string that is no field, such as a key.
    pub fn spelling_at<'a>(&mut self, at: impl Located<'a>, text: &str, rule: impl FnOnce(&str) -> Vec<String>) {
        rule(text).into_iter().for_each(|message| self.invalid_value(at, text, message));
    }

    /// The view's value breaks a rule.
    pub fn invalid<'a>(&mut self, view: impl View<'a>, detail: impl Display) {
        self.shown(Kind::Invalid, view, view.shown_value(), detail);
    }

    /// Something at a place breaks a rule, and the message shows `value`.
    pub fn invalid_value<'a>(&mut self, at: impl Located<'a>, value: impl Into<Value>, detail: impl Display) {
        self.shown(Kind::Invalid, at, value.into(), detail);
    }

    /// A value is missing. The detail may be empty.
    pub fn required<'a>(&mut self, at: impl Located<'a>, detail: impl Display) {
        self.push(|| FieldError::new(Kind::Required, at.place(), detail));
    }

    /// Tells whether a view is set, and reports it as required if it is not.
    pub fn require<'a>(&mut self, view: impl View<'a>) -> bool {
        if view.is_zero() {
            self.required(view, "");
        }
        !view.is_zero()
    }

    /// A value may not be set, or changed, here.
    pub fn forbidden<'a>(&mut self, at: impl Located<'a>, detail: impl Display) {
        self.push(|| FieldError::new(Kind::Forbidden, at.place(), detail));
    }

    /// The view's value is none of `supported`.
    pub fn not_supported<'a>(&mut self, view: impl View<'a>, supported: &[&str]) {
        self.push(|| FieldError::not_supported(view.place(), view.shown_value(), supported));
    }

    /// Tells whether a string is one of `supported`, and reports it if it is not.
    pub fn one_of(&mut self, text: Str<'_>, supported: &[&str]) -> bool {
        let known = supported.contains(&text.get());
        if !known {
            self.not_supported(text, supported);
        }
        known
    }

    /// The view's value must be unique and is not.
    pub fn duplicate<'a>(&mut self, view: impl View<'a>) {
        self.duplicate_value(view, view.shown_value());
    }

    /// Something at a place must be unique and is not, and the message shows `value`.
    pub fn duplicate_value<'a>(&mut self, at: impl Located<'a>, value: impl Into<Value>) {
        self.shown(Kind::Duplicate, at, value.into(), "");
    }

    /// Adds `key` to `seen`, and reports the view as a duplicate if it was there. Tells whether it was new.
    pub fn unique<'a, K: Eq + Hash>(&mut self, seen: &mut HashSet<K>, key: K, view: impl View<'a>) -> bool {
        let new = seen.insert(key);
        if !new {
            self.duplicate(view);
        }
        new
    }

    /// The view's value refers to something that is not there.
    pub fn not_found<'a>(&mut self, view: impl View<'a>) {
        self.shown(Kind::NotFound, view, view.shown_value(), "");
    }

    /// Something at a place has more than `limit` bytes.
    pub fn too_long<'a>(&mut self, at: impl Located<'a>, limit: usize) {
        let unit = if limit == 1 { "byte" } else { "bytes" };
        self.push(|| FieldError::new(Kind::TooLong, at.place(), format_args!("may not be more than {limit} {unit}")));
    }

    /// A collection has `count` items, and may have `limit`.
    pub fn too_many<'a>(&mut self, at: impl Located<'a>, count: usize, limit: usize) {
        let unit = if limit == 1 { "item" } else { "items" };
        self.shown(Kind::TooMany, at, count.into(), format_args!("must have at most {limit} {unit}"));
    }

    /// Reports a field that an update changes.
    pub fn immutable<'a, 'b>(&mut self, new: impl View<'a>, old: impl View<'b>) {
        if !new.same(old) {
            self.invalid(new, "field is immutable");
        }
    }

    /// An error of any kind that shows a value.
    pub fn shown<'a>(&mut self, kind: Kind, at: impl Located<'a>, value: Value, detail: impl Display) {
        self.push(|| FieldError::new(kind, at.place(), detail).showing(&value));
    }

    /// A warning about a place, which the client sees as `path: message`.
    pub fn warn<'a>(&mut self, at: impl Located<'a>, message: impl Display) {
        self.warn_plainly(format_args!("{}: {message}", at.place()));
    }

    /// A warning with no path.
    pub fn warn_plainly(&mut self, message: impl Display) {
        if self.warning_bytes < MAX_BYTES {
            self.warning_bytes += self.warnings.push_mut(message.to_string()).len();
        }
    }
}
