//! What the CEL expression of a device selector can see.

use keelson_cel::{Environment, Extension, Opaque, Shape, Type};

use crate::prelude::*;

const MAX_COST: u64 = 1_000_000;

/// The environment of a device selector, with the libraries of Kubernetes 1.`minor`.
///
/// `device.attributes` and `device.capacity` are keyed by domain and then by name.
pub fn for_devices(minor: u8) -> Environment {
    let text = |max_bytes| Shape::from(Type::String).at_most(max_bytes);
    let by_name = |value: Shape| Shape::map(text(63), Shape::map(text(32), value).at_most(32)).at_most(32);
    let fields = [
        ("driver", text(63)),
        ("attributes", by_name(Shape::from(Type::Dyn).at_most(64))),
        ("capacity", by_name(Type::Opaque(Opaque::Quantity).into())),
    ];
    Environment::new(minor.into())
        .with(Extension::Bindings)
        .variable("device", Shape::object("kubernetes.DRADevice", fields))
}

pub(super) fn validate(expression: Str<'_>, environment: &Environment, report: &mut Report) {
    match environment.compile(&expression) {
        Err(error) => report.invalid(expression, error),
        Ok(program) if !matches!(program.output_type(), Type::Bool | Type::Dyn) => {
            let found = rules::cel_type_name(program.output_type());
            report.invalid(expression, format_args!("must evaluate to bool or the unknown type, not {found}"));
        }
        Ok(program) if program.estimated_cost() > MAX_COST => {
            report.forbidden(expression, "too complex, exceeds cost limit")
        }
        Ok(_) => {}
    }
}

/// The environment for a write. A new object is held to the previous version's libraries, so that the server can be
/// rolled back.
pub(super) fn for_write(is_update: bool, cx: &Context<'_>) -> Environment {
    for_devices(if is_update { cx.profile.minor() } else { keelson_api::Profile::compatible_with(cx.profile.minor()) })
}
