//! The part of an object that a write can come to own.

use super::{FieldSet, Step};

/// The fields of `metadata` that the server keeps or that name the object.
const UNOWNED_METADATA: [&str; 9] = [
    "clusterName",
    "creationTimestamp",
    "generation",
    "managedFields",
    "name",
    "namespace",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The fields that a write through one endpoint can change. The server resets the others, so nobody gains, loses or
/// conflicts over them. A path is field names joined by dots, in which `*` stands for any item of a list.
#[derive(Clone, Copy, Debug, Default)]
pub enum Scope<'a> {
    /// Every field.
    #[default]
    All,
    /// All but these and what lies below them, such as `status`, or `spec` and `metadata.labels`.
    Except(&'a [&'a str]),
    /// Only these, what lies below them and what leads to them, such as `spec.containers.*.resources`.
    Only(&'a [&'a str]),
}

impl Scope<'_> {
    pub(crate) fn narrow(self, set: &mut FieldSet) {
        match self {
            Self::All => {}
            Self::Except(paths) => paths.iter().for_each(|path| exclude(set, path)),
            Self::Only(paths) => include(set, paths),
        }
    }
}

/// What is left of `path` after `step`, if it starts with that step.
fn after<'a>(path: &'a str, step: &Step) -> Option<&'a str> {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    (first == "*" || matches!(step, Step::Field(name) if name == first)).then_some(rest)
}

fn exclude(set: &mut FieldSet, path: &str) {
    set.edit_children(|step, child| match after(path, step) {
        Some("") => *child = FieldSet::default(),
        Some(rest) => exclude(child, rest),
        None => {}
    });
}

fn include(set: &mut FieldSet, paths: &[&str]) {
    set.edit_children(|step, child| {
        let rests: Vec<_> = paths.iter().filter_map(|path| after(path, step)).collect();
        if rests.is_empty() {
            *child = FieldSet::default();
        } else if !rests.contains(&"") {
            include(child, &rests);
        }
    });
}

impl FieldSet {
    /// Takes out what no manager owns: the object itself, its type, and the metadata that the server keeps.
    pub fn strip_unowned(&mut self) {
        let is = |step: &Step, names: &[&str]| matches!(step, Step::Field(name) if names.contains(&name.as_str()));
        self.member = false;
        self.edit_children(|step, child| {
            child.member &= !is(step, &["apiVersion", "kind", "metadata"]);
            if is(step, &["metadata"]) {
                child.edit_children(|step, field| field.member &= !is(step, &UNOWNED_METADATA));
            }
        });
    }
}
