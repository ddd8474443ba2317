//! The garbage collector: deletes objects whose owners have all gone, and carries out foreground and orphan deletions.

use std::collections::HashSet;

use keelson_api::Object;
use keelson_api::meta::v1::OwnerReference;
use keelson_object::view::View;
use keelson_object::{Status, Text};
use keelson_registry::{Collection, Freshness};

use super::ownership::{Address, Reference, Ties, Wish};
use super::{Actor, House, for_each, is_terminating};

const COLLECTOR: Actor = Actor("generic-garbage-collector");

/// What has become of an owner.
#[derive(PartialEq)]
enum Standing {
    /// It exists, or nobody can tell.
    Present,
    /// It is being deleted, and waits for its dependents to go first.
    Waiting,
    Gone,
}

async fn lookup(house: &House, address: &Address) -> Result<Option<(Collection, Object)>, Status> {
    let Some(collection) = house.survey.resources().get(&address.resource).cloned() else { return Ok(None) };
    Ok(collection.lookup(&address.namespace, &address.name).await?.map(|object| (collection, object)))
}

pub(super) async fn collect(house: &House, address: &Address) -> Result<(), Status> {
    let Some((collection, object)) = lookup(house, address).await? else { return Ok(()) };
    let ties = Ties::of(&object);
    let is_done = match ties.wish {
        Some(Wish::Orphan) => orphan_dependents(house, &ties.uid, &address.namespace).await.map(|()| true)?,
        Some(Wish::Delete) => !is_blocked(house, address, &ties.uid).await?,
        None if is_terminating(&object) => false,
        None => return judge(house, &collection, &object, &ties).await,
    };
    match ties.wish.filter(|_| is_done) {
        Some(wish) => COLLECTOR.remove_finalizer(&collection, &object, wish.finalizer()).await,
        None => Ok(()),
    }
}

/// Whether an owner must stay for a dependent. Of objects that wait for each other, one has to go first.
async fn is_blocked(house: &House, owner: &Address, uid: &str) -> Result<bool, Status> {
    let _complete = house.survey.complete(house, &owner.namespace).await?;
    let graph = &house.board.notes().graph;
    Ok(graph.dependents(uid, &owner.namespace).any(|(_, blocks)| blocks) && !graph.waits_for_itself(owner))
}

/// Returns once nothing refers to the owner. A dependent that was missed here would be collected.
async fn orphan_dependents(house: &House, uid: &Text, namespace: &str) -> Result<(), Status> {
    let owner = &HashSet::from([uid.clone()]);
    loop {
        let dependents: Vec<_> = {
            let _complete = house.survey.complete(house, namespace).await?;
            house.board.notes().graph.dependents(uid, namespace).map(|(address, _)| address.clone()).collect()
        };
        if dependents.is_empty() {
            return Ok(());
        }
        let release = |address: Address| async move {
            let Some((collection, object)) = lookup(house, &address).await? else { return Ok(()) };
            disown(&collection, &object, owner).await
        };
        let before = dependents.len();
        for_each(dependents, release).await?;
        // A webhook may put the references back, or a controller keep making dependents.
        if house.board.notes().graph.dependents(uid, namespace).count() >= before {
            return Err(Status::new(409, "Conflict", "its dependents keep referring to it"));
        }
    }
}

async fn disown(collection: &Collection, object: &Object, owners: &HashSet<Text>) -> Result<(), Status> {
    let change = |object: &mut Object| {
        object.meta_mut().owner_references().retain(|owner| !owners.contains(OwnerReference::of(owner).uid().get()));
    };
    COLLECTOR.edit(collection, object, "", change).await
}

/// Deletes an object that no owner wants any more. One that is still wanted only loses its other owners.
async fn judge(house: &House, collection: &Collection, object: &Object, ties: &Ties) -> Result<(), Status> {
    let (mut lost, mut kept, mut is_awaited) = (HashSet::new(), Vec::new(), false);
    for owner in &ties.owners {
        match standing(house, owner, object.namespace()).await? {
            Standing::Present => kept.push(&owner.uid),
            standing => {
                is_awaited |= standing == Standing::Waiting;
                lost.insert(owner.uid.clone());
            }
        }
    }
    // References are removed by UID, and two of them may share one.
    kept.iter().for_each(|uid| _ = lost.remove(*uid));
    if lost.is_empty() {
        return Ok(());
    }
    if !kept.is_empty() {
        return disown(collection, object, &lost).await;
    }
    let passes_the_wait_on = is_awaited && {
        let _current = house.survey.refresh(house).await?;
        house.board.notes().graph.dependents(&ties.uid, object.namespace()).next().is_some()
    };
    let propagation = match Wish::of(object) {
        Some(Wish::Orphan) => "Orphan",
        wish if wish.is_some() || passes_the_wait_on => "Foreground",
        _ => "Background",
    };
    COLLECTOR.delete(collection, object, propagation, None).await
}

async fn standing(house: &House, owner: &Reference, namespace: &str) -> Result<Standing, Status> {
    let group = keelson_api::split_api_version(&owner.api_version).0;
    let catalog = house.registry.catalog();
    let found = catalog.collections().iter().find(|one| {
        let resource = one.resource();
        resource.kind == owner.kind && resource.group == group && resource.storage_folder.is_some()
    });
    // A kind that is unknown may be aggregated, misspelt, or defined later.
    let Some(collection) = found.map(Collection::in_stored_version) else {
        return Ok(if house.board.notes().graph.saw_deleted(&owner.uid) { Standing::Gone } else { Standing::Present });
    };
    let namespace = match collection.resource().namespaced {
        true if namespace.is_empty() => return Ok(Standing::Present),
        true => namespace,
        false => "",
    };
    let found = match collection.get(namespace, &owner.name, Freshness::Latest).await {
        // A conversion webhook can answer 404 too, and that says nothing about the owner.
        Err(status) if status == Status::not_found(collection.resource().name(), &owner.name) => {
            return Ok(Standing::Gone);
        }
        Err(status) if status.code == 400 => return Ok(Standing::Present),
        found => Ties::of(&found?.partial()?),
    };
    Ok(match found.wish {
        _ if found.uid != owner.uid => Standing::Gone,
        Some(Wish::Delete) => Standing::Waiting,
        _ => Standing::Present,
    })
}
