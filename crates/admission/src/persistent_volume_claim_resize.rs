//! PersistentVolumeClaimResize: a claim grows only if it is bound and its class allows that.

use keelson_api::core::v1::PersistentVolumeClaim;
use keelson_api::storage::v1::StorageClass;
use keelson_object::Quantity;

use crate::default_storage_class::class_of;
use crate::prelude::*;

struct PersistentVolumeClaimResize {
    classes: Collection,
}

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    let classes = surroundings.registry.collection("storage.k8s.io/v1", "storageclasses")?;
    Ok(Box::new(PersistentVolumeClaimResize { classes }))
}

fn size(claim: &Object) -> Quantity {
    claim.view::<PersistentVolumeClaim<'_>>().spec().resources().requests().at("storage").get()
}

impl Plugin for PersistentVolumeClaimResize {
    fn handles(&self, review: &Review<'_>) -> bool {
        review.operation == Operation::Update && writes(review, "persistentvolumeclaims")
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some((claim, old)) = object.zip(review.old).filter(|(claim, old)| size(claim) > size(old)) else {
                return Ok(());
            };
            if old.view::<PersistentVolumeClaim<'_>>().status().phase() != "Bound" {
                return Err(forbidden(&review, object, "Only bound persistent volume claims can be expanded"));
            }
            let name = class_of(claim).filter(|name| class_of(old) == Some(name)).unwrap_or_default();
            let class = consult::object(&self.classes, "", name).await?;
            if class.is_some_and(|class| class.view::<StorageClass<'_>>().allow_volume_expansion().is_true()) {
                return Ok(());
            }
            let why = "only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must \
                       support resize";
            Err(forbidden(&review, object, why))
        })
    }
}
