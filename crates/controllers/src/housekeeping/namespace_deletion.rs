//! Deletes everything in a terminating namespace, and then lets the namespace go.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use keelson_api::Object;
use keelson_api::core::v1::{Namespace, NamespaceMut, Pod};
use keelson_object::{Status, Text, Value, value};
use keelson_registry::{Collection, Entry, Filter, Freshness, ListOptions, now};

use super::chores::{Chore, Outcome};
use super::ownership::Wish;
use super::{Actor, House, for_each, is_terminating};

const CONTROLLER: Actor = Actor("namespace-controller");
const CONTENTS_FINALIZER: &str = "kubernetes";
const SOME_REMAIN: &str = "SomeResourcesRemain";

/// The objects of a namespace, for each resource that has any.
type Contents = Vec<(Collection, Vec<Arc<Entry>>)>;

pub(super) async fn empty(house: &House, name: &Text) -> Outcome {
    let Some(until) = house.board.notes().closing.get(name).copied() else { return Ok(None) };
    let namespaces = house.registry.collection("v1", "namespaces")?;
    // In this order, nothing that is listed can belong to a later namespace of the same name.
    let contents = contents(house, name).await?;
    match namespaces.lookup("", name).await? {
        Some(namespace) if is_terminating(&namespace) => wind_up(house, &namespaces, &namespace, contents).await?,
        Some(_) => {}
        None => {
            delete_all(house, &contents).await?;
            let left = until.and_then(|until| until.checked_duration_since(Instant::now()));
            let closing = &mut house.board.notes().closing;
            if left.is_none() && until.is_some() && closing.get(name) == Some(&until) {
                closing.remove(name);
            }
            return Ok(left);
        }
    }
    Ok(None)
}

async fn contents(house: &House, namespace: &str) -> Result<Contents, Status> {
    drop(house.survey.complete(house, namespace).await?);
    let (filter, mut contents) = (Filter::namespace(namespace), Vec::new());
    for collection in house.survey.resources().values().filter(|one| one.resource().namespaced) {
        // All but Events have just been brought up to date.
        let freshness = if collection.resource().expires { Freshness::Latest } else { Freshness::AtLeast(0) };
        let entries = collection.list(&filter, &ListOptions { freshness, ..ListOptions::default() }).await?.entries;
        contents.extend((!entries.is_empty()).then(|| (collection.clone(), entries)));
    }
    Ok(contents)
}

fn is_of_pods(collection: &Collection) -> bool {
    collection.resource().group.is_empty() && collection.resource().plural == "pods"
}

async fn wind_up(
    house: &House,
    namespaces: &Collection,
    namespace: &Object,
    mut found: Contents,
) -> Result<(), Status> {
    if !namespace.view::<Namespace<'_>>().spec().finalizers().contains(CONTENTS_FINALIZER) {
        return Ok(());
    }
    if found.is_empty() {
        // Another finalizer may keep the namespace for a while, and it must not go on blaming its contents.
        if namespace.view::<Namespace<'_>>().status().conditions().iter().any(|one| one.reason() == SOME_REMAIN) {
            return report(namespaces, namespace, conditions(namespace, &found, None)?).await;
        }
        let finalize = |object: &mut Object| {
            object
                .edit::<NamespaceMut<'_>>()
                .spec()
                .finalizers()
                .retain(|own| own.as_str() != Some(CONTENTS_FINALIZER));
        };
        return CONTROLLER.edit(namespaces, namespace, "finalize", finalize).await;
    }
    // Pods go first, so that none runs on without its network policies.
    if found.iter().any(|(collection, _)| is_of_pods(collection)) {
        found.retain(|(collection, _)| is_of_pods(collection));
    }
    let outcome = delete_all(house, &found).await;
    let left = contents(house, namespace.name()).await?;
    if !revisions(&found).is_subset(&revisions(&left)) {
        // There is progress, so it is too early to say what remains. Events have no lookout to ask for another round.
        house.board.chores.add(Chore::Empty(namespace.name().into()));
        return outcome;
    }
    let conditions = conditions(namespace, &left, outcome.as_ref().err())?;
    report(namespaces, namespace, conditions).await.and(outcome)
}

fn revisions(contents: &Contents) -> HashSet<u64> {
    contents.iter().flat_map(|(_, entries)| entries).map(|entry| entry.revision()).collect()
}

async fn delete_all(house: &House, contents: &Contents) -> Result<(), Status> {
    let nodes = &house.registry.collection("v1", "nodes")?;
    let all = contents.iter().flat_map(|(collection, all)| all.iter().map(|entry| (collection.clone(), entry.clone())));
    let delete = |(collection, entry): (Collection, Arc<Entry>)| async move {
        let object = if is_of_pods(&collection) { entry.object()? } else { entry.partial()? };
        // No kubelet will ever confirm the end of a pod whose node does not exist.
        let is_stranded = is_of_pods(&collection) && {
            let node = Text::from(object.view::<Pod<'_>>().spec().node_name());
            object.meta().deletion_grace_period_seconds().get() != Some(0) && nodes.lookup("", &node).await?.is_none()
        };
        if is_terminating(&object) && !is_stranded && Wish::of(&object).is_none() {
            return Ok(());
        }
        CONTROLLER.delete(&collection, &object, "Background", is_stranded.then_some(0)).await
    };
    for_each(all.collect(), delete).await
}

async fn report(namespaces: &Collection, namespace: &Object, conditions: Value) -> Result<(), Status> {
    let change = |object: &mut Object| object.edit::<NamespaceMut<'_>>().status().conditions().set_value(&conditions);
    CONTROLLER.edit(namespaces, namespace, "status", change).await
}

/// The conditions of a namespace, with ours saying what holds it up.
fn conditions(namespace: &Object, left: &Contents, failure: Option<&Status>) -> Result<Value, Status> {
    let (mut resources, mut finalizers) = (Vec::new(), BTreeMap::<String, usize>::new());
    for (collection, entries) in left {
        let resource = collection.resource();
        resources.push(format!("{}.{} has {} resource instances", resource.plural, resource.group, entries.len()));
        for entry in entries {
            entry
                .partial()?
                .meta()
                .finalizers()
                .values()
                .for_each(|name| *finalizers.entry(name.into()).or_default() += 1);
        }
    }
    let finalizers: Vec<_> =
        finalizers.iter().map(|(name, count)| format!("{name} in {count} resource instances")).collect();
    let listed = |head: &str, items: &[String]| (!items.is_empty()).then(|| format!("{head}: {}", items.join(", ")));
    let failure = failure.filter(|status| status.code != 409);
    let ours = [
        ("NamespaceDeletionDiscoveryFailure", ("ResourcesDiscovered", "All resources successfully discovered"), None),
        (
            "NamespaceDeletionGroupVersionParsingFailure",
            ("ParsedGroupVersions", "All legacy kube types successfully parsed"),
            None,
        ),
        (
            "NamespaceDeletionContentFailure",
            ("ContentDeleted", "All content successfully deleted, may be waiting on finalization"),
            failure.map(|why| {
                ("ContentDeletionFailed", format!("Failed to delete all resource types, 1 remaining: {why}"))
            }),
        ),
        (
            "NamespaceContentRemaining",
            ("ContentRemoved", "All content successfully removed"),
            listed("Some resources are remaining", &resources).map(|message| (SOME_REMAIN, message)),
        ),
        (
            "NamespaceFinalizersRemaining",
            ("ContentHasNoFinalizers", "All content-preserving finalizers finished"),
            listed("Some content in the namespace has finalizers remaining", &finalizers)
                .map(|message| ("SomeFinalizersRemain", message)),
        ),
    ];

    let mut all = namespace.at("status").at("conditions").items().to_vec();
    for (type_, fine, trouble) in ours {
        let status = if trouble.is_some() { "True" } else { "False" };
        let (reason, message) = trouble.as_ref().map_or(fine, |(reason, message)| (reason, message));
        let at = all.iter().position(|condition| condition.at("type").as_str() == Some(type_));
        let before = at.map(|at| &all[at]).filter(|before| before.at("status").as_str() == Some(status));
        let since = before.map_or_else(|| now().into(), |before| before.at("lastTransitionTime").clone());
        let condition = value!({"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": since});
        match at {
            Some(at) => all[at] = condition,
            None => all.push(condition),
        }
    }
    Ok(all.into())
}
