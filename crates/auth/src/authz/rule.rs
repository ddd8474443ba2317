//! A policy rule: which requests it allows, and which other rules it covers.

use keelson_api::rbac::v1::PolicyRule;
use keelson_object::view::{Seq, Str};
use keelson_object::{Text, Value, value};

use super::{Attributes, Target};

/// The verbs that are allowed on some resources, or on some paths. `*` stands for any.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    /// The API groups.
    pub groups: Vec<Text>,
    /// The resources, each perhaps with a subresource; `*/scale` is that subresource of any.
    pub resources: Vec<Text>,
    /// The names of the objects; any if this is empty.
    pub names: Vec<Text>,
    /// The paths; one that ends in `*` is a prefix.
    pub urls: Vec<Text>,
    /// The verbs.
    pub verbs: Vec<Text>,
}

fn lists(allowed: &[Text], wanted: &str) -> bool {
    allowed.iter().any(|one| one == "*" || one == wanted)
}

impl Rule {
    pub(crate) fn everything() -> Self {
        let all = || vec![Text::new_static("*")];
        Self { groups: all(), resources: all(), urls: all(), verbs: all(), names: Vec::new() }
    }

    pub(crate) fn of(rule: PolicyRule<'_>) -> Self {
        let texts = |list: Seq<'_, Str<'_>>| list.iter().map(Text::from).collect();
        Self {
            groups: texts(rule.api_groups()),
            resources: texts(rule.resources()),
            names: texts(rule.resource_names()),
            urls: texts(rule.non_resource_urls()),
            verbs: texts(rule.verbs()),
        }
    }

    /// As a document that fits a PolicyRule, and the rules of a rules review.
    pub(crate) fn document(&self) -> Value {
        let list = |texts: &[Text]| texts.iter().collect::<Value>();
        value!({
            "verbs": (list(&self.verbs)), "apiGroups": (list(&self.groups)), "resources": (list(&self.resources)),
            "resourceNames": (list(&self.names)), "nonResourceURLs": (list(&self.urls)),
        })
    }

    /// Whether it allows a request.
    pub fn allows(&self, attributes: &Attributes<'_>) -> bool {
        match attributes.target {
            Target::Path(path) => self.allows_path(attributes.verb, path),
            Target::Resource(target) => self.allows_resource(
                attributes.verb,
                target.group,
                target.resource,
                target.subresource,
                Some(target.name),
            ),
        }
    }

    fn allows_path(&self, verb: &str, path: &str) -> bool {
        let covers = |url: &Text| url == path || (url.ends_with('*') && path.starts_with(url.trim_end_matches('*')));
        lists(&self.verbs, verb) && self.urls.iter().any(covers)
    }

    /// No name stands for all of them.
    fn allows_resource(&self, verb: &str, group: &str, resource: &str, subresource: &str, name: Option<&str>) -> bool {
        let covers = |listed: &Text| match listed.split_once('/') {
            None => listed == "*" || (listed == resource && subresource.is_empty()),
            Some((parent, below)) => {
                !subresource.is_empty() && below == subresource && (parent == resource || parent == "*")
            }
        };
        lists(&self.verbs, verb)
            && lists(&self.groups, group)
            && self.resources.iter().any(covers)
            && (self.names.is_empty() || self.names.iter().any(|listed| Some(listed.as_str()) == name))
    }

    /// The rules with one verb and one target each that this is the sum of.
    pub(crate) fn atoms(&self) -> impl Iterator<Item = Self> {
        let one = |text: &Text| vec![text.clone()];
        let names = move || self.names.iter().map(one).chain(self.names.is_empty().then(Vec::new));
        let resources =
            self.groups.iter().flat_map(|group| self.resources.iter().map(move |resource| (group, resource)));
        let objects = resources.flat_map(move |(group, resource)| {
            names().map(move |names| Self { groups: one(group), resources: one(resource), names, ..Self::default() })
        });
        let targets = objects.chain(self.urls.iter().map(move |url| Self { urls: one(url), ..Self::default() }));
        targets.flat_map(move |target| self.verbs.iter().map(move |verb| Self { verbs: one(verb), ..target.clone() }))
    }

    /// Whether it grants all that one of [`Self::atoms`] does.
    pub(crate) fn covers(&self, atom: &Self) -> bool {
        match (&atom.verbs[..], &atom.groups[..], &atom.resources[..], &atom.urls[..]) {
            ([verb], [group], [resource], []) => {
                let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
                self.allows_resource(verb, group, resource, subresource, atom.names.first().map(Text::as_str))
            }
            ([verb], [], [], [url]) => self.allows_path(verb, url),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(verbs: &str, resources: &str, names: &str) -> Rule {
        let words = |text: &str| text.split_whitespace().map(Text::from).collect();
        Rule {
            verbs: words(verbs),
            groups: vec!["".into()],
            resources: words(resources),
            names: words(names),
            urls: Vec::new(),
        }
    }

    #[test]
    fn a_rule_covers_only_what_it_grants() {
        for (held, wanted, covered) in [
            (rule("*", "*", ""), rule("get *", "pods */scale", "a"), true),
            (rule("get", "*/scale", ""), rule("get", "jobs/scale", ""), true),
            (rule("get", "pods", ""), rule("get", "pods/log", ""), false),
            (rule("get", "pods", "a"), rule("get", "pods", ""), false),
            (rule("get list", "pods", ""), rule("*", "pods", ""), false),
            (rule("get", "jobs/scale", ""), rule("get", "*/scale", ""), false),
        ] {
            assert_eq!(wanted.atoms().all(|atom| held.covers(&atom)), covered, "{held:?} and {wanted:?}");
        }
    }
}
