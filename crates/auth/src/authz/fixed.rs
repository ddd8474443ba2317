//! Authorizers whose rules never change.

use std::future::ready;

use futures_util::future::BoxFuture;

use super::{Attributes, Authorizer, Decision, Target, Verdict};

/// Allows everything.
pub struct AlwaysAllow;

impl Authorizer for AlwaysAllow {
    fn authorize<'a>(&'a self, _: &'a Attributes<'a>) -> BoxFuture<'a, Verdict> {
        Box::pin(ready(Decision::Allow.into()))
    }
}

/// Allows nothing. Despite its name, in the reference it leaves later authorizers free to allow.
pub struct AlwaysDeny;

impl Authorizer for AlwaysDeny {
    fn authorize<'a>(&'a self, _: &'a Attributes<'a>) -> BoxFuture<'a, Verdict> {
        Box::pin(ready(Verdict { decision: Decision::NoOpinion, reason: "Everything is forbidden.".into() }))
    }
}

/// Lets anyone read health and version, as the default role `system:public-info-viewer` does.
pub struct PublicInfo;

impl Authorizer for PublicInfo {
    fn authorize<'a>(&'a self, attributes: &'a Attributes<'a>) -> BoxFuture<'a, Verdict> {
        let decision = match (attributes.verb, attributes.target) {
            ("get", Target::Path("/healthz" | "/livez" | "/readyz" | "/version" | "/version/")) => Decision::Allow,
            _ => Decision::NoOpinion,
        };
        Box::pin(ready(decision.into()))
    }
}
