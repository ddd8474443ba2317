//! The items of a set, and the keys of a keyed list, are unique.

use std::collections::HashMap;

use keelson_object::view::Report;
use keelson_object::{FieldError, FieldErrorKind, Value};

use super::history::{fingerprint, key_of};
use super::{Listing, Node};
use crate::trail::Trail;

impl Node {
    /// Reports repeated items, unless the old object had some too.
    pub fn check_lists(&self, object: &Value, old: Option<&Value>, report: &mut Report) {
        let repeats = |object| {
            let mut found = Report::default();
            self.find_repeats(object, &Trail::Root, &mut found);
            found.into_parts().0
        };
        let errors = if self.holds.unique_lists { repeats(object) } else { Vec::new() };
        if !errors.is_empty() && old.is_none_or(|old| repeats(old).is_empty()) {
            errors.into_iter().for_each(|error| report.push(|| error));
        }
    }

    fn find_repeats(&self, value: &Value, at: &Trail<'_>, report: &mut Report) {
        let items = value.items();
        match &self.listing {
            Listing::Atomic => {}
            Listing::Set => report_repeats(items.iter().cloned(), at, report),
            Listing::Keyed(keys) => match items.iter().position(|item| !matches!(item, Value::Map(_) | Value::Null)) {
                Some(index) => report.push(|| {
                    FieldError::invalid(
                        at.index(index),
                        &items[index],
                        "must be an object for an array of list-type map",
                    )
                }),
                None => report_repeats(items.iter().map(|item| key_of(item, keys)), at, report),
            },
        }
        self.for_each_part(value, at, |holds| holds.unique_lists, |node, part, at| node.find_repeats(part, at, report));
    }
}

/// Each repeated value is reported once, where it stands for the second time.
fn report_repeats(identities: impl ExactSizeIterator<Item = Value>, at: &Trail<'_>, report: &mut Report) {
    if identities.len() < 2 {
        return;
    }
    let mut counts = HashMap::<_, usize>::new();
    for (index, identity) in identities.enumerate() {
        if *counts.entry(fingerprint(&identity)).and_modify(|count| *count += 1).or_insert(1) == 2 {
            report.push(|| FieldError::new(FieldErrorKind::Duplicate, at.index(index), "").showing(&identity));
        }
    }
}
