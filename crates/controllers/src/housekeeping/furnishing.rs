//! What every namespace has so that pods can be created in it: an account, and the server's root certificates.

use futures_util::future::join;
use keelson_api::Object;
use keelson_api::core::v1::ConfigMapMut;
use keelson_object::{Status, value};
use keelson_registry::{Collection, Filter, ListOptions};

use super::chores::Chore;
use super::{Actor, House, is_terminating};

pub(super) const ACCOUNT: &str = "default";
pub(super) const ROOT_CERTIFICATES: &str = "kube-root-ca.crt";
const KEY: &str = "ca.crt";
const DESCRIPTION: &str = "The certificates by which pods verify the API server at its address inside the cluster.";
const PUBLISHER: Actor = Actor("root-ca-cert-publisher");

pub(super) async fn revisit_all(house: &House) -> Result<(), Status> {
    let namespaces = house.registry.collection("v1", "namespaces")?;
    let listing = namespaces.list(&Filter::default(), &ListOptions::default()).await?;
    listing.entries.iter().for_each(|entry| house.board.chores.add(Chore::Furnish(entry.name().into())));
    Ok(())
}

pub(super) async fn furnish(house: &House, namespace: &str) -> Result<(), Status> {
    let collection = |plural| house.registry.collection("v1", plural);
    let (namespaces, accounts, maps) =
        (collection("namespaces")?, collection("serviceaccounts")?, collection("configmaps")?);
    if !is_active(&namespaces, namespace).await? {
        return Ok(());
    }
    let (account, certificates) = join(create_account(&accounts, namespace), publish(house, &maps, namespace)).await;
    match account.and(certificates) {
        Err(_) if !is_active(&namespaces, namespace).await? => Ok(()),
        outcome => outcome,
    }
}

async fn is_active(namespaces: &Collection, name: &str) -> Result<bool, Status> {
    Ok(namespaces.lookup("", name).await?.is_some_and(|found| !is_terminating(&found)))
}

async fn create_account(accounts: &Collection, namespace: &str) -> Result<(), Status> {
    if accounts.lookup(namespace, ACCOUNT).await?.is_none() {
        let call = Actor("service-account-controller").call(namespace, "");
        accounts.create_document(&call, &value!({"metadata": {"name": ACCOUNT}})).await?;
    }
    Ok(())
}

async fn publish(house: &House, maps: &Collection, namespace: &str) -> Result<(), Status> {
    let ours = house.authority.bundle.get();
    let Some(found) = maps.lookup(namespace, ROOT_CERTIFICATES).await? else {
        let metadata = value!({"name": ROOT_CERTIFICATES, "annotations": {"kubernetes.io/description": DESCRIPTION}});
        let document = value!({"metadata": metadata, "data": {KEY: (ours.as_str())}});
        return maps.create_document(&PUBLISHER.call(namespace, ""), &document).await.map(drop);
    };
    // Servers that each insisted on their own certificates would overwrite each other for ever.
    let theirs = found.at("data").at(KEY).as_str().filter(|_| house.authority.has_peers);
    let data = value!({KEY: (crate::config_maps::with_certificates(theirs.unwrap_or_default(), &ours))});
    if *found.at("data") == data {
        return Ok(());
    }
    let change = |object: &mut Object| object.edit::<ConfigMapMut<'_>>().data().set_value(&data);
    PUBLISHER.edit(maps, &found, "", change).await
}
