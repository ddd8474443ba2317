//! ExtendedResourceToleration: a pod that asks for a device tolerates the taint that is named after it.

use std::collections::BTreeSet;

use keelson_api::core::v1::{Pod, PodMut};
use keelson_kinds::core::pod::all_containers;
use keelson_kinds::core::pod::resources::is_extended;

use crate::prelude::*;

struct ExtendedResourceToleration;

pub(crate) fn build(_: &Surroundings) -> Built {
    Ok(Box::new(ExtendedResourceToleration))
}

impl Plugin for ExtendedResourceToleration {
    fn handles(&self, review: &Review<'_>) -> bool {
        writes(review, "pods")
    }

    fn mutate<'a>(&'a self, _: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        let Some(pod) = object else { return ready(Ok(())) };
        let spec = pod.view::<Pod<'_>>().spec();
        let requested = all_containers(spec).flat_map(|container| container.resources().requests().keys());
        let mut keys: BTreeSet<Text> = requested.filter(|name| is_extended(name)).map(Text::from).collect();
        for present in
            spec.tolerations().iter().filter(|own| own.operator() == "Exists" && own.effect() == "NoSchedule")
        {
            keys.remove(present.key().get());
        }
        for key in keys {
            pod.edit::<PodMut<'_>>()
                .spec()
                .tolerations()
                .push(value!({"key": (key), "operator": "Exists", "effect": "NoSchedule"}));
        }
        ready(Ok(()))
    }
}
