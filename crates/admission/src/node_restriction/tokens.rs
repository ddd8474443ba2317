//! The tokens that a kubelet may ask for: those that its pods and their volumes need.

use keelson_api::Gate;
use keelson_api::authentication::v1::TokenRequest;
use keelson_api::core::v1::Pod;
use keelson_auth::authz::{Attributes, Resource, Target};

use super::Write;
use crate::prelude::*;

/// The CSI drivers that have taken over from built-in volume plugins.
const MIGRATED: [(&str, &str); 7] = [
    ("awsElasticBlockStore", "ebs.csi.aws.com"),
    ("azureDisk", "disk.csi.azure.com"),
    ("azureFile", "file.csi.azure.com"),
    ("cinder", "cinder.csi.openstack.org"),
    ("gcePersistentDisk", "pd.csi.storage.gke.io"),
    ("portworxVolume", "pxd.portworx.com"),
    ("vsphereVolume", "csi.vsphere.vmware.com"),
];

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The driver of a pod's volume or of a PersistentVolume's spec.
fn driver(source: &Value) -> &str {
    let migrated = MIGRATED.iter().find(|(field, _)| !source.at(field).is_null());
    migrated.map_or(text(source.at("csi").at("driver")), |(_, driver)| driver)
}

fn projects(pod: Pod<'_>, audience: &str) -> bool {
    let sources = pod.spec().volumes().iter().flat_map(|volume| volume.projected().or_zero().sources());
    sources.flat_map(|source| source.service_account_token()).any(|token| token.audience() == audience)
}

impl Write<'_> {
    pub(super) async fn token(&self) -> Result<(), Status> {
        let (name, uid, audiences) = {
            let spec = self.object.view::<TokenRequest<'_>>().spec();
            let bound = spec.bound_object_ref().or_zero();
            if bound.api_version() != "v1" || bound.kind() != "Pod" || bound.name().is_empty() {
                return self.refuse("node requested token not bound to a pod");
            }
            (bound.name().get(), bound.uid().get(), spec.audiences().as_value().items())
        };
        if uid.is_empty() {
            return self.refuse("node requested token with a pod binding without a uid");
        }
        let pod = self.require("pod", name).await?;
        if pod.meta().uid() != uid {
            return self.refuse(format_args!(
                "the UID in the bound object reference ({uid}) does not match the UID in record. The object might have been \
                 deleted and then recreated"
            ));
        }
        if !self.is_on_node(&pod) {
            return self.refuse("node requested token bound to a pod scheduled on a different node");
        }
        match audiences {
            _ if !self.plugin.registry.profile().has(Gate::ServiceAccountNodeAudienceRestriction) => Ok(()),
            [] => self.audience(&pod, "").await,
            [only] => self.audience(&pod, text(only)).await,
            _ => self.refuse("node may only request 0 or 1 audiences"),
        }
    }

    async fn audience(&self, pod: &Object, audience: &str) -> Result<(), Status> {
        if projects(pod.view(), audience) {
            return Ok(());
        }
        for volume in pod.at("spec").at("volumes").items() {
            let backing = self.backing(pod, volume).await?;
            let name = driver(backing.as_ref().map_or(volume, |backing| backing.at("spec")));
            let Some(driver) = self.find("storage.k8s.io/v1", "csidrivers", name).await? else { continue };
            if driver
                .at("spec")
                .at("tokenRequests")
                .items()
                .iter()
                .any(|request| text(request.at("audience")) == audience)
            {
                return Ok(());
            }
        }
        let (user, namespace) = (&self.review.call.user, self.review.call.namespace.as_str());
        let target =
            Resource { version: "v1", resource: audience, namespace, name: self.review.name, ..Resource::default() };
        let attributes =
            Attributes { user, verb: "request-serviceaccounts-token-audience", target: Target::Resource(target) };
        if self.plugin.authorization.authorize(&attributes).await.is_allowed() {
            return Ok(());
        }
        self.refuse(format_args!(
            "audience {} not found in pod spec volume, {} is not authorized to request tokens for this audience",
            Quoted(audience),
            user.name
        ))
    }

    /// The PersistentVolume behind a pod's volume, if there is one.
    async fn backing(&self, pod: &Object, volume: &Value) -> Result<Option<Object>, Status> {
        let claim = match volume.at("ephemeral") {
            Value::Null => text(volume.at("persistentVolumeClaim").at("claimName")).to_owned(),
            _ => format!("{}-{}", pod.name(), text(volume.at("name"))),
        };
        let Some(claim) = self.find("v1", "persistentvolumeclaims", &claim).await? else { return Ok(None) };
        self.find("v1", "persistentvolumes", text(claim.at("spec").at("volumeName"))).await
    }
}
