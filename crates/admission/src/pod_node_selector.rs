//! PodNodeSelector: a namespace gives its pods a node selector, and the configuration limits what they may select.

use std::collections::{BTreeMap, HashMap};

use keelson_api::core::v1::{Pod, PodMut};
use keelson_object::names;

use crate::configuration;
use crate::prelude::*;

const SETTINGS: &str = "podNodeSelectorPluginConfig";

type Labels = BTreeMap<Text, Text>;

struct PodNodeSelector {
    namespaces: Collection,
    default: Labels,
    /// What the pods of a namespace may select.
    allowed: HashMap<Text, Labels>,
}

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    let root = configuration::of("PodNodeSelector", &surroundings.options)?;
    root.only(&[SETTINGS])?;
    let (settings, mut allowed) = (root.at(SETTINGS), HashMap::new());
    for key in settings.keys()? {
        let selector = settings.at(key);
        allowed.insert(Text::from(key), parse(selector.text()?).map_err(|why| selector.fault(why))?);
    }
    let default = allowed.remove("clusterDefaultNodeSelector").unwrap_or_default();
    Ok(Box::new(PodNodeSelector {
        namespaces: surroundings.registry.collection("v1", "namespaces")?,
        default,
        allowed,
    }))
}

/// Reads `a=b,c=d`.
fn parse(text: &str) -> Result<Labels, String> {
    let pair = |pair: &str| match pair.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
        Some((key, value)) if names::qualified_name(key).is_empty() && names::label_value(value).is_empty() => {
            Ok((key.into(), value.into()))
        }
        _ => Err(format!("invalid selector: [{}]", pair.replace('=', " ").escape_debug())),
    };
    text.split(',').filter(|_| !text.is_empty()).map(pair).collect()
}

impl PodNodeSelector {
    /// The selector of the pod's namespace, unless the pod's own is at odds with it.
    async fn required(&self, review: &Review<'_>, pod: &Object) -> Result<Labels, Status> {
        let namespace = consult::namespace(&self.namespaces, review).await?.object()?;
        let stated = namespace.meta().annotations().lookup("scheduler.alpha.kubernetes.io/node-selector");
        let required = stated.map_or_else(|| Ok(self.default.clone()), parse).map_err(Status::unclassified)?;
        let own = pod.view::<Pod<'_>>().spec().node_selector();
        if required.iter().any(|(key, value)| own.lookup(key).is_some_and(|own| own != value)) {
            return Err(forbidden(
                review,
                Some(pod),
                "pod node label selector conflicts with its namespace node label selector",
            ));
        }
        Ok(required)
    }

    fn check_allowed(&self, review: &Review<'_>, pod: &Object) -> Result<(), Status> {
        let Some(allowed) = self.allowed.get(&review.call.namespace).filter(|allowed| !allowed.is_empty()) else {
            return Ok(());
        };
        let mut own = pod.view::<Pod<'_>>().spec().node_selector().iter();
        match own.all(|(key, value)| allowed.get(key).is_some_and(|allowed| allowed == value.get())) {
            true => Ok(()),
            false => Err(forbidden(
                review,
                Some(pod),
                "pod node label selector labels conflict with its namespace whitelist",
            )),
        }
    }
}

impl Plugin for PodNodeSelector {
    fn handles(&self, review: &Review<'_>) -> bool {
        creates(review, "pods")
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(pod) = object else { return Ok(()) };
            let required = self.required(&review, pod).await?;
            pod.edit::<PodMut<'_>>().spec().node_selector().extend(required);
            self.check_allowed(&review, pod)
        })
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(pod) = object else { return Ok(()) };
            self.required(&review, pod).await?;
            self.check_allowed(&review, pod)
        })
    }
}
