//! Each default of a schema is a value that the schema accepts as it is.

use keelson_api::apiextensions::v1::JSONSchemaProps;
use keelson_cel::Budget;
use keelson_object::view::{Located, Report, View};
use keelson_object::{FieldError, Map, Status, Value, value};

use crate::schema::rules::{OBJECT_BUDGET, Run};
use crate::schema::{Node, Pruning, RESOURCE_FIELDS, Reading, inner};
use crate::trail::Trail;

pub fn validate(root: JSONSchemaProps<'_>, minor: u8, report: &mut Report) {
    Walk { reading: Reading { minor, is_for_defaults: true }, budget: Budget::new(OBJECT_BUDGET), report }.schema(
        root,
        None,
        true,
        &[],
    );
}

struct Walk<'r> {
    reading: Reading,
    budget: Budget,
    report: &'r mut Report,
}

impl Walk<'_> {
    /// `in_metadata` leads from the nearest resource to this schema, if that is within one of its standard fields.
    /// `None` in it stands for an item of a list.
    fn schema<'a>(
        &mut self,
        schema: JSONSchemaProps<'a>,
        node: Option<&Node>,
        is_root: bool,
        in_metadata: &[Option<&'a str>],
    ) {
        // Only the parts with a default are compiled, and each once.
        let own = (node.is_none() && schema.default().is_set()).then(|| Node::new(schema, is_root, self.reading));
        let node = node.or(own.as_ref());
        if let Some((node, default)) = node.zip(schema.default().some()) {
            self.default(node, default.as_value(), in_metadata, &Trail::At(default.place()));
        }
        let deeper = |step| if in_metadata.is_empty() { Vec::new() } else { [in_metadata, &[step]].concat() };
        if let Some(items) = inner(schema.items()) {
            self.schema(items, node.and_then(Node::items), false, &deeper(None));
        }
        let is_resource = is_root || schema.x_kubernetes_embedded_resource().get();
        for (name, property) in schema.properties().iter() {
            let steps =
                if is_resource && RESOURCE_FIELDS.contains(&name) { vec![Some(name)] } else { deeper(Some(name)) };
            self.schema(property, node.and_then(|node| node.property(name)), false, &steps);
        }
    }

    fn default(&mut self, node: &Node, default: &Value, in_metadata: &[Option<&str>], at: &Trail<'_>) {
        let Self { budget, report, .. } = self;
        let is_well_formed = if in_metadata.is_empty() {
            is_sound(node, default, at, report)
        } else {
            report.passes(|report| as_metadata(default, in_metadata, at, report))
        };
        if is_well_formed && report.passes(|report| node.check_keywords(default, None, at, report)) {
            // It must do for an update that keeps it, and for a create.
            let _ = [Some(default), None].into_iter().all(|old| {
                report.passes(|report| Run { budget, report, ratchets: false }.check(node, default, old, at))
            });
        }
    }
}

/// Tells whether the resources embedded in a value are well formed.
fn is_sound(node: &Node, value: &Value, at: &Trail<'_>, report: &mut Report) -> bool {
    let mut pruning = Pruning::default();
    pruning.value(node, value, at);
    if !pruning.unknown.is_empty() {
        report.push(|| FieldError::invalid(at, value, "must not have unknown fields"));
    }
    report.passes(|report| match pruning.refusal {
        Some(refusal) => report.push(|| refusal),
        None => node.check_embedded(value, at, report),
    })
}

/// Puts a default in its place in an otherwise empty resource, and checks that.
fn as_metadata(default: &Value, steps: &[Option<&str>], at: &Trail<'_>, report: &mut Report) {
    let wrapped = steps.iter().rev().fold(default.clone(), |inner, step| match step {
        Some(name) => Map::from_iter([(*name, inner)]).into(),
        None => value!([inner]),
    });
    let head = value!({"apiVersion": "validation/v1", "kind": "Validation"});
    let fields = [&head, &wrapped].into_iter().filter_map(Value::as_map).flatten();
    let resource = fields.map(|(name, value)| (name.clone(), value)).collect::<Map>().into();
    let mut found = Report::default();
    if !is_sound(&Node::any_resource(), &resource, &Trail::Root, &mut found) {
        let why = Status::aggregate(found.errors());
        report.push(|| FieldError::invalid(at, default, format_args!("must result in valid metadata: {why}")));
    }
}
