//! Eviction: the request to delete a pod within its disruption budget. The registry carries it out.

use keelson_api::policy::v1::Eviction;

use crate::prelude::*;

pub(crate) struct Evictions;

impl Strategy for Evictions {
    type Kind = Eviction<'static>;

    /// It holds only a name, which the action compares with the URL, and options that the delete checks.
    fn validate(_: Eviction<'_>, _: Option<Eviction<'_>>, _: &Context<'_>, _: &mut Report) {}
}
