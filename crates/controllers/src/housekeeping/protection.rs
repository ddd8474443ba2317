//! Lets a deleted claim, volume or attributes class go once nothing uses it.

use std::collections::HashSet;

use keelson_api::Object;
use keelson_api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod};
use keelson_object::{Status, Text};
use keelson_registry::{Collection, Filter, ListOptions, Registry};

use super::{Actor, for_each, is_terminating};

/// The deleted objects of one resource that a finalizer protects.
struct Protected {
    collection: Collection,
    finalizer: &'static str,
    objects: Vec<Object>,
}

pub(super) async fn release(registry: &Registry, namespace: &str) -> Result<(), Status> {
    let (claims, volumes) =
        (registry.collection("v1", "persistentvolumeclaims")?, registry.collection("v1", "persistentvolumes")?);
    if !namespace.is_empty() {
        let protected = Protected::find(&claims, namespace, "kubernetes.io/pvc-protection").await?;
        let used = protected.names_in(&registry.collection("v1", "pods")?, namespace, claims_of_pod).await?;
        return protected.release(Actor("pvc-protection-controller"), |claim| used.contains(claim.name())).await;
    }
    let protected = Protected::find(&volumes, "", "kubernetes.io/pv-protection").await?;
    let is_bound = |volume: &Object| volume.view::<PersistentVolume<'_>>().status().phase() == "Bound";
    let outcome = protected.release(Actor("pv-protection-controller"), is_bound).await;

    let Some(classes) = registry.find("storage.k8s.io", "v1", "volumeattributesclasses") else { return outcome };
    let protected = Protected::find(&classes, "", "kubernetes.io/vac-protection").await?;
    let mut used = protected.names_in(&claims, "", classes_of_claim).await?;
    used.extend(protected.names_in(&volumes, "", class_of_volume).await?);
    let actor = Actor("volumeattributesclass-protection-controller");
    outcome.and(protected.release(actor, |class| used.contains(class.name())).await)
}

impl Protected {
    async fn find(collection: &Collection, namespace: &str, finalizer: &'static str) -> Result<Self, Status> {
        let mut objects = collection.objects(&Filter::namespace(namespace)).await?;
        objects.retain(|object| is_terminating(object) && object.meta().finalizers().contains(finalizer));
        Ok(Self { collection: collection.clone(), finalizer, objects })
    }

    /// The names that the objects of `users` refer to.
    async fn names_in(
        &self,
        users: &Collection,
        namespace: &str,
        referred: fn(&Object) -> Vec<Text>,
    ) -> Result<HashSet<Text>, Status> {
        let mut names = HashSet::new();
        if !self.objects.is_empty() {
            for entry in users.list(&Filter::namespace(namespace), &ListOptions::default()).await?.entries {
                names.extend(referred(&entry.object()?));
            }
        }
        Ok(names)
    }

    async fn release(self, actor: Actor, is_used: impl Fn(&Object) -> bool) -> Result<(), Status> {
        let Self { ref collection, finalizer, mut objects } = self;
        objects.retain(|object| !is_used(object));
        for_each(objects, |object| async move { actor.remove_finalizer(collection, &object, finalizer).await }).await
    }
}

/// A pod without a node has mounted nothing. One that has stopped must let go of the claims that it owns, since a
/// foreground deletion keeps it until they have gone.
fn claims_of_pod(object: &Object) -> Vec<Text> {
    let pod: Pod<'_> = object.view();
    let has_stopped = is_terminating(object) && pod.metadata().deletion_grace_period_seconds().get() == Some(0);
    let volumes = pod.spec().volumes().iter().filter(|_| !pod.spec().node_name().is_empty());
    let claims = volumes.filter_map(|volume| match volume.persistent_volume_claim().some() {
        Some(claim) => Some(claim.claim_name().into()),
        None => {
            (volume.ephemeral().is_set() && !has_stopped).then(|| format!("{}-{}", object.name(), volume.name()).into())
        }
    });
    claims.collect()
}

fn classes_of_claim(object: &Object) -> Vec<Text> {
    let claim: PersistentVolumeClaim<'_> = object.view();
    vec![
        claim.spec().volume_attributes_class_name().or_zero().into(),
        claim.status().current_volume_attributes_class_name().or_zero().into(),
        claim.status().modify_volume_status().or_zero().target_volume_attributes_class_name().into(),
    ]
}

fn class_of_volume(object: &Object) -> Vec<Text> {
    vec![object.view::<PersistentVolume<'_>>().spec().volume_attributes_class_name().or_zero().into()]
}
