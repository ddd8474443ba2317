//! Which objects a list or a watch is about.

use keelson_kinds::Resource;
use keelson_object::selector::{FieldSelector, LabelSelector};
use keelson_object::{Status, Text};

use crate::cache::Interest;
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

/// A namespace and selectors, resolved for one resource. The default matches everything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub(crate) namespace: Text,
    labels: LabelSelector,
    tests: Vec<Test>,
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
                name if collection.has_converter()
                    && collection.stored().resource.fields.resolve(&term.field).is_err() =>
                {
                    return Err(Status::not_built(format_args!(
                        "selecting by {name} after a webhook has converted it"
                    )));
                }
                // A field that is accepted but that no object has reads as empty.
                name => Source::Field(field_position(&collection.stored().resource, name).unwrap_or(usize::MAX)),
            };
            tests.push(Test { source, value: term.value.clone(), equal: term.equal });
        }
        Ok(Self { namespace: namespace.into(), labels, tests })
    }

    pub(crate) fn has_selectors(&self) -> bool {
        !self.labels.is_empty() || !self.tests.is_empty()
    }

    pub(crate) fn matches(&self, entry: &Entry) -> bool {
        let passes = |test: &Test| {
            let value = match test.source {
                Source::Name => entry.name(),
                Source::Namespace => entry.namespace(),
                Source::Field(at) => entry.fields.get(at).map_or("", |field| field),
            };
            (value == test.value) == test.equal
        };
        (self.namespace.is_empty() || entry.namespace() == self.namespace)
            && self.tests.iter().all(passes)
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
