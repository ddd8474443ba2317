//! Nobody may grant what they do not have, unless they are allowed to `escalate` a role or to `bind` it.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use keelson_api::Object;
use keelson_api::rbac::v1::{ClusterRole, RoleBinding};
use keelson_object::{Qualified, Quoted, Status, Text};
use keelson_registry::seams::Guard;
use keelson_registry::{Call, Registry};

use super::{API_VERSION, GROUP, Rbac, RoleName};
use crate::authz::{Attributes, Authorization, Authorizer, Resource, Rule, Target};

/// A small role can multiply out to billions of permissions. One that needs more comparisons than this is refused.
const MAX_COMPARISONS: usize = 20_000_000;
const MAX_LISTED: usize = 1000;

struct Escalation {
    plural: &'static str,
    rbac: Rbac,
    authorization: Arc<Authorization>,
}

/// Makes every write of a role or a binding subject to this rule.
pub fn prevent_escalation(registry: &Registry, rbac: &Rbac, authorization: &Arc<Authorization>) -> Result<(), Status> {
    for plural in ["clusterroles", "roles", "clusterrolebindings", "rolebindings"] {
        let guard = Escalation { plural, rbac: rbac.clone(), authorization: authorization.clone() };
        registry.collection(API_VERSION, plural)?.guard_with(Arc::new(guard));
    }
    Ok(())
}

impl Guard for Escalation {
    fn check<'a>(
        &'a self,
        call: &'a Call,
        object: &'a Object,
        old: Option<&'a Object>,
    ) -> BoxFuture<'a, Result<(), Status>> {
        Box::pin(async move {
            let bound = self
                .plural
                .ends_with("bindings")
                .then(|| RoleName::of(object.view::<RoleBinding<'_>>().role_ref(), &call.namespace));
            let (verb, resource, name) = match &bound {
                Some(role) => ("bind", if role.namespace.is_empty() { "clusterroles" } else { "roles" }, &role.name),
                None => ("escalate", self.plural, &call.name),
            };
            let target = Resource {
                group: GROUP,
                version: "v1",
                resource,
                namespace: &call.namespace,
                name,
                ..Resource::default()
            };
            let attributes = Attributes { user: &call.user, verb, target: Target::Resource(target) };
            if self.authorization.authorize(&attributes).await.is_allowed()
                || old.is_some_and(|old| is_garbage_collection(object, old))
            {
                return Ok(());
            }
            let written = Qualified { group: GROUP, name: self.plural };
            let rules = match &bound {
                Some(role) => self.rbac.role(role).ok_or_else(|| Status::not_found(written, &role.name))?,
                None => object.view::<ClusterRole<'_>>().rules().iter().map(Rule::of).collect(),
            };
            let refused = |why: String| Status::forbidden(written, object.name(), why);
            self.holds(call, &rules).map_err(refused)?;
            // Aggregation can gather any rule at all.
            let aggregates = |role: &Object| {
                !role.view::<ClusterRole<'_>>().aggregation_rule().or_zero().cluster_role_selectors().is_empty()
            };
            if aggregates(object) || old.is_some_and(aggregates) {
                self.holds(call, &[Rule::everything()])
                    .map_err(|_| refused("must have cluster-admin privileges to use the aggregationRule".into()))?;
            }
            Ok(())
        })
    }
}

/// The garbage collector must be able to release a role that it could not have written.
fn is_garbage_collection(object: &Object, old: &Object) -> bool {
    let [new, old] = [object, old].map(|object| {
        let mut object = object.clone();
        let mut meta = object.meta_mut();
        meta.owner_references().clear();
        meta.finalizers().clear();
        meta.managed_fields().clear();
        object
    });
    new == old
}

impl Escalation {
    fn holds(&self, call: &Call, wanted: &[Rule]) -> Result<(), String> {
        let held = self.rbac.rights(&call.user, &call.namespace);
        let cost = held
            .rules
            .iter()
            .map(|rule| {
                rule.verbs.len() + rule.groups.len() + rule.resources.len() + rule.names.len() + rule.urls.len()
            })
            .sum::<usize>();
        let mut atoms = wanted.iter().flat_map(Rule::atoms);
        let checked = atoms.by_ref().take(MAX_COMPARISONS / (cost + 16));
        let missing: Vec<_> =
            checked.filter(|atom| !held.rules.iter().any(|rule| rule.covers(atom))).take(MAX_LISTED).collect();
        if missing.is_empty() {
            return atoms.next().map_or(Ok(()), |_| {
                Err("it grants too many permissions to check; split it, or ask for the right to escalate or bind"
                    .into())
            });
        }
        let (user, groups, listed) = (Quoted(&call.user.name), quoted(&call.user.groups), describe(missing));
        let mut message = format!(
            "user {user} (groups={groups}) is attempting to grant RBAC permissions not currently held:\n{listed}"
        );
        if !held.errors.is_empty() {
            message += &format!("; resolution errors: [{}]", held.errors.join(" "));
        }
        Err(message)
    }
}

fn quoted(texts: &[Text]) -> String {
    format!("[{}]", texts.iter().map(|text| Quoted(text).to_string()).collect::<Vec<_>>().join(" "))
}

/// A line for each resource with its verbs, and for each path and verb.
fn describe(atoms: Vec<Rule>) -> String {
    let mut verbs_by_target = BTreeMap::<Rule, Vec<Text>>::new();
    for mut atom in atoms {
        let verbs = if atom.urls.is_empty() { std::mem::take(&mut atom.verbs) } else { Vec::new() };
        verbs_by_target.entry(atom).or_default().extend(verbs);
    }
    let line = |(rule, verbs): (Rule, Vec<Text>)| {
        let verbs = [rule.verbs, verbs].concat();
        let parts = [
            ("APIGroups", rule.groups),
            ("Resources", rule.resources),
            ("NonResourceURLs", rule.urls),
            ("ResourceNames", rule.names),
            ("Verbs", verbs),
        ];
        let stated =
            parts.iter().filter(|part| !part.1.is_empty()).map(|(name, texts)| format!("{name}:{}", quoted(texts)));
        format!("{{{}}}", stated.collect::<Vec<_>>().join(", "))
    };
    let mut lines: Vec<_> = verbs_by_target.into_iter().map(line).collect();
    lines.sort();
    lines.join("\n")
}
