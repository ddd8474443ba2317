//! Scale: the view of a replicated object that `kubectl scale` and autoscalers use.

use std::sync::LazyLock;

use keelson_api::Object;
use keelson_api::autoscaling::v1::{SCALE, Scale};
use keelson_object::{Map, Status, value};

use crate::prelude::*;
use crate::{ScalePaths, Verb};

/// The body of every `scale` subresource.
pub fn resource() -> &'static Resource {
    static SCALES: LazyLock<Resource> =
        LazyLock::new(|| Resource::namespaced::<Scales>("scale").computed(Verb::EDIT).build());
    &SCALES
}

struct Scales;

impl Strategy for Scales {
    type Kind = Scale<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::integer("Desired", "The number of replicas that are wanted."),
        Column::integer("Available", "The number of replicas that exist."),
        Column::AGE,
    ];

    fn validate(scale: Scale<'_>, _: Option<Scale<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(scale.metadata(), names::dns_subdomain, report);
        rules::non_negative(scale.spec().replicas(), report);
    }

    fn row(scale: Scale<'_>, now: Time) -> Row {
        row![scale.metadata().name(), scale.spec().replicas(), scale.status().replicas(), age(scale.metadata(), now)]
    }
}

fn follow<'a>(object: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(object, Value::at)
}

impl ScalePaths {
    /// The Scale of an object.
    pub fn scale_of(&self, parent: &Object) -> Result<Object, Status> {
        let selector = match self.selector.as_ref().map_or(&Value::Null, |path| follow(parent, path)) {
            struct_ @ Value::Map(map) if map.struct_type().is_some() => {
                rules::to_selector(View::of(struct_)).map_err(Status::bad_request)?.to_string().into()
            }
            labels @ Value::Map(_) => {
                rules::labels_as_selector(View::of(labels)).map_err(Status::bad_request)?.to_string().into()
            }
            text => text.clone(),
        };
        let meta = parent.meta();
        let scale = value!({
            "apiVersion": "autoscaling/v1",
            "kind": "Scale",
            "metadata": {
                "name": (meta.name()), "namespace": (meta.namespace()), "uid": (meta.uid()),
                "resourceVersion": (meta.resource_version()), "creationTimestamp": (meta.creation_timestamp().as_value()),
            },
            "spec": {"replicas": (follow(parent, &self.spec_replicas))},
            "status": {"replicas": (follow(parent, &self.status_replicas)), "selector": selector},
        });
        Ok(Object::conform(&SCALE, &scale).map_err(Status::internal)?.0)
    }

    /// An object of `resource` with the replicas that a Scale wants.
    pub fn scaled(&self, resource: &Resource, parent: &Object, scale: &Object) -> Result<Object, Status> {
        let mut document = Value::clone(parent);
        let mut at = &mut document;
        for key in self.spec_replicas.split('.') {
            if at.is_null() {
                *at = Map::new().into();
            }
            at = at
                .as_map_mut()
                .ok_or_else(|| Status::internal(format_args!("{} cannot be set", self.spec_replicas)))?
                .entry(key);
        }
        *at = scale.view::<Scale<'_>>().spec().replicas().into();
        Ok(resource.behaviour.conform(&document).map_err(Status::internal)?.0)
    }
}
