//! Which operations a group and version has, whatever the dialect that they are written in.

use keelson_api::core::v1::POD_LOG_OPTIONS;
use keelson_api::meta::v1::{API_RESOURCE_LIST, STATUS, WATCH_EVENT};
use keelson_kinds::{Resource, Subresource, SubresourceKind, Verb};
use keelson_object::Value;
use keelson_object::schema::StructType;

use super::schemas::{Payload, kind_entry};
use crate::discovery::GroupVersion;

pub(super) struct Path<'a> {
    pub url: String,
    pub operations: Vec<Operation<'a>>,
}

pub(super) struct Operation<'a> {
    pub action: Action,
    pub id: String,
    pub tag: String,
    /// The group, version and kind that it is about; null if there is none.
    pub kind: Value,
    /// What it sends and receives, unless its action says otherwise.
    pub body: Payload<'a>,
    pub answer: Payload<'a>,
    pub is_custom: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Verb(Verb),
    WatchList,
    Discover,
    /// A GET of a document in this media type.
    Fetch(&'static str),
    /// A method, and the type whose fields are the query parameters.
    Connect(&'static str, &'static StructType),
}

pub(super) fn capitalized(word: &str) -> String {
    word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
}

/// The group of a resource, as in `rbacAuthorization`.
pub(super) fn camel_case(resource: &Resource) -> String {
    let words: Vec<_> = match (resource.group.as_str(), resource.ty) {
        ("", _) => vec!["core"],
        (group, Some(_)) => group.trim_end_matches(".k8s.io").split('.').collect(),
        (group, None) => group.split(['.', '-']).collect(),
    };
    words.iter().enumerate().map(|(at, word)| if at == 0 { word.to_string() } else { capitalized(word) }).collect()
}

/// What the operations of one resource share.
struct Namer<'a> {
    resource: &'a Resource,
    /// `CoreV1`, `RbacAuthorizationV1`.
    title: String,
    tag: String,
}

impl<'a> Namer<'a> {
    fn new(resource: &'a Resource) -> Self {
        let camel = camel_case(resource);
        Self {
            resource,
            title: capitalized(&camel) + &capitalized(&resource.version),
            tag: format!("{camel}_{}", resource.version),
        }
    }

    /// `in_namespace` and `suffix` only change the name.
    fn operation(&self, action: Action, body: &'a Resource, in_namespace: bool, suffix: &str) -> Operation<'a> {
        let (word, qualifier, answer) = match action {
            Action::Verb(Verb::Get) => ("read", "", Payload::Object(body)),
            Action::Verb(Verb::List) => ("list", "", Payload::List(body)),
            Action::Verb(Verb::Create) => ("create", "", Payload::Object(body)),
            Action::Verb(Verb::Update) => ("replace", "", Payload::Object(body)),
            Action::Verb(Verb::Patch) => ("patch", "", Payload::Object(body)),
            Action::Verb(Verb::Delete) if body.returns_deleted => ("delete", "", Payload::Object(body)),
            Action::Verb(Verb::Delete) => ("delete", "", Payload::Struct(&STATUS)),
            Action::Verb(Verb::DeleteCollection) => ("delete", "Collection", Payload::Struct(&STATUS)),
            Action::Verb(Verb::Watch) | Action::WatchList => ("watch", "", Payload::Struct(&WATCH_EVENT)),
            Action::Connect(_, ty) if ty == &POD_LOG_OPTIONS => ("read", "", Payload::Text),
            Action::Connect(method, _) => ("connect", method, Payload::Text),
            Action::Discover | Action::Fetch(_) => ("get", "", Payload::Struct(&API_RESOURCE_LIST)),
        };
        let kind = match action {
            Action::Connect(_, ty) if ty != &POD_LOG_OPTIONS => ty.short_name(),
            _ => &body.kind,
        };
        let scope = if in_namespace { "Namespaced" } else { "" };
        Operation {
            action,
            id: format!("{word}{}{}{scope}{}{suffix}", self.title, capitalized(qualifier), self.resource.kind),
            tag: self.tag.clone(),
            kind: kind_entry(&body.group, &body.version, kind),
            body: Payload::Object(body),
            answer,
            is_custom: self.resource.ty.is_none(),
        }
    }

    fn paths(&self, root: &str) -> Vec<Path<'a>> {
        let (resource, plural, namespaced) = (self.resource, &self.resource.plural, self.resource.namespaced);
        let scope = if namespaced { "/namespaces/{namespace}" } else { "" };
        let path = |url, verbs: &[Verb], in_namespace, suffix| {
            let served = verbs.iter().filter(|verb| resource.verbs.contains(verb));
            Path {
                url,
                operations: served
                    .map(|verb| self.operation(Action::Verb(*verb), resource, in_namespace, suffix))
                    .collect(),
            }
        };
        let item = format!("{root}{scope}/{plural}/{{name}}");
        let mut paths = vec![
            path(
                format!("{root}{scope}/{plural}"),
                &[Verb::List, Verb::Create, Verb::DeleteCollection],
                namespaced,
                "",
            ),
            path(item.clone(), &[Verb::Get, Verb::Update, Verb::Delete, Verb::Patch], namespaced, ""),
        ];
        paths.extend(namespaced.then(|| path(format!("{root}/{plural}"), &[Verb::List], false, "ForAllNamespaces")));
        if resource.ty.is_some() && resource.verbs.contains(&Verb::Watch) {
            let watch_list = |url, in_namespace, suffix| Path {
                url,
                operations: vec![self.operation(Action::WatchList, resource, in_namespace, suffix)],
            };
            paths.push(path(format!("{root}/watch{scope}/{plural}/{{name}}"), &[Verb::Watch], namespaced, ""));
            paths.push(watch_list(format!("{root}/watch{scope}/{plural}"), namespaced, "List"));
            paths.extend(
                namespaced.then(|| watch_list(format!("{root}/watch/{plural}"), false, "ListForAllNamespaces")),
            );
        }
        paths.extend(resource.subresources.iter().flat_map(|subresource| self.below(&item, subresource)));
        paths.retain(|path| !path.operations.is_empty());
        paths
    }

    fn below(&self, item: &str, subresource: &'a Subresource) -> Vec<Path<'a>> {
        let verbs = || subresource.verbs.iter().map(|verb| Action::Verb(*verb)).collect();
        let connect = |methods: &[&'static str], ty| methods.iter().map(|method| Action::Connect(method, ty)).collect();
        let (body, actions): (_, Vec<_>) = match (&subresource.kind, subresource.name) {
            (SubresourceKind::Facet(_), _) => (self.resource, verbs()),
            (SubresourceKind::Scale(_), _) => (keelson_kinds::scale::resource(), verbs()),
            (SubresourceKind::Action(action), _) => (&*action.0, verbs()),
            (SubresourceKind::Connect(_), "log") => (self.resource, connect(&["get"], &POD_LOG_OPTIONS)),
            (SubresourceKind::Connect(ty), "proxy") => {
                (self.resource, connect(&["get", "put", "post", "delete", "options", "head", "patch"], ty))
            }
            (SubresourceKind::Connect(ty), _) => (self.resource, connect(&["get", "post"], ty)),
        };
        let tails: &[_] = if subresource.name == "proxy" { &[("", ""), ("/{path}", "WithPath")] } else { &[("", "")] };
        let path = |(tail, suffix): &(&str, &str)| {
            let suffix = capitalized(subresource.name) + suffix;
            let operations =
                actions.iter().map(|action| self.operation(*action, body, self.resource.namespaced, &suffix)).collect();
            Path { url: format!("{item}/{}{tail}", subresource.name), operations }
        };
        tails.iter().map(path).collect()
    }
}

pub(super) fn of_version(version: &GroupVersion) -> Vec<Path<'_>> {
    let root = format!("/{}", version.path());
    let namers: Vec<_> = version.resources.iter().map(|served| Namer::new(&served.resource)).collect();
    let discovery = namers.first().filter(|namer| namer.resource.ty.is_some()).map(|namer| {
        let operation = namer.operation(Action::Discover, namer.resource, false, "");
        Path {
            url: format!("{root}/"),
            operations: vec![Operation {
                id: format!("get{}APIResources", namer.title),
                kind: Value::Null,
                ..operation
            }],
        }
    });
    namers.iter().flat_map(|namer| namer.paths(&root)).chain(discovery).collect()
}
