//! How a violation names what is at fault.

use std::collections::BTreeSet;

/// `"a", "b"`.
pub(super) fn quoted(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| format!("\"{}\"", item.as_ref())).collect::<Vec<_>>().join(", ")
}

/// A noun for so many things.
pub(super) fn counted(noun: &str, count: usize) -> String {
    if count == 1 { noun.to_owned() } else { format!("{noun}s") }
}

/// The parts of a pod that break one rule, and the values with which they do.
#[derive(Default)]
pub(super) struct Culprits<'a> {
    pub pod: bool,
    /// Containers or volumes.
    pub names: Vec<&'a str>,
    pub values: BTreeSet<String>,
}

impl<'a> Culprits<'a> {
    /// Blames each part that has a bad value.
    pub fn among<V: IntoIterator<Item: ToString>>(parts: impl Iterator<Item = (&'a str, V)>) -> Self {
        let mut culprits = Self::default();
        for (name, values) in parts {
            if culprits.note(values) {
                culprits.names.push(name);
            }
        }
        culprits
    }

    /// Blames the pod too, if it has a bad value.
    pub fn and_pod(mut self, values: impl IntoIterator<Item: ToString>) -> Self {
        self.pod = self.note(values);
        self
    }

    fn note(&mut self, values: impl IntoIterator<Item: ToString>) -> bool {
        values.into_iter().map(|value| self.values.insert(value.to_string())).count() > 0
    }

    /// Itself, unless nothing is to blame.
    pub fn any(self) -> Option<Self> {
        (self.pod || !self.names.is_empty()).then_some(self)
    }

    /// `volumes "a", "b"`.
    pub fn named(&self, noun: &str) -> String {
        format!("{} {}", counted(noun, self.names.len()), quoted(&self.names))
    }

    /// `pod` and `containers "a", "b"`, as far as they are to blame.
    pub fn setters(&self) -> Vec<String> {
        let containers = (!self.names.is_empty()).then(|| self.named("container"));
        self.pod.then(|| "pod".to_owned()).into_iter().chain(containers).collect()
    }

    /// `pod and container "a" must ...`.
    pub fn must(&self, rule: impl std::fmt::Display) -> String {
        format!("{} must {rule}", self.setters().join(" and "))
    }

    /// `container "a" uses hostPorts`.
    pub fn using(&self, noun: &str, what: &str) -> String {
        let verb = if self.names.len() == 1 { "uses" } else { "use" };
        format!("{} {verb} {}", self.named(noun), counted(what, self.values.len()))
    }
}
