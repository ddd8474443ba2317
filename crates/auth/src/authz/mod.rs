//! Authorization: what a request asks for, and the chain of authorizers that decides on it.

mod abac;
mod config;
mod fixed;
mod node;
mod rbac;
mod reviews;
mod rule;
mod webhook;

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::future::BoxFuture;

pub use abac::Abac;
pub use config::{Link, Mode, load_chain};
pub use fixed::{AlwaysAllow, AlwaysDeny};
use keelson_net::Live;
use keelson_object::{Qualified, Quoted, Status};
pub use node::NodeAuthorizer;
pub use rbac::{Rbac, prevent_escalation, reconcile_default_roles};
pub use reviews::serve_reviews;
pub use rule::Rule;
pub use webhook::Webhook;

use crate::{MASTERS, User};

/// What a decision is made on.
#[derive(Clone, Copy, Debug)]
pub struct Attributes<'a> {
    /// Who asks.
    pub user: &'a User,
    /// A Kubernetes verb for a resource; the HTTP method in lower case for a path.
    pub verb: &'a str,
    /// What they ask about.
    pub target: Target<'a>,
}

/// The object of a request.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// Something in an API group.
    Resource(Resource<'a>),
    /// Any other URL path.
    Path(&'a str),
}

/// The parts of a resource request. Those that it lacks are empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resource<'a> {
    /// The API group.
    pub group: &'a str,
    /// The API version.
    pub version: &'a str,
    /// The plural name, such as `pods`.
    pub resource: &'a str,
    /// Such as `status`.
    pub subresource: &'a str,
    /// The namespace.
    pub namespace: &'a str,
    /// The object's name.
    pub name: &'a str,
    /// The label selector, as sent.
    pub label_selector: &'a str,
    /// The field selector, as sent.
    pub field_selector: &'a str,
}

/// One authorizer's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The request may go ahead.
    Allow,
    /// It may not, whatever later authorizers would say.
    Deny,
    /// Later authorizers decide. If none does, the request is refused.
    NoOpinion,
}

/// A decision and what the client is told about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// The decision.
    pub decision: Decision,
    /// Often empty.
    pub reason: Cow<'static, str>,
    /// Why an authorizer could not decide as it should.
    pub error: Option<String>,
}

impl Verdict {
    fn new(decision: Decision, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { decision, reason: reason.into(), error: None }
    }

    /// Whether the request may go ahead.
    pub fn is_allowed(&self) -> bool {
        self.decision == Decision::Allow
    }

    /// The 403 for the request that this is about, unless it is allowed. It is a 500 if an authorizer failed.
    pub fn enforce(&self, attributes: &Attributes<'_>) -> Result<(), Status> {
        match &self.error {
            _ if self.is_allowed() => Ok(()),
            Some(error) => Err(Status::internal(error)),
            None => Err(forbidden(attributes, &self.reason)),
        }
    }
}

impl From<Decision> for Verdict {
    fn from(decision: Decision) -> Self {
        Self::new(decision, "")
    }
}

/// One source of decisions.
pub trait Authorizer: Send + Sync {
    /// Decides on a request.
    fn authorize<'a>(&'a self, attributes: &'a Attributes<'a>) -> BoxFuture<'a, Verdict>;

    /// What it would allow a user in a namespace, as far as it can tell.
    fn rights(&self, user: &User, namespace: &str) -> Rights;
}

/// What a user may do.
#[derive(Clone, Debug, Default)]
pub struct Rights {
    /// The rules that are known to apply.
    pub rules: Vec<Rule>,
    /// Whether more may be allowed, by an authorizer that cannot list its rules.
    pub incomplete: bool,
    /// What went wrong while they were gathered.
    pub errors: Vec<String>,
}

/// The server's authorizers, in order. `system:masters` is allowed before any of them is asked.
pub struct Authorization {
    chain: Live<Vec<Arc<dyn Authorizer>>>,
}

impl Authorization {
    /// The first of `chain` with an opinion decides.
    pub fn new(chain: Live<Vec<Arc<dyn Authorizer>>>) -> Self {
        Self { chain }
    }

    /// Decides on a request. If nobody has an opinion, the verdict holds all their reasons.
    pub async fn authorize(&self, attributes: &Attributes<'_>) -> Verdict {
        if attributes.user.is_in(MASTERS) {
            return Decision::Allow.into();
        }
        let (chain, mut reasons, mut errors) = (self.chain.get(), Vec::new(), Vec::new());
        for authorizer in &*chain {
            let verdict = authorizer.authorize(attributes).await;
            if verdict.decision != Decision::NoOpinion {
                return verdict;
            }
            errors.extend(verdict.error);
            reasons.extend(Some(verdict.reason).filter(|reason| !reason.is_empty()));
        }
        let error = (!errors.is_empty()).then(|| Status::aggregate(errors));
        Verdict { error, ..Verdict::new(Decision::NoOpinion, reasons.join("\n")) }
    }

    /// The 403 for a request, unless it is allowed. It is a 500 if an authorizer failed.
    pub async fn require(&self, attributes: &Attributes<'_>) -> Result<(), Status> {
        self.authorize(attributes).await.enforce(attributes)
    }

    /// What all authorizers together would allow a user in a namespace.
    pub fn rights(&self, user: &User, namespace: &str) -> Rights {
        self.chain.get().iter().map(|authorizer| authorizer.rights(user, namespace)).fold(
            Rights::default(),
            |mut all, more| {
                all.rules.extend(more.rules);
                all.errors.extend(more.errors);
                Rights { incomplete: all.incomplete || more.incomplete, ..all }
            },
        )
    }
}

fn forbidden(attributes: &Attributes<'_>, reason: &str) -> Status {
    let (resource, name, what) = match attributes.target {
        Target::Path(path) => (Qualified { group: "", name: "" }, "", format!("path {}", Quoted(path))),
        Target::Resource(target) => {
            let full = [target.resource, target.subresource].join("/");
            let scope = match target.namespace {
                "" => "at the cluster scope".to_owned(),
                namespace => format!("in the namespace {}", Quoted(namespace)),
            };
            let what = format!(
                "resource {} in API group {} {scope}",
                Quoted(full.trim_end_matches('/')),
                Quoted(target.group)
            );
            (Qualified { group: target.group, name: target.resource }, target.name, what)
        }
    };
    let message = format!("User {} cannot {} {what}", Quoted(&attributes.user.name), attributes.verb);
    let message = message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    Status::forbidden(resource, name, if reason.is_empty() { message } else { format!("{message}: {reason}") })
}
