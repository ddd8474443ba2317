//! The default roles and bindings. At each start, what is missing of them is added; nothing is ever taken away.

use futures_util::future::try_join_all;
use keelson_api::meta::v1::DELETE_OPTIONS;
use keelson_api::rbac::v1::{ClusterRole, ClusterRoleMut, RoleBinding, RoleBindingMut};
use keelson_api::{Object, Profile};
use keelson_object::view::View;
use keelson_object::{Map, Status, Text, Value, value, yaml};
use keelson_registry::{Call, Collection, Edit, Registry};

use super::{API_VERSION, GROUP};
use crate::authz::Rule;

/// An operator sets this to `false` to keep a default object as they have made it.
const AUTO_UPDATE: &str = "rbac.authorization.kubernetes.io/autoupdate";

fn table(profile: &Profile) -> Result<Value, Status> {
    let newest = yaml::parse(include_bytes!("defaults.yaml")).map_err(Status::internal)?.document;
    profile.default_objects("rbac", newest).map_err(Status::internal)
}

/// The rules of a default ClusterRole.
pub(crate) fn default_role(name: &str, profile: &Profile) -> Result<Vec<Rule>, Status> {
    Ok(table(profile)?.at("roles").at(name).items().iter().map(rule).collect())
}

fn rule(line: &Value) -> Rule {
    let words =
        |part: &str| part.split_whitespace().map(|word| if word == "core" { "" } else { word }.into()).collect();
    match line.as_str().unwrap_or_default().split('|').collect::<Vec<_>>()[..] {
        [verbs, groups, resources, ref names @ ..] => Rule {
            verbs: words(verbs),
            groups: words(groups),
            resources: words(resources),
            names: words(&names.concat()),
            urls: Vec::new(),
        },
        [verbs, urls] => Rule { verbs: words(verbs), urls: words(urls), ..Rule::default() },
        _ => Rule::default(),
    }
}

/// The namespace and the name in `kube-system/name`, or in `name`.
fn split(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or(("", key))
}

fn metadata(key: &str, aggregates_to: &Value) -> Value {
    let ((namespace, name), aggregated) =
        (split(key), aggregates_to.as_str().map(|role| (aggregation_label(role), "true")));
    let labels: Map = aggregated.into_iter().chain([("kubernetes.io/bootstrapping".into(), "rbac-defaults")]).collect();
    value!({"name": name, "namespace": namespace, "labels": labels, "annotations": {AUTO_UPDATE: "true"}})
}

fn aggregation_label(role: &str) -> Text {
    format!("{GROUP}/aggregate-to-{role}").into()
}

fn role(key: &str, lines: &Value, aggregation: &Value) -> Value {
    let gathers = aggregation.as_map().into_iter().flatten().any(|(_, into)| into.as_str() == Some(key));
    let rules: Vec<_> = lines.items().iter().map(|line| rule(line).document()).collect();
    value!({
        "metadata": (metadata(key, aggregation.at(key))),
        "rules": (Some(rules).filter(|rules| !rules.is_empty())),
        "aggregationRule": (gathers.then(|| value!({"clusterRoleSelectors": [{"matchLabels": {(aggregation_label(key)): "true"}}]}))),
    })
}

fn binding(key: &str, stated: &Value) -> Value {
    let (namespace, name) = split(key);
    let subject = |text: &Value| {
        let (kind, holder) = text.as_str().and_then(|text| text.split_once(' ')).unwrap_or_default();
        let (namespace, name) = split(holder);
        value!({"kind": kind, "namespace": namespace, "name": name})
    };
    value!({
        "metadata": (metadata(key, &Value::Null)),
        "roleRef": {"kind": (if namespace.is_empty() { "ClusterRole" } else { "Role" }), "name": (stated.at("role").as_str().unwrap_or(name))},
        "subjects": (stated.at("subjects").items().iter().map(subject).collect::<Value>()),
    })
}

/// Creates the default roles and bindings, and adds to each whatever it has lost. The system namespaces must exist.
pub async fn reconcile_default_roles(registry: &Registry) -> Result<(), Status> {
    let (table, mut wanted) = (table(registry.profile())?, Vec::new());
    let collection = |key: &str, plural: &str| {
        registry.collection(API_VERSION, &format!("{}{plural}", if split(key).0.is_empty() { "cluster" } else { "" }))
    };
    for (key, lines) in table.at("roles").as_map().into_iter().flatten() {
        wanted.push((collection(key, "roles")?, role(key, lines, table.at("aggregation"))));
        // Each built-in controller runs as the account of its name.
        if let Some(controller) = key.strip_prefix("system:controller:") {
            let subjects = value!({"subjects": [(format!("ServiceAccount kube-system/{controller}"))]});
            wanted.push((collection(key, "rolebindings")?, binding(key, &subjects)));
        }
    }
    for (key, stated) in table.at("bindings").as_map().into_iter().flatten() {
        wanted.push((collection(key, "rolebindings")?, binding(key, stated)));
    }
    try_join_all(wanted.iter().map(|(collection, document)| reconcile(collection, document))).await.map(drop)
}

async fn reconcile(collection: &Collection, document: &Value) -> Result<(), Status> {
    let behaviour = &collection.resource().behaviour;
    let mut wanted = behaviour.conform(document).map_err(Status::internal)?.0;
    behaviour.default(&mut wanted, collection.profile());
    let call = Call::internal(wanted.namespace(), wanted.name());
    match collection.lookup(wanted.namespace(), wanted.name()).await? {
        Some(found) if found.meta().annotations().lookup(AUTO_UPDATE) == Some("false") => return Ok(()),
        Some(found) if found.view::<RoleBinding<'_>>().role_ref().same(wanted.view::<RoleBinding<'_>>().role_ref()) => {
            let completed = completed(&found, &wanted);
            return if completed == found {
                Ok(())
            } else {
                collection.update(&call, Edit::Replace(completed)).await.map(drop)
            };
        }
        // The role of a binding cannot be changed.
        Some(_) => drop(collection.delete(&call, &Object::empty(&DELETE_OPTIONS)).await?),
        None => {}
    }
    collection.create_document(&Call::internal(wanted.namespace(), ""), document).await.map(drop)
}

/// A role or a binding with all that it lacks of the default. Each reads as having none of the other's fields.
fn completed(found: &Object, wanted: &Object) -> Object {
    let mut object = found.clone();
    object
        .meta_mut()
        .labels()
        .extend(wanted.meta().labels().iter().filter(|(key, _)| !found.meta().labels().contains_key(key)));
    object
        .meta_mut()
        .annotations()
        .extend(wanted.meta().annotations().iter().filter(|(key, _)| !found.meta().annotations().contains_key(key)));
    let (role, default): (ClusterRole<'_>, ClusterRole<'_>) = (found.view(), wanted.view());
    if !role.rules().same(default.rules()) {
        let held: Vec<_> = role.rules().iter().map(Rule::of).collect();
        let lacking = default
            .rules()
            .iter()
            .filter(|rule| Rule::of(*rule).atoms().any(|atom| !held.iter().any(|rule| rule.covers(&atom))));
        lacking.for_each(|rule| object.edit::<ClusterRoleMut<'_>>().rules().push(rule.as_value()));
    }
    let selectors = role.aggregation_rule().or_zero().cluster_role_selectors();
    for selector in default
        .aggregation_rule()
        .or_zero()
        .cluster_role_selectors()
        .iter()
        .filter(|wanted| !selectors.iter().any(|own| own.same(*wanted)))
    {
        object
            .edit::<ClusterRoleMut<'_>>()
            .aggregation_rule()
            .ensure()
            .cluster_role_selectors()
            .push(selector.as_value());
    }
    let subjects = found.view::<RoleBinding<'_>>().subjects();
    for subject in wanted
        .view::<RoleBinding<'_>>()
        .subjects()
        .iter()
        .filter(|wanted| !subjects.iter().any(|own| own.same(*wanted)))
    {
        object.edit::<RoleBindingMut<'_>>().subjects().push(subject.as_value());
    }
    object
}
