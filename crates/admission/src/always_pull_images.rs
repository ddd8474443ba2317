//! AlwaysPullImages: a pod cannot use a private image just because another pod brought it to the node.

use std::collections::HashSet;

use keelson_api::core::v1::{Pod, PodMut};
use keelson_kinds::core::pod::{all_containers, edit_containers};
use keelson_object::FieldError;

use crate::prelude::*;

struct AlwaysPullImages;

pub(crate) fn build(_: &Surroundings) -> Built {
    Ok(Box::new(AlwaysPullImages))
}

fn images(pod: &Object) -> HashSet<&str> {
    all_containers(pod.view::<Pod<'_>>().spec()).map(|container| container.image().get()).collect()
}

fn has_new_images(review: &Review<'_>, pod: &Object) -> bool {
    review.old.is_none_or(|old| !images(pod).is_subset(&images(old)))
}

impl Plugin for AlwaysPullImages {
    fn handles(&self, review: &Review<'_>) -> bool {
        writes(review, "pods")
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        if let Some(pod) = object.filter(|pod| has_new_images(&review, pod)) {
            edit_containers(&mut pod.edit::<PodMut<'_>>().spec(), |mut container| {
                container.image_pull_policy().set("Always")
            });
        }
        ready(Ok(()))
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        let Some(pod) = object.filter(|pod| has_new_images(&review, pod)) else { return ready(Ok(())) };
        let mut faults = Vec::new();
        for list in ["initContainers", "containers", "ephemeralContainers"] {
            let policies = pod.at("spec").at(list).items().iter().map(|container| container.at("imagePullPolicy"));
            for (index, policy) in policies.enumerate().filter(|(_, policy)| policy.as_str() != Some("Always")) {
                let fault = FieldError::not_supported(
                    format_args!("spec.{list}[{index}].imagePullPolicy"),
                    policy,
                    &["Always"],
                );
                faults.push(forbidden(&review, object, fault).message);
            }
        }
        ready(if faults.is_empty() {
            Ok(())
        } else {
            Err(Status { message: Status::aggregate(faults), ..forbidden(&review, object, "") })
        })
    }
}
