//! Sets of tolerations: whether one covers another, and how they merge.

use std::collections::{HashMap, HashSet};

use keelson_api::core::v1::{Pod, PodMut, Toleration};

use crate::prelude::*;

/// The key, the effect and the value that a toleration matches. An empty effect and no value match any, and so does an
/// empty key with no value.
type Reach<'a> = (&'a str, &'a str, Option<&'a str>);

fn reach(toleration: Toleration<'_>) -> Reach<'_> {
    (
        toleration.key().get(),
        toleration.effect().get(),
        (toleration.operator() != "Exists").then(|| toleration.value().get()),
    )
}

fn seconds(toleration: Toleration<'_>) -> i64 {
    toleration.toleration_seconds().get().filter(|_| toleration.effect() == "NoExecute").unwrap_or(i64::MAX)
}

/// For each reach, the longest time that it is tolerated.
pub(crate) struct Coverage<'a>(HashMap<Reach<'a>, i64>);

impl<'a> Coverage<'a> {
    pub fn of(tolerations: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut longest = HashMap::new();
        for toleration in tolerations.into_iter().map(Toleration::of) {
            let time = longest.entry(reach(toleration)).or_insert(i64::MIN);
            *time = seconds(toleration).max(*time);
        }
        Self(longest)
    }

    /// The reaches and times that tolerate at least what a toleration does.
    pub fn covering(&self, toleration: Toleration<'a>) -> impl Iterator<Item = (Reach<'a>, i64)> {
        let (key, effect, value) = reach(toleration);
        let wider = [effect, ""]
            .into_iter()
            .flat_map(move |effect| [(key, effect, value), (key, effect, None), ("", effect, None)]);
        wider
            .filter_map(|reach| Some((reach, *self.0.get(&reach)?)))
            .filter(move |(_, time)| *time >= seconds(toleration))
    }
}

/// Adds tolerations to a pod, and drops each that another one covers.
pub(crate) fn merge(pod: &mut Object, added: &[Value]) {
    let all = pod.view::<Pod<'_>>().spec().tolerations().as_value().items().iter().chain(added);
    let (coverage, mut seen) = (Coverage::of(all.clone()), HashSet::new());
    let needed = |toleration: Toleration<'_>| {
        coverage.covering(toleration).all(|other| other == (reach(toleration), seconds(toleration)))
    };
    let merged: Value =
        all.filter(|item| needed(Toleration::of(item)) && seen.insert(reach(Toleration::of(item)))).collect();
    pod.edit::<PodMut<'_>>().spec().tolerations().set_value(merged);
}
