//! Which objects the pods of each node refer to, directly or through a volume.

use std::collections::HashMap;
use std::sync::Arc;

use keelson_api::Object;
use keelson_api::core::v1::{PersistentVolume, Pod, SecretReference};
use keelson_kinds::core::pod::{is_mirror, references};
use keelson_object::view::View;
use keelson_object::{Status, Text};
use keelson_registry::seams::Observer;
use keelson_registry::{Entry, Registry};
use parking_lot::RwLock;

use crate::authz::Resource;

/// An object: its resource, namespace and name.
type Key = (&'static str, Text, Text);

/// Who refers, and to what.
type Outgoing<From> = Option<(From, Vec<Key>)>;

const CLAIMS: &str = "persistentvolumeclaims";
const REFERRED: [&str; 5] = ["secrets", "configmaps", "serviceaccounts", "resourceclaims", CLAIMS];

/// For each object, who refers to it and how many times. It is kept from the edges of each pod or volume.
struct Edges<From> {
    of: fn(&Object) -> Outgoing<From>,
    into: RwLock<HashMap<Key, HashMap<From, usize>>>,
}

impl<From: Clone + Eq + std::hash::Hash + Send + Sync> Observer for Edges<From> {
    fn changed(&self, old: Option<&Arc<Entry>>, new: Option<&Arc<Entry>>) {
        let [old, new] = [old, new].map(|entry| (self.of)(&entry?.object().ok()?));
        if old == new {
            return;
        }
        let mut edges = self.into.write();
        if let Some((from, keys)) = new {
            keys.into_iter().for_each(|key| *edges.entry(key).or_default().entry(from.clone()).or_default() += 1);
        }
        let Some((from, keys)) = old else { return };
        for key in keys {
            let Some(referrers) = edges.get_mut(&key) else { continue };
            if let Some(count @ 2..) = referrers.remove(&from) {
                referrers.insert(from.clone(), count - 1);
            } else if referrers.is_empty() {
                edges.remove(&key);
            }
        }
    }
}

pub(super) struct Graph {
    registry: Registry,
    from_nodes: Arc<Edges<Text>>,
    /// From a claim to the secrets of the volume that is bound to it.
    from_claims: Arc<Edges<Key>>,
}

/// A kubelet writes its mirror pods itself, so they earn it nothing.
fn pod_edges(pod: &Object) -> Outgoing<Text> {
    let view: Pod<'_> = pod.view();
    let keys =
        || references(view).into_iter().map(|(resource, name)| (resource, pod.namespace().into(), name)).collect();
    (!view.spec().node_name().is_empty() && !is_mirror(view.metadata()))
        .then(|| (view.spec().node_name().into(), keys()))
}

fn claim_of(volume: PersistentVolume<'_>) -> Option<Key> {
    volume.spec().claim_ref().some().map(|claim| (CLAIMS, claim.namespace().into(), claim.name().into()))
}

/// The secrets that a kubelet needs to mount the volume; not those that only a controller does.
fn volume_edges(volume: &Object) -> Outgoing<Key> {
    let (claim, spec) = (claim_of(volume.view())?, volume.view::<PersistentVolume<'_>>().spec());
    let (csi, azure) = (spec.csi().or_zero(), spec.azure_file().or_zero());
    let references: [SecretReference<'_>; 10] = [
        csi.node_publish_secret_ref().cast(),
        csi.node_stage_secret_ref().cast(),
        csi.node_expand_secret_ref().cast(),
        spec.cephfs().or_zero().secret_ref().cast(),
        spec.cinder().or_zero().secret_ref().cast(),
        spec.flex_volume().or_zero().secret_ref().cast(),
        spec.iscsi().or_zero().secret_ref().cast(),
        spec.rbd().or_zero().secret_ref().cast(),
        spec.scale_io().or_zero().secret_ref().cast(),
        spec.storageos().or_zero().secret_ref().cast(),
    ];
    let named = references
        .iter()
        .map(|secret| (secret.namespace(), secret.name()))
        .chain([(azure.secret_namespace().or_zero(), azure.secret_name())]);
    let keys = named.filter(|(_, name)| !name.is_empty()).map(|(namespace, name)| {
        ("secrets", if namespace.is_empty() { claim.1.clone() } else { namespace.into() }, name.into())
    });
    let keys = keys.collect();
    Some((claim, keys))
}

impl Graph {
    pub async fn follow(registry: &Registry) -> Result<Self, Status> {
        let from_nodes = Arc::new(Edges { of: pod_edges, into: RwLock::default() });
        let from_claims = Arc::new(Edges { of: volume_edges, into: RwLock::default() });
        registry.collection("v1", "persistentvolumes")?.observe(from_claims.clone()).await?;
        registry.collection("v1", "pods")?.observe(from_nodes.clone()).await?;
        Ok(Self { registry: registry.clone(), from_nodes, from_claims })
    }

    fn is_referred_to(&self, node: &str, key: &Key) -> bool {
        self.from_nodes.into.read().get(key).is_some_and(|nodes| nodes.contains_key(node))
    }

    /// Whether a pod on the node needs the object, or the object says that it belongs to the node.
    pub async fn relates(&self, node: &str, target: &Resource<'_>) -> Result<bool, Status> {
        if let Some(resource) = REFERRED.into_iter().find(|resource| *resource == target.resource) {
            let key = (resource, target.namespace.into(), target.name.into());
            let through_a_volume = || {
                self.from_claims
                    .into
                    .read()
                    .get(&key)
                    .is_some_and(|claims| claims.keys().any(|claim| self.is_referred_to(node, claim)))
            };
            return Ok(self.is_referred_to(node, &key) || through_a_volume());
        }
        let Some(collection) = self.registry.find(target.group, "v1", target.resource) else { return Ok(false) };
        let Some(object) = collection.lookup(target.namespace, target.name).await? else { return Ok(false) };
        Ok(match target.resource {
            "persistentvolumes" => claim_of(object.view()).is_some_and(|claim| self.is_referred_to(node, &claim)),
            // A VolumeAttachment and a ResourceSlice name their node as a Pod does.
            _ => object.view::<Pod<'_>>().spec().node_name() == node,
        })
    }
}
