//! The history API: `/apis/history.keelson/v1/[namespaces/NAMESPACE/]PLURAL[.GROUP]/NAME`. Discovery does not list it.

use std::collections::HashMap;

use keelson_auth::authz::{Attributes, Resource, Target};
use keelson_object::{Map, Status, Text, Value, json, value};
use keelson_registry::{Collection, PastVersion};
use keelson_store::Revision;

use crate::pipeline::State;
use crate::reply::{self, Response};
use crate::request::{Query, Request, ResourcePath};

pub(crate) const GROUP: &str = "history.keelson";
const DEFAULT_LIMIT: u64 = 100;
const MAX_LIMIT: u64 = 1000;

/// The pipeline has authorized the request for this API's own group. The right to read the object is checked here.
pub(crate) async fn serve(state: &State, request: &Request, path: &ResourcePath) -> Result<Response, Status> {
    if path.version != "v1" || path.name.is_empty() || !path.subresource.is_empty() {
        return Err(Status::no_route());
    } else if request.info.verb != "get" {
        return Err(reply::method_not_allowed());
    }
    let query = &request.info.query;
    let collection = find(state, path, query.text("version")).ok_or_else(Status::no_route)?;
    let resource = collection.resource();
    let target = Resource {
        group: &resource.group,
        version: &resource.version,
        resource: &resource.plural,
        namespace: &path.namespace,
        name: &path.name,
        ..Resource::default()
    };
    let attributes = Attributes { user: &request.user, verb: "get", target: Target::Resource(target) };
    state.authorization.authorize(&attributes).await.enforce(&attributes)?;

    let before = positive(query, "before")?.unwrap_or(Revision::MAX);
    let limit = positive(query, "limit")?.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT);
    let namespace = if resource.namespaced { path.namespace.as_str() } else { "" };
    let history =
        tokio::time::timeout(request.timeout, collection.history(namespace, &path.name, before, limit as usize));
    let history =
        history.await.map_err(|_| Status::timeout("the history was not read within the allotted timeout"))??;
    if history.changes.is_empty() {
        return Err(Status::not_found(resource.name(), &path.name));
    }

    let is_secret = resource.group.is_empty() && resource.plural == "secrets";
    let reveals = query.get("reveal") == Some("true");
    if is_secret && reveals {
        request.exchange.trail.annotate("history.keelson/revealed", || "true".into());
    }
    let mut veil = (is_secret && !reveals).then(Veil::default);
    let items: Value = history.changes.into_iter().map(|change| describe(change, veil.as_mut())).collect();
    let body = value!({"apiVersion": "history.keelson/v1", "kind": "History", "items": items, "hasOlder": (history.has_older)});
    Ok(reply::compress(&request.head.headers, reply::respond(200, "application/json", json::to_vec(&body))))
}

/// The stored resource that a path names, if the path has a namespace exactly where the resource has.
fn find(state: &State, path: &ResourcePath, version: &str) -> Option<Collection> {
    let (plural, group) = path.resource.split_once('.').unwrap_or((&path.resource, ""));
    let is_namespace = path.resource == "namespaces" && path.namespace == path.name;
    let in_namespace = !path.namespace.is_empty() && !is_namespace;
    let is_named = |collection: &&Collection| {
        let resource = collection.resource();
        (resource.group == group && resource.plural == plural && (version.is_empty() || resource.version == version))
            && (resource.storage_folder.is_some() && resource.namespaced == in_namespace)
    };
    state.registry.catalog().collections().iter().find(is_named).cloned()
}

fn positive(query: &Query, name: &str) -> Result<Option<u64>, Status> {
    match query.integer(name)? {
        Some(..=0) => Err(Status::bad_request(format_args!("{name} must be greater than 0"))),
        number => Ok(number.map(i64::cast_unsigned)),
    }
}

fn describe(change: PastVersion, veil: Option<&mut Veil>) -> Value {
    let mut item = Map::new();
    item.insert("resourceVersion", change.revision.to_string());
    let kind = if change.is_creation { "Created" } else { "Updated" };
    item.insert("change", if change.object.is_some() { kind } else { "Deleted" });
    if let Some((time, author)) = change.made {
        item.insert("time", time.to_text());
        item.insert("user", author.user);
        item.insert("manager", author.manager);
    }
    match change.object {
        Some(Ok(object)) => {
            let mut object = object.into_value();
            if let Some(veil) = veil {
                veil.cover(&mut object, change.revision);
            }
            item.insert("object", object);
        }
        Some(Err(status)) => item.insert("error", status.message),
        None => {}
    }
    item.into()
}

/// Hides the values in successive versions of a Secret, and shows only which of them changed. A digest would let short
/// ones be guessed.
#[derive(Default)]
struct Veil {
    /// By section and key: the latest value, and the revision that brought it.
    known: HashMap<(&'static str, Text), (Value, Revision)>,
}

impl Veil {
    fn cover(&mut self, secret: &mut Value, revision: Revision) {
        let Some(secret) = secret.as_map_mut() else { return };
        self.cover_section(secret, "data", revision);
        // kubectl and other tools keep a copy of what they applied there.
        if let Some(metadata) = secret.get_mut("metadata").and_then(Value::as_map_mut) {
            self.cover_section(metadata, "annotations", revision);
        }
    }

    fn cover_section(&mut self, parent: &mut Map, section: &'static str, revision: Revision) {
        for (key, value) in parent.get_mut(section).and_then(Value::as_map_mut).into_iter().flat_map(Map::iter_mut) {
            let known = self.known.entry((section, key.clone())).or_insert_with(|| (value.clone(), revision));
            if known.0 != *value {
                *known = (value.clone(), revision);
            }
            *value = format!("(hidden, as at {})", known.1).into();
        }
    }
}
