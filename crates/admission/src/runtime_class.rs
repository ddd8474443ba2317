//! RuntimeClass: a pod takes on the overhead and the scheduling constraints of its runtime.

use keelson_api::core::v1::{Pod, PodMut};
use keelson_api::node::v1::RuntimeClass;

use crate::prelude::*;
use crate::tolerations;

const OTHER_OVERHEAD: &str = "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead";

struct RuntimeClasses(Collection);

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    Ok(Box::new(RuntimeClasses(surroundings.registry.collection("node.k8s.io/v1", "runtimeclasses")?)))
}

impl RuntimeClasses {
    async fn class_of(&self, review: &Review<'_>, pod: &Object) -> Result<Option<Object>, Status> {
        let Some(name) = pod.view::<Pod<'_>>().spec().runtime_class_name().get() else { return Ok(None) };
        let missing =
            || forbidden(review, Some(pod), format_args!("pod rejected: RuntimeClass {} not found", Quoted(name)));
        consult::object(&self.0, "", name).await?.ok_or_else(missing).map(Some)
    }
}

impl Plugin for RuntimeClasses {
    fn handles(&self, review: &Review<'_>) -> bool {
        creates(review, "pods")
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(pod) = object else { return Ok(()) };
            let Some(class) = self.class_of(&review, pod).await? else { return Ok(()) };
            apply(class.view(), pod).map_err(|why| forbidden(&review, Some(pod), why))
        })
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(pod) = object else { return Ok(()) };
            let class = self.class_of(&review, pod).await?;
            let own = pod.view::<Pod<'_>>().spec().overhead();
            let why = match class.as_ref().and_then(|class| class.view::<RuntimeClass<'_>>().overhead().some()) {
                Some(overhead) if !overhead.pod_fixed().same(own) => OTHER_OVERHEAD,
                None if !own.is_empty() => {
                    "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
                }
                _ => return Ok(()),
            };
            Err(forbidden(&review, object, why))
        })
    }
}

fn apply(class: RuntimeClass<'_>, pod: &mut Object) -> Result<(), String> {
    if let Some(overhead) = class.overhead().some() {
        let own = pod.view::<Pod<'_>>().spec().overhead();
        if !own.is_empty() && !own.same(overhead.pod_fixed()) {
            return Err(OTHER_OVERHEAD.into());
        }
        pod.edit::<PodMut<'_>>().spec().overhead().copy_from(overhead.pod_fixed());
    }
    let Some(scheduling) = class.scheduling().some() else { return Ok(()) };
    for (key, wanted) in scheduling.node_selector().iter() {
        if let Some(own) = pod.view::<Pod<'_>>().spec().node_selector().lookup(key).filter(|own| wanted != *own) {
            return Err(format!(
                "conflict: runtimeClass.scheduling.nodeSelector[{key}] = {wanted}; pod.spec.nodeSelector[{key}] = {own}"
            ));
        }
    }
    pod.edit::<PodMut<'_>>().spec().node_selector().extend(scheduling.node_selector().iter());
    tolerations::merge(pod, scheduling.tolerations().as_value().items());
    Ok(())
}
