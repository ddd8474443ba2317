use keelson_api::Object;
use keelson_api::apiextensions::v1::JSON_SCHEMA_PROPS;
use keelson_object::view::Report;
use keelson_object::{Value, json, value};

use super::{Malformed, Node, Pruning, Reading};
use crate::trail::Trail;

/// The schema of a resource with these properties.
fn schema(properties: Value) -> Node {
    let (schema, unknown) =
        Object::conform(&JSON_SCHEMA_PROPS, &value!({"type": "object", "properties": properties})).unwrap();
    assert_eq!(unknown, [""; 0]);
    Node::new(schema.view(), true, Reading { minor: 34, is_for_defaults: false })
}

fn prune(schema: &Node, document: &Value, malformed: Malformed) -> (Value, Pruning) {
    let mut pruning = Pruning { malformed, ..Pruning::default() };
    (pruning.resource(schema, document.as_map().unwrap()).into(), pruning)
}

/// The fields of the errors, and the number of warnings.
fn judge(schema: &Node, new: &Value, old: Option<&Value>) -> (Vec<String>, usize) {
    let mut report = Report::default();
    schema.check_keywords(new, old, &Trail::Root, &mut report);
    schema.check_lists(new, old, &mut report);
    schema.check_rules(new, old, true, &mut report);
    let (errors, warnings) = report.into_parts();
    (errors.into_iter().map(|error| error.path).collect(), warnings.len())
}

#[test]
fn pruning_starts_again_inside_what_keeps_unknown_fields() {
    let closed = value!({"type": "object", "properties": {"a": {"type": "string"}}});
    let schema = schema(value!({
        "open": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"closed": (&closed)}},
        "list": {"type": "array", "items": closed},
    }));
    let document =
        value!({"kind": "K", "x": 1, "open": {"y": {"z": null}, "closed": {"a": null, "b": 1}}, "list": [{"c": 1}]});
    let (pruned, found) = prune(&schema, &document, Malformed::Refuse);
    assert_eq!(pruned, value!({"kind": "K", "open": {"y": {"z": null}, "closed": {}}, "list": [{}]}));
    assert_eq!(found.unknown, ["list[0].c", "open.closed.b", "x"]);
}

#[test]
fn an_object_with_nothing_to_prune_is_not_copied() {
    let document = value!({"list": [{"a": "b"}]});
    let schema = schema(
        value!({"list": {"type": "array", "items": {"type": "object", "additionalProperties": {"type": "string"}}}}),
    );
    assert!(prune(&schema, &document, Malformed::Refuse).0.as_map().unwrap().is_same(document.as_map().unwrap()));
}

#[test]
fn malformed_embedded_metadata_is_refused_from_a_client_and_dropped_from_the_store() {
    let schema = schema(value!({"inner": {"type": "object", "x-kubernetes-embedded-resource": true}}));
    let document = value!({"inner": {"metadata": {"name": "kept", "labels": 1}}});
    assert_eq!(prune(&schema, &document, Malformed::Refuse).1.refusal.unwrap().path, "inner.metadata");
    let (stored, found) = prune(&schema, &document, Malformed::Drop);
    assert_eq!((stored, found.refusal), (value!({"inner": {"metadata": {"name": "kept"}}}), None));
}

#[test]
fn defaults_nest_and_replace_only_the_nulls_that_are_not_allowed() {
    let schema = schema(value!({
        "outer": {"type": "object", "default": {}, "properties": {"inner": {"type": "integer", "default": 1}}},
        "plain": {"type": "string", "default": "p"},
        "nullable": {"type": "string", "nullable": true, "default": "n"},
    }));
    let defaulted = schema.defaulted(&value!({"plain": null, "nullable": null})).unwrap();
    assert_eq!(defaulted, value!({"outer": {"inner": 1}, "plain": "p", "nullable": null}));
    assert_eq!(schema.defaulted(&defaulted), None);
}

#[test]
fn defaults_cannot_multiply_an_object_without_bound() {
    let schema =
        schema(value!({"list": {"type": "array", "items": {"type": "string", "default": ("x".repeat(1 << 20))}}}));
    let defaulted = schema.defaulted(&value!({"list": (vec![Value::Null; 1000])})).unwrap();
    assert!(json::to_vec(&defaulted).len() < 10 << 20);
}

fn lists_of(item: &Value) -> Node {
    schema(value!({
        "keyed": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["key"]},
        "atomic": {"type": "array", "items": item},
    }))
}

#[test]
fn an_update_need_not_mend_what_it_leaves_alone() {
    let item =
        value!({"type": "object", "properties": {"key": {"type": "string"}, "n": {"type": "integer", "minimum": 1}}});
    let (schema, bad, good) = (lists_of(&item), &value!({"key": "a", "n": 0}), &value!({"key": "b", "n": 1}));
    let old = value!({"keyed": [bad], "atomic": [bad]});
    assert_eq!(judge(&schema, &old, None).0, ["atomic[0].n", "keyed[0].n"]);
    assert_eq!(judge(&schema, &value!({"keyed": [good, bad], "atomic": [bad]}), Some(&old)).0, [""; 0]);
    assert_eq!(judge(&schema, &value!({"atomic": [bad, good]}), Some(&old)).0, ["atomic[0].n"]);
    assert_eq!(judge(&schema, &value!({"keyed": [{"key": "a", "n": (-1)}]}), Some(&old)).0, ["keyed[0].n"]);
}

#[test]
fn a_rule_that_fails_on_an_unchanged_value_only_warns() {
    let n = value!({"type": "integer", "x-kubernetes-validations": [{"rule": "self > 0"}]});
    let schema = lists_of(&value!({"type": "object", "properties": {"key": {"type": "string"}, "n": n}}));
    let (bad, good) = (&value!({"key": "a", "n": 0}), &value!({"key": "b", "n": 1}));
    let old = value!({"keyed": [bad], "atomic": [bad]});
    assert_eq!(judge(&schema, &value!({"keyed": [good, bad], "atomic": [bad]}), Some(&old)), (vec![], 2));
    assert_eq!(judge(&schema, &value!({"atomic": [good, bad]}), Some(&old)), (vec!["atomic[1].n".into()], 0));
}

#[test]
fn repeated_items_are_let_through_if_there_were_some_before() {
    let schema =
        schema(value!({"set": {"type": "array", "items": {"type": "integer"}, "x-kubernetes-list-type": "set"}}));
    let repeats = value!({"set": [1, 2, 1, 1]});
    assert_eq!(judge(&schema, &repeats, Some(&value!({"set": [1]}))).0, ["set[2]"]);
    assert_eq!(judge(&schema, &repeats, Some(&value!({"set": [3, 3]}))).0, [""; 0]);
}
