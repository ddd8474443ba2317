//! Authorization: what a request asks for, and the chain of authorizers that decides on it.

mod fixed;

use std::borrow::Cow;

use futures_util::future::BoxFuture;

pub use fixed::{AlwaysAllow, AlwaysDeny, PublicInfo};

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
}

impl Verdict {
    /// Whether the request may go ahead.
    pub fn is_allowed(&self) -> bool {
        self.decision == Decision::Allow
    }
}

impl From<Decision> for Verdict {
    fn from(decision: Decision) -> Self {
        Self { decision, reason: Cow::Borrowed("") }
    }
}

/// One source of decisions.
pub trait Authorizer: Send + Sync {
    /// Decides on a request.
    fn authorize<'a>(&'a self, attributes: &'a Attributes<'a>) -> BoxFuture<'a, Verdict>;
}

/// The server's authorizers, in order. `system:masters` is allowed before any of them is asked.
pub struct Authorization {
    chain: Vec<Box<dyn Authorizer>>,
}

impl Authorization {
    /// The first of `chain` with an opinion decides.
    pub fn new(chain: Vec<Box<dyn Authorizer>>) -> Self {
        Self { chain }
    }

    /// Decides on a request. If nobody has an opinion, the verdict holds all their reasons.
    pub async fn authorize(&self, attributes: &Attributes<'_>) -> Verdict {
        if attributes.user.is_in(MASTERS) {
            return Decision::Allow.into();
        }
        let mut reasons = Vec::new();
        for authorizer in &self.chain {
            let verdict = authorizer.authorize(attributes).await;
            if verdict.decision != Decision::NoOpinion {
                return verdict;
            }
            reasons.extend(Some(verdict.reason).filter(|reason| !reason.is_empty()));
        }
        Verdict { decision: Decision::NoOpinion, reason: reasons.join("\n").into() }
    }
}
