//! Fills each ClusterRole that has an aggregation rule with the rules of the roles that it selects.

use std::collections::HashSet;

use keelson_api::Object;
use keelson_api::rbac::v1::{ClusterRole, ClusterRoleMut};
use keelson_kinds::rules::to_selector;
use keelson_object::{Status, Value};
use keelson_registry::{Filter, Registry};

use super::{Actor, for_each};

pub(super) async fn aggregate(registry: &Registry) -> Result<(), Status> {
    let collection = &registry.collection("rbac.authorization.k8s.io/v1", "clusterroles")?;
    let roles = collection.objects(&Filter::default()).await?;
    let selections: Vec<_> = roles.iter().map(|role| selection(role.view(), &roles)).collect();
    let aggregating = (0..roles.len()).filter(|at| selections[*at].is_some());
    let outdated = aggregating
        .map(|at| (roles[at].clone(), gathered(at, &roles, &selections)))
        .filter(|(role, rules)| role.at("rules").items() != rules.items());
    let write = |(role, rules): (Object, Value)| async move {
        let change = |object: &mut Object| object.edit::<ClusterRoleMut<'_>>().rules().set_value(&rules);
        Actor("clusterrole-aggregation-controller").edit(collection, &role, "", change).await
    };
    for_each(outdated.collect(), write).await
}

/// The positions of the roles that a role selects, if it aggregates.
fn selection(role: ClusterRole<'_>, roles: &[Object]) -> Option<Vec<usize>> {
    let (mut selected, mut seen) = (Vec::new(), HashSet::new());
    for selector in role.aggregation_rule().some()?.cluster_role_selectors().iter().flat_map(to_selector) {
        let matching = (0..roles.len()).filter(|at| selector.matches(|key| roles[*at].meta().labels().lookup(key)));
        selected.extend(matching.filter(|at| seen.insert(*at)));
    }
    Some(selected)
}

/// The rules come only from roles that state their own, so roles that select each other settle, and keep no rule alive.
fn gathered(start: usize, roles: &[Object], selections: &[Option<Vec<usize>>]) -> Value {
    let (mut unvisited, mut visited) = (vec![start], HashSet::new());
    let (mut rules, mut seen) = (Vec::new(), HashSet::new());
    while let Some(at) = unvisited.pop() {
        match &selections[at] {
            _ if !visited.insert(at) => {}
            Some(selected) => unvisited.extend(selected.iter().rev()),
            None => rules.extend(roles[at].at("rules").items().iter().filter(|rule| seen.insert(rule.to_string()))),
        }
    }
    rules.into_iter().collect()
}
