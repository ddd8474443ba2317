//! Which objects a list or a watch is about.

use keelson_kinds::Resource;
use keelson_object::selector::{FieldSelector, LabelSelector};
use keelson_object::{Status, Text};

use crate::cache::Interest;
use crate::selectable::Hints;
use crate::{Collection, Entry};

/// The field by which watchers are indexed: each kubelet watches the pods of its node.
pub(crate) const NODE_FIELD: &str = "spec.nodeName";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Name,
    Namespace,
    Field(usize),
}

#[derive(Clone, Debug)]
struct Test {
    source: Source,
    value: Text,
    equal: bool,
}

impl Test {
    fn passes(&self, entry: &Entry) -> bool {
        let value = match self.source {
            Source::Name => entry.name(),
            Source::Namespace => entry.namespace(),
            Source::Field(at) => entry.selectable.field(at).unwrap_or_default(),
        };
        (value == self.value) == self.equal
    }
}

/// A namespace and selectors, resolved for one resource. The default matches everything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub(crate) namespace: Text,
    labels: LabelSelector,
    tests: Vec<Test>,
    /// Tests of fields that a webhook may move or change, which only a converted object can answer.
    late_tests: Vec<Test>,
    /// Of the labels and the tests that ask for one value.
    hints: Hints,
}

pub(crate) fn field_position(resource: &Resource, name: &str) -> Option<usize> {
    resource.fields.own.iter().position(|field| field.name == name)
}

impl Filter {
    /// Everything in a namespace, or in all of them if it is empty.
    pub fn namespace(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::default() }
    }

    /// What the selectors match in a namespace. A field that the resource lacks is a bad request.
    pub fn new(
        collection: &Collection,
        namespace: &str,
        labels: LabelSelector,
        fields: &FieldSelector,
    ) -> Result<Self, Status> {
        let mut tests = Vec::new();
        for term in &fields.terms {
            let source = match collection.resource().fields.resolve(&term.field)? {
                "metadata.name" => Source::Name,
                "metadata.namespace" => Source::Namespace,
                // A field that is accepted but that no object has reads as empty.
                name => Source::Field(field_position(&collection.stored().resource, name).unwrap_or(usize::MAX)),
            };
            tests.push(Test { source, value: term.value.clone(), equal: term.equal });
        }
        let is_late = |test: &Test| collection.has_converter() && matches!(test.source, Source::Field(_));
        let (late_tests, tests): (_, Vec<_>) = tests.into_iter().partition(is_late);
        let mut hints = Hints::default();
        labels.required().for_each(|(key, value)| hints.add(key, value));
        let of_fields = tests.iter().filter(|test| test.equal && matches!(test.source, Source::Field(_)));
        of_fields.for_each(|test| hints.add("", &test.value));
        Ok(Self { namespace: namespace.into(), labels, tests, late_tests, hints })
    }

    pub(crate) fn has_selectors(&self) -> bool {
        !self.labels.is_empty() || !self.tests.is_empty() || self.needs_conversion()
    }

    /// Whether [`Self::matches_converted`] has a say.
    pub(crate) fn needs_conversion(&self) -> bool {
        !self.late_tests.is_empty()
    }

    /// The rest of [`Self::matches`], for an entry in the version that was asked for.
    pub(crate) fn matches_converted(&self, entry: &Entry) -> bool {
        self.late_tests.iter().all(|test| test.passes(entry))
    }

    pub(crate) fn may_match(&self, hints: Hints) -> bool {
        hints.cover(self.hints)
    }

    pub(crate) fn matches(&self, entry: &Entry) -> bool {
        self.may_match(entry.selectable.hints)
            && (self.namespace.is_empty() || entry.namespace() == self.namespace)
            && self.tests.iter().all(|test| test.passes(entry))
            && self.labels.matches(|key| entry.label(key))
    }

    fn required(&self, source: Source) -> Option<&Text> {
        self.tests.iter().find(|test| test.equal && test.source == source).map(|test| &test.value)
    }

    /// The one name that can match, if there is just one.
    pub(crate) fn name(&self) -> Option<&Text> {
        self.required(Source::Name)
    }

    /// The narrowest index under which every matching change is found.
    pub(crate) fn interest(&self, node_field: Option<usize>) -> Interest {
        let node = || node_field.and_then(|at| self.required(Source::Field(at))).cloned().map(Interest::Node);
        let namespace = || (!self.namespace.is_empty()).then(|| Interest::Namespace(self.namespace.clone()));
        self.name().cloned().map(Interest::Name).or_else(node).or_else(namespace).unwrap_or(Interest::All)
    }
}
