//! DefaultTolerationSeconds: a pod stays for a while on a node that is not ready or unreachable, unless it says otherwise.

use keelson_api::core::v1::{Pod, PodMut, Toleration};

use crate::prelude::*;

/// Each taint, and the toleration that is added for it.
struct DefaultTolerationSeconds([(&'static str, Value); 2]);

pub(crate) fn build(Surroundings { options, .. }: &Surroundings) -> Built {
    let tolerate = |key: &'static str, seconds: i64| {
        (key, value!({"key": (key), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": (seconds)}))
    };
    Ok(Box::new(DefaultTolerationSeconds([
        tolerate("node.kubernetes.io/not-ready", options.not_ready_toleration_seconds),
        tolerate("node.kubernetes.io/unreachable", options.unreachable_toleration_seconds),
    ])))
}

impl Plugin for DefaultTolerationSeconds {
    fn handles(&self, review: &Review<'_>) -> bool {
        writes(review, "pods")
    }

    fn mutate<'a>(&'a self, _: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        let Some(pod) = object else { return ready(Ok(())) };
        for (taint, toleration) in &self.0 {
            let speaks_of_it = |own: Toleration<'_>| {
                (own.key().is_empty() || own.key() == *taint) && matches!(own.effect().get(), "" | "NoExecute")
            };
            if !pod.view::<Pod<'_>>().spec().tolerations().iter().any(speaks_of_it) {
                pod.edit::<PodMut<'_>>().spec().tolerations().push(toleration);
            }
        }
        ready(Ok(()))
    }
}
