//! Binding: the request to run a pod on a node. The registry carries it out.

use keelson_api::core::v1::Binding;

use crate::Verb;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Bindings>("bindings").computed(&[Verb::Create]).build()
}

pub(super) struct Bindings;

impl Strategy for Bindings {
    type Kind = Binding<'static>;

    /// The reference refuses a bad target without causes, so that is left to the action.
    fn validate(_: Binding<'_>, _: Option<Binding<'_>>, _: &Context<'_>, _: &mut Report) {}
}
