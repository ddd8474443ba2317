//! DefaultStorageClass: a new claim that names no class gets the default one.

use keelson_api::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimMut};

use crate::prelude::*;

const MARKS: [&str; 2] =
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];

struct DefaultStorageClass {
    classes: Collection,
}

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    Ok(Box::new(DefaultStorageClass {
        classes: surroundings.registry.collection("storage.k8s.io/v1", "storageclasses")?,
    }))
}

/// The class that a claim names, which may be the empty one. The old annotation wins over the field.
pub(crate) fn class_of(claim: &Object) -> Option<&str> {
    let annotated = claim.meta().annotations().lookup("volume.beta.kubernetes.io/storage-class");
    annotated.or(claim.view::<PersistentVolumeClaim<'_>>().spec().storage_class_name().get())
}

impl Plugin for DefaultStorageClass {
    fn handles(&self, review: &Review<'_>) -> bool {
        creates(review, "persistentvolumeclaims")
    }

    fn mutate<'a>(&'a self, _: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(claim) = object.filter(|claim| class_of(claim).is_none()) else { return Ok(()) };
            if let Some(class) = consult::default_class(&self.classes, &MARKS).await? {
                claim.edit::<PersistentVolumeClaimMut<'_>>().spec().storage_class_name().set(class);
            }
            Ok(())
        })
    }
}
