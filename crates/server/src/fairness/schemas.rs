//! FlowSchemas: which priority level a request belongs to, and which flow within it.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, OnceLock};

use http::HeaderValue;
use keelson_api::Object;
use keelson_api::flowcontrol::v1::{FlowSchema, PolicyRulesWithSubjects, Subject};
use keelson_kinds::User;
use keelson_object::Text;

use super::metrics::Meters;
use crate::request::RequestInfo;

pub(super) struct Schema {
    name: Text,
    pub level: Text,
    /// Its own, and its level's.
    pub uids: [HeaderValue; 2],
    distinguisher: Text,
    rules: Vec<Rule>,
    meters: OnceLock<Meters>,
}

struct Rule {
    subjects: Vec<Who>,
    resources: Vec<ResourceRule>,
    /// Verbs and URLs.
    paths: Vec<[Vec<Text>; 2]>,
}

enum Who {
    User(Text),
    Group(Text),
    Account { namespace: Text, name: Text },
}

struct ResourceRule {
    verbs: Vec<Text>,
    groups: Vec<Text>,
    resources: Vec<Text>,
    namespaces: Vec<Text>,
    cluster_scope: bool,
}

fn covers(pattern: &str, value: &str) -> bool {
    pattern == "*" || pattern == value
}

fn any_covers(patterns: &[Text], value: &str) -> bool {
    patterns.iter().any(|pattern| covers(pattern, value))
}

/// A URL stands for itself and for what is below it.
fn covers_path(pattern: &str, path: &str) -> bool {
    let folder = pattern.trim_end_matches('*').trim_end_matches('/');
    covers(pattern, path) || path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

impl Schema {
    /// The schemas whose level exists, in the order in which they are tried.
    pub fn in_order(schemas: &[Object], levels: &[Object]) -> Vec<Arc<Self>> {
        let mut sorted: Vec<_> = schemas.iter().map(Object::view::<FlowSchema<'_>>).collect();
        sorted.sort_by_key(|schema| (schema.spec().matching_precedence().get(), schema.metadata().name().get()));
        let compile = |schema: FlowSchema<'_>| {
            let spec = schema.spec();
            let level = levels.iter().find(|level| spec.priority_level_configuration().name() == level.name())?;
            let header = |uid: &str| HeaderValue::from_str(uid).unwrap_or(HeaderValue::from_static(""));
            Some(Arc::new(Self {
                name: schema.metadata().name().into(),
                level: level.name().into(),
                uids: [schema.metadata().uid().get(), level.meta().uid().get()].map(header),
                distinguisher: spec.distinguisher_method().or_zero().type_().into(),
                rules: spec.rules().iter().map(Rule::new).collect(),
                meters: OnceLock::new(),
            }))
        };
        sorted.into_iter().filter_map(compile).collect()
    }

    pub fn matches(&self, info: &RequestInfo, user: &User) -> bool {
        self.rules.iter().any(|rule| rule.subjects.iter().any(|who| who.is(user)) && rule.covers(info))
    }

    /// A number for the flow. Its key is random, so that nobody can choose a name that shares another's queues.
    pub fn flow(&self, info: &RequestInfo, user: &User) -> u64 {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let distinction = match (self.distinguisher.as_str(), &info.resource) {
            ("ByUser", _) => user.name.as_str(),
            ("ByNamespace", Some(path)) => &path.namespace,
            _ => "",
        };
        HASHER.hash_one([self.name.as_str(), distinction])
    }

    pub fn meters(&self) -> &Meters {
        self.meters.get_or_init(|| Meters::new(&self.name, &self.level))
    }
}

impl Rule {
    fn new(rule: PolicyRulesWithSubjects<'_>) -> Self {
        let resources = rule.resource_rules().iter().map(|rule| ResourceRule {
            verbs: rule.verbs().iter().map(Text::from).collect(),
            groups: rule.api_groups().iter().map(Text::from).collect(),
            resources: rule.resources().iter().map(Text::from).collect(),
            namespaces: rule.namespaces().iter().map(Text::from).collect(),
            cluster_scope: rule.cluster_scope().get(),
        });
        let paths = rule
            .non_resource_rules()
            .iter()
            .map(|rule| [rule.verbs(), rule.non_resource_urls()].map(|list| list.iter().map(Text::from).collect()));
        Self {
            subjects: rule.subjects().iter().map(Who::new).collect(),
            resources: resources.collect(),
            paths: paths.collect(),
        }
    }

    fn covers(&self, info: &RequestInfo) -> bool {
        let Some(path) = &info.resource else {
            return self.paths.iter().any(|[verbs, urls]| {
                any_covers(verbs, &info.verb) && urls.iter().any(|url| covers_path(url, &info.path))
            });
        };
        let names_it = |listed: &Text| {
            listed == "*" || listed.split_once('/').unwrap_or((listed, "")) == (&path.resource, &path.subresource)
        };
        self.resources.iter().any(|rule| {
            let in_scope = if path.namespace.is_empty() {
                rule.cluster_scope
            } else {
                any_covers(&rule.namespaces, &path.namespace)
            };
            in_scope
                && any_covers(&rule.verbs, &info.verb)
                && any_covers(&rule.groups, &path.group)
                && rule.resources.iter().any(names_it)
        })
    }
}

impl Who {
    fn new(subject: Subject<'_>) -> Self {
        let account = subject.service_account().or_zero();
        match subject.kind().get() {
            "User" => Self::User(subject.user().or_zero().name().into()),
            "Group" => Self::Group(subject.group().or_zero().name().into()),
            _ => Self::Account { namespace: account.namespace().into(), name: account.name().into() },
        }
    }

    fn is(&self, user: &User) -> bool {
        match self {
            Self::User(name) => covers(name, &user.name),
            Self::Group(name) => name == "*" || user.is_in(name),
            Self::Account { namespace, name } => {
                user.service_account().is_some_and(|own| own.0 == namespace && covers(name, own.1))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_covers_what_is_below_it_and_no_longer_name() {
        let covered = [("/a", "/a"), ("/a", "/a/b"), ("/a/*", "/a/b"), ("*", "/c"), ("/a", "/ab"), ("/a/*", "/a")]
            .map(|(pattern, path)| super::covers_path(pattern, path));
        assert_eq!(covered, [true, true, true, true, false, false]);
    }
}
