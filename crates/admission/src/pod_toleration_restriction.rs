//! PodTolerationRestriction: a namespace, or else the configuration, gives pods tolerations and limits those they have.

use keelson_api::core::v1::{Pod, TOLERATION};
use keelson_kinds::core::pod::qos_class;
use keelson_object::schema::Type;
use keelson_object::{conform, json};

use crate::configuration::{self, Section};
use crate::prelude::*;
use crate::tolerations::{self, Coverage};

struct PodTolerationRestriction {
    namespaces: Collection,
    default: Value,
    allowed: Value,
}

const LIST: Type = Type::List(&Type::Struct(&TOLERATION));

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    let root = configuration::of("PodTolerationRestriction", &surroundings.options)?;
    root.document(
        &[("podtolerationrestriction.admission.k8s.io/v1alpha1", "Configuration")],
        &["default", "whitelist"],
    )?;
    let read = |list: Section| {
        list.items()?
            .iter()
            .try_for_each(|item| item.only(&["key", "operator", "value", "effect", "tolerationSeconds"]))?;
        conform(LIST, &list.value).map(|conformed| conformed.object).map_err(|error| list.fault(error))
    };
    let namespaces = surroundings.registry.collection("v1", "namespaces")?;
    Ok(Box::new(PodTolerationRestriction {
        namespaces,
        default: read(root.at("default"))?,
        allowed: read(root.at("whitelist"))?,
    }))
}

impl PodTolerationRestriction {
    /// The tolerations in an annotation of the namespace, if it has the annotation.
    async fn annotated(&self, review: &Review<'_>, key: &str) -> Result<Option<Value>, Status> {
        let namespace = consult::namespace(&self.namespaces, review).await?.object()?;
        let Some(text) = namespace.meta().annotations().lookup(key) else { return Ok(None) };
        let list =
            if text.is_empty() { Value::Null } else { json::parse(text.as_bytes()).map_err(Status::unclassified)? };
        Ok(Some(conform(LIST, &list).map_err(Status::unclassified)?.object))
    }

    async fn check(&self, review: &Review<'_>, pod: &Object) -> Result<(), Status> {
        let own = self.annotated(review, "scheduler.alpha.kubernetes.io/tolerationsWhitelist").await?;
        let (allowed, scope) = own.as_ref().map_or((&self.allowed, "cluster"), |own| (own, "namespace"));
        let (coverage, tolerations) = (Coverage::of(allowed.items()), pod.view::<Pod<'_>>().spec().tolerations());
        if allowed.items().is_empty() || tolerations.iter().all(|own| coverage.covering(own).next().is_some()) {
            return Ok(());
        }
        Err(Status::unclassified(format_args!(
            "pod tolerations (possibly merged with namespace default tolerations) conflict with its {scope} whitelist"
        )))
    }
}

impl Plugin for PodTolerationRestriction {
    fn handles(&self, review: &Review<'_>) -> bool {
        writes(review, "pods")
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(pod) = object else { return Ok(()) };
            let mut added = Vec::new();
            if review.old.is_none() {
                let own = self.annotated(&review, "scheduler.alpha.kubernetes.io/defaultTolerations").await?;
                added.extend_from_slice(own.as_ref().unwrap_or(&self.default).items());
            }
            if qos_class(pod.view::<Pod<'_>>().spec()) != "BestEffort" {
                added.push(
                    value!({"key": "node.kubernetes.io/memory-pressure", "operator": "Exists", "effect": "NoSchedule"}),
                );
            }
            if !added.is_empty() {
                tolerations::merge(pod, &added);
            }
            self.check(&review, pod).await
        })
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(pod) = object else { return Ok(()) };
            self.check(&review, pod).await
        })
    }
}
