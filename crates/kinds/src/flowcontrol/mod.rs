//! The `flowcontrol.apiserver.k8s.io` group.

mod beta;
mod flow_schema;
mod priority_level;

use std::collections::HashSet;

use keelson_api::flowcontrol::v1::FlowSchemaCondition;
use keelson_object::view::Seq;

use crate::prelude::*;

/// The name of the schema and the level that are never limited.
const EXEMPT: &str = "exempt";
/// The name of the schema and the level for requests that nothing else matches.
const CATCH_ALL: &str = "catch-all";

pub(crate) fn resources() -> Vec<Resource> {
    let (schemas, levels) = (flow_schema::resource(), priority_level::resource());
    let older = beta::versions_of(&schemas).into_iter().zip(beta::versions_of(&levels));
    [(schemas, levels)].into_iter().chain(older).flat_map(<[_; 2]>::from).collect()
}

fn validate_conditions<'a>(conditions: Seq<'a, FlowSchemaCondition<'a>>, report: &mut Report) {
    let mut types = HashSet::new();
    for kind in conditions.iter().map(FlowSchemaCondition::type_) {
        report.unique(&mut types, kind.get(), kind);
        report.require(kind);
    }
}

/// Whether a spec is the one that a document states.
fn is_spec<'a, S: keelson_object::view::Structure<'a>>(spec: S, document: &Value) -> bool {
    let expected = keelson_object::conform(keelson_object::schema::Type::Struct(S::TYPE), document);
    expected.is_ok_and(|expected| spec.same(keelson_object::view::Node::of(&expected.object)))
}
