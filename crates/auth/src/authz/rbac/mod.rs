//! Role-based access control. Roles and bindings are indexed as they are written, so a decision reads only the bindings
//! of its own user and groups, and obeys every write that has been acknowledged.

mod defaults;
mod escalation;

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;

pub(crate) use defaults::default_role;
pub use defaults::reconcile_default_roles;
pub use escalation::prevent_escalation;
use futures_util::future::BoxFuture;
use keelson_api::rbac::v1::{Role, RoleBinding, RoleRef};
use keelson_object::{Quoted, Status, Text};
use keelson_registry::seams::Observer;
use keelson_registry::{Entry, Registry};
use parking_lot::RwLock;

use super::{Attributes, Authorizer, Decision, Rights, Rule, Target, Verdict};
use crate::User;

const GROUP: &str = "rbac.authorization.k8s.io";
const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// The RBAC authorizer. Clones share one index.
#[derive(Clone, Default)]
pub struct Rbac(Arc<RwLock<HashMap<Text, Scope>>>);

/// The roles and bindings of one namespace or, under the empty name, of the cluster.
#[derive(Default)]
struct Scope {
    roles: HashMap<Text, Arc<[Rule]>>,
    users: HashMap<Text, Grants>,
    groups: HashMap<Text, Grants>,
}

/// By the name of the binding.
type Grants = BTreeMap<Text, Grant>;

struct Grant {
    role: RoleName,
    /// Why a request is allowed through it.
    reason: String,
}

#[derive(Clone)]
struct RoleName {
    namespace: Text,
    name: Text,
}

impl RoleName {
    fn of(reference: RoleRef<'_>, namespace: &str) -> Self {
        Self {
            namespace: if reference.kind() == "Role" { namespace } else { "" }.into(),
            name: reference.name().into(),
        }
    }

    fn missing(&self) -> String {
        format!(
            "{}.{GROUP} {} not found",
            if self.namespace.is_empty() { "clusterrole" } else { "role" },
            Quoted(&self.name)
        )
    }
}

/// A ClusterRole reads as a Role, and a ClusterRoleBinding as a RoleBinding.
struct Indexer {
    rbac: Rbac,
    bindings: bool,
}

impl Observer for Indexer {
    fn changed(&self, old: Option<&Arc<Entry>>, new: Option<&Arc<Entry>>) {
        let Some(entry) = new.or(old) else { return };
        let [old, new] = [old.filter(|_| self.bindings), new].map(|entry| entry.and_then(|entry| entry.object().ok()));
        let mut scopes = self.rbac.0.write();
        let scope = scopes.entry(entry.namespace().into()).or_default();
        match (self.bindings, new) {
            (true, new) => {
                old.iter().for_each(|old| scope.index(old.view(), false));
                new.iter().for_each(|new| scope.index(new.view(), true));
            }
            (false, Some(role)) => drop(
                scope.roles.insert(entry.name().into(), role.view::<Role<'_>>().rules().iter().map(Rule::of).collect()),
            ),
            (false, None) => drop(scope.roles.remove(entry.name())),
        }
        if scope.roles.is_empty() && scope.users.is_empty() && scope.groups.is_empty() {
            scopes.remove(entry.namespace());
        }
    }
}

impl Scope {
    fn index(&mut self, binding: RoleBinding<'_>, present: bool) {
        let (name, namespace, role) =
            (binding.metadata().name().get(), binding.metadata().namespace().get(), binding.role_ref());
        let described = match namespace {
            "" => format!("ClusterRoleBinding {}", Quoted(name)),
            _ => format!("RoleBinding {}", Quoted(&format!("{name}/{namespace}"))),
        };
        // In reverse, so that a reason names the first of two equal subjects.
        for subject in binding.subjects().iter().rev() {
            let (own, home) =
                (subject.name(), Some(subject.namespace().get()).filter(|home| !home.is_empty()).unwrap_or(namespace));
            let (holders, key, shown) = match subject.kind().get() {
                "User" => (&mut self.users, Text::from(own), own.to_string()),
                "Group" => (&mut self.groups, Text::from(own), own.to_string()),
                "ServiceAccount" if !home.is_empty() => {
                    (&mut self.users, format!("system:serviceaccount:{home}:{own}").into(), format!("{own}/{home}"))
                }
                _ => continue,
            };
            if present {
                let reason = format!(
                    "RBAC: allowed by {described} of {} {} to {} {}",
                    role.kind(),
                    Quoted(&role.name()),
                    subject.kind(),
                    Quoted(&shown)
                );
                holders
                    .entry(key)
                    .or_default()
                    .insert(name.into(), Grant { role: RoleName::of(role, namespace), reason });
            } else if holders.get_mut(&key).is_some_and(|grants| {
                grants.remove(name);
                grants.is_empty()
            }) {
                holders.remove(&key);
            }
        }
    }
}

impl Rbac {
    /// An authorizer that follows the registry's roles and bindings.
    pub async fn follow(registry: &Registry) -> Result<Self, Status> {
        let rbac = Self::default();
        for (plural, bindings) in
            [("clusterroles", false), ("roles", false), ("clusterrolebindings", true), ("rolebindings", true)]
        {
            registry
                .collection(API_VERSION, plural)?
                .observe(Arc::new(Indexer { rbac: rbac.clone(), bindings }))
                .await?;
        }
        Ok(rbac)
    }

    fn role(&self, role: &RoleName) -> Option<Arc<[Rule]>> {
        self.0.read().get(&role.namespace)?.roles.get(&role.name).cloned()
    }

    /// Visits the rules that a user has in a namespace, cluster-wide ones first, until the visitor has an answer.
    /// Without one, it returns a message for each role that is bound and missing.
    fn visit<T>(
        &self,
        user: &User,
        namespace: &str,
        mut visit: impl FnMut(&Grant, &[Rule]) -> Option<T>,
    ) -> ControlFlow<T, Vec<String>> {
        let (scopes, mut missing) = (self.0.read(), Vec::new());
        for scope in
            [""].into_iter().chain(Some(namespace).filter(|name| !name.is_empty())).filter_map(|name| scopes.get(name))
        {
            let held = scope
                .users
                .get(&user.name)
                .into_iter()
                .chain(user.groups.iter().filter_map(|group| scope.groups.get(group)));
            for grant in held.flat_map(Grants::values) {
                match scopes.get(&grant.role.namespace).and_then(|scope| scope.roles.get(&grant.role.name)) {
                    Some(rules) => visit(grant, rules).map_or(ControlFlow::Continue(()), ControlFlow::Break)?,
                    None => missing.push(grant.role.missing()),
                }
            }
        }
        ControlFlow::Continue(missing)
    }
}

impl Authorizer for Rbac {
    fn authorize<'a>(&'a self, attributes: &'a Attributes<'a>) -> BoxFuture<'a, Verdict> {
        let namespace = if let Target::Resource(target) = attributes.target { target.namespace } else { "" };
        let allowing = |grant: &Grant, rules: &[Rule]| {
            rules.iter().any(|rule| rule.allows(attributes)).then(|| grant.reason.clone())
        };
        Box::pin(std::future::ready(match self.visit(attributes.user, namespace, allowing) {
            ControlFlow::Break(reason) => Verdict::new(Decision::Allow, reason),
            ControlFlow::Continue(missing) if missing.is_empty() => Decision::NoOpinion.into(),
            ControlFlow::Continue(missing) => {
                Verdict::new(Decision::NoOpinion, format!("RBAC: {}", Status::aggregate(missing)))
            }
        }))
    }

    fn rights(&self, user: &User, namespace: &str) -> Rights {
        let mut rules = Vec::new();
        let missing = self.visit(user, namespace, |_, found| {
            rules.extend_from_slice(found);
            None::<()>
        });
        Rights { rules, incomplete: false, errors: missing.continue_value().unwrap_or_default() }
    }
}
