//! Authorizers whose rules never change.

use std::future::ready;

use futures_util::future::BoxFuture;

use super::{Attributes, Authorizer, Decision, Rights, Rule, Verdict};
use crate::User;

/// Allows everything.
pub struct AlwaysAllow;

impl Authorizer for AlwaysAllow {
    fn authorize<'a>(&'a self, _: &'a Attributes<'a>) -> BoxFuture<'a, Verdict> {
        Box::pin(ready(Decision::Allow.into()))
    }

    fn rights(&self, _: &User, _: &str) -> Rights {
        Rights { rules: vec![Rule::everything()], ..Rights::default() }
    }
}

/// Allows nothing. Despite its name, in the reference it leaves later authorizers free to allow.
pub struct AlwaysDeny;

impl Authorizer for AlwaysDeny {
    fn authorize<'a>(&'a self, _: &'a Attributes<'a>) -> BoxFuture<'a, Verdict> {
        Box::pin(ready(Verdict::new(Decision::NoOpinion, "Everything is forbidden.")))
    }

    fn rights(&self, _: &User, _: &str) -> Rights {
        Rights::default()
    }
}
