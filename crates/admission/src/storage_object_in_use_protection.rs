//! StorageObjectInUseProtection: a finalizer keeps volumes, claims and attributes classes while they are in use.

use crate::prelude::*;

const FINALIZERS: [(&str, &str); 3] = [
    ("persistentvolumes", "kubernetes.io/pv-protection"),
    ("persistentvolumeclaims", "kubernetes.io/pvc-protection"),
    ("volumeattributesclasses.storage.k8s.io", "kubernetes.io/vac-protection"),
];

struct StorageObjectInUseProtection;

pub(crate) fn build(_: &Surroundings) -> Built {
    Ok(Box::new(StorageObjectInUseProtection))
}

fn finalizer(review: &Review<'_>) -> Option<&'static str> {
    FINALIZERS.iter().find(|(resource, _)| creates(review, resource)).map(|(_, finalizer)| *finalizer)
}

impl Plugin for StorageObjectInUseProtection {
    fn handles(&self, review: &Review<'_>) -> bool {
        finalizer(review).is_some()
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        if let (Some(object), Some(finalizer)) = (object, finalizer(&review))
            && !object.meta().finalizers().contains(finalizer)
        {
            object.meta_mut().finalizers().push(finalizer);
        }
        ready(Ok(()))
    }
}
