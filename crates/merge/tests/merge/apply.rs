//! Managed fields and server-side apply, by example.

use keelson_merge::{
    FieldManager, Property, Scalar, ScaleFields, Schema, Scope, check_managed_fields, equal_but_for_times,
};
use keelson_object::{MAX_DEPTH, Value, json, value};

use crate::{applied, at_second, managed_fields, patched, pod, pods, updated, with_managed_fields};

fn owners(list: &Value) -> Vec<String> {
    let line = |entry: &Value| format!("{} {}", entry.at("manager").as_str().unwrap_or_default(), entry.at("fieldsV1"));
    list.items().iter().map(line).collect()
}

fn labelled(labels: Value) -> Value {
    value!({"metadata": {"uid": "u", "labels": labels}})
}

fn created(document: &Value, manager: &str) -> Value {
    updated(&pod(&value!({})), document, manager, 0)
}

#[test]
fn keys_take_their_defaults_and_sort_by_value() {
    let config =
        value!({"spec": {"containers": [{"name": "a", "ports": [{"containerPort": 10}, {"containerPort": 9}]}]}});
    let port = |n| format!(r#""k:{{\"containerPort\":{n},\"protocol\":\"TCP\"}}":{{".":{{}},"f:containerPort":{{}}}}"#);
    let container = format!(r#"{{".":{{}},"f:name":{{}},"f:ports":{{{},{}}}}}"#, port(9), port(10));
    let expected = format!(r#"one {{"f:spec":{{"f:containers":{{"k:{{\"name\":\"a\"}}":{container}}}}}}}"#);
    assert_eq!(owners(managed_fields(&applied(None, &config, "one", false).unwrap())), [expected]);
}

#[test]
fn a_conflict_names_its_owner_and_force_takes_the_field() {
    let live = created(&labelled(value!({"a": "1"})), "editor");
    let status = applied(Some(&live), &labelled(value!({"a": "2"})), "one", false).unwrap_err();
    assert_eq!(status.message, r#"Apply failed with 1 conflict: conflict with "editor" using v1: .metadata.labels.a"#);
    assert_eq!((status.code, status.details.unwrap().causes[0].field.as_str()), (409, ".metadata.labels.a"));
    let forced = applied(Some(&live), &labelled(value!({"a": "2"})), "one", true).unwrap();
    let expected = [r#"one {"f:metadata":{"f:labels":{"f:a":{}}}}"#, r#"editor {"f:metadata":{"f:labels":{}}}"#];
    assert_eq!(owners(managed_fields(&forced)), expected);
}

#[test]
fn a_field_goes_when_its_last_owner_drops_it() {
    let live = applied(None, &labelled(value!({"a": "1", "b": "1"})), "one", false).unwrap();
    let live = applied(Some(&live), &labelled(value!({"a": "1"})), "two", false).unwrap();
    let live = applied(Some(&live), &value!({}), "one", false).unwrap();
    assert_eq!(live.at("metadata").at("labels"), &value!({"a": "1"}));
    let live = applied(Some(&live), &value!({}), "two", false).unwrap();
    assert_eq!(live.at("metadata"), &value!({"name": "p", "uid": "u"}));
}

#[test]
fn a_configuration_must_fit_the_schema() {
    for (config, why) in [
        (value!({"extra": 1}), ".extra: field not declared in schema"),
        (labelled(value!({"a": 1})), ".metadata.labels.a: expected string, got &value.valueUnstructured{Value:1}"),
        (value!({"metadata": {"finalizers": ["a", "a"]}}), r#".metadata.finalizers: duplicate entries for key [="a"]"#),
    ] {
        let message = applied(None, &config, "one", false).unwrap_err().message;
        assert_eq!(message, format!("failed to create typed patch object (/p; /v1, Kind=Pod): {why}"));
    }
}

#[test]
fn tracking_stops_at_a_reset_and_resumes_at_an_apply() {
    let live = created(&labelled(value!({"a": "1"})), "editor");
    let reset = with_managed_fields(&live, value!([{}]));
    let status = FieldManager { subresource: "status", ..pods() };
    assert_eq!(&status.update(&live, &reset, "editor", &at_second(1)), managed_fields(&live));
    let live = updated(&live, &reset, "editor", 1);
    let live = updated(&live, &labelled(value!({"a": "2"})), "editor", 2);
    assert!(managed_fields(&live).is_null());
    let conflict = applied(Some(&live), &labelled(value!({"a": "3"})), "one", false).unwrap_err();
    assert!(conflict.message.contains(r#""before-first-apply" using v1"#));
}

#[test]
fn sent_entries_count_only_if_they_decode() {
    let live = created(&labelled(value!({"a": "1"})), "editor");
    let sent = |fields: Value| value!([{"manager": "heir", "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields}]);
    let after = |list| owners(managed_fields(&updated(&live, &with_managed_fields(&live, list), "x", 1)));
    assert_eq!(after(sent(value!({"f:spec": {".": {}}, "z:later": 1}))), [r#"heir {"f:spec":{}}"#]);
    assert_eq!(after(sent(value!({"spec": {}}))), owners(managed_fields(&live)));
    assert!(check_managed_fields(&sent(value!({"spec": {}}))).is_err());
}

#[test]
fn a_repeated_write_changes_only_the_time_and_reuses_the_text() {
    let first = created(&labelled(value!({"a": "1"})), "editor");
    let second = updated(&first, &labelled(value!({"a": "2"})), "editor", 1);
    let entry = |object: &Value| managed_fields(object).items()[0].clone();
    assert!(entry(&first).at("fieldsV1").as_map().unwrap().is_same(entry(&second).at("fieldsV1").as_map().unwrap()));
    assert_eq!(entry(&second).at("time"), &Value::from(at_second(1)));
    assert!(equal_but_for_times(&first, &with_managed_fields(&first, managed_fields(&second).clone())));
    assert!(!equal_but_for_times(&first, &second));
}

#[test]
fn the_oldest_updaters_merge_beyond_ten() {
    let live = (1..12).fold(created(&labelled(value!({"k0": ""})), "m0"), |live, n| {
        let key = format!("k{n}");
        updated(&live, &patched(&live, &labelled(value!({key: ""}))), &format!("m{n}"), n)
    });
    let owners = owners(managed_fields(&live));
    assert_eq!(owners.len(), 10);
    assert_eq!(owners[0], r#"ancient-changes {"f:metadata":{"f:labels":{".":{},"f:k0":{},"f:k1":{},"f:k2":{}}}}"#);
}

#[test]
fn a_write_owns_nothing_outside_its_scope() {
    let new = pod(&value!({"spec": {"containers": [{"name": "a"}]}, "status": {"phase": "Running"}}));
    let owned = |scope| owners(&FieldManager { scope, ..pods() }.update(&pod(&value!({})), &new, "m", &at_second(0)));
    assert_eq!(owned(Scope::Except(&["spec"])), [r#"m {"f:status":{"f:phase":{}}}"#]);
    let resize = r#"m {"f:spec":{"f:containers":{"k:{\"name\":\"a\"}":{".":{},"f:resources":{}}}}}"#;
    assert_eq!(owned(Scope::Only(&["spec.containers.*.resources"])), [resize]);
}

#[test]
fn kubectl_takes_over_what_it_applied_client_side() {
    const KEY: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let document = patched(&labelled(value!({"a": "1"})), &value!({"apiVersion": "v1", "kind": "Pod"}));
    let annotated = patched(&document, &value!({"metadata": {"annotations": {KEY: (document.to_string())}}}));
    let (live, config) = (created(&annotated, "kubectl-client-side-apply"), labelled(value!({"a": "2"})));
    assert_eq!(applied(Some(&live), &config, "other", false).unwrap_err().code, 409);
    let new = applied(Some(&live), &config, "kubectl", false).unwrap();
    let last = r#"{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"a":"2"},"name":"p","uid":"u"}}"#;
    assert_eq!(new.at("metadata").at("annotations").at(KEY), &Value::from(format!("{last}\n")));
}

fn widget(api_version: &str, fields: Value) -> Value {
    patched(&fields, &value!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": "w"}}))
}

fn apply_widget(schema: &Schema, live: Option<&Value>, config: &Value, manager: &str) -> Result<Value, String> {
    // The field `old` of v1 is `new` in v2.
    let convert = |value: &Value, _: &str, to: &str| {
        let (from, into) = if to == "v1" { ("new", "old") } else { ("old", "new") };
        Ok(Some((patched(value, &value!({"apiVersion": to, from: null, into: (value.at(from))})), schema.clone())))
    };
    let api_version = config.at("apiVersion").as_str().unwrap_or_default();
    let widgets = FieldManager { schema, api_version, kind: "Widget", convert: &convert, ..pods() };
    widgets.apply(live, config, manager, false, &at_second(0)).map_err(|status| status.message)
}

#[test]
fn conflicts_and_pruning_cross_versions() {
    let schema = Schema::deduced();
    let live = apply_widget(&schema, None, &widget("v1", value!({"old": 1})), "one").unwrap();
    let live = patched(&live, &value!({"apiVersion": "v2", "old": null, "new": 1}));
    let conflict = apply_widget(&schema, Some(&live), &widget("v2", value!({"new": 2})), "two").unwrap_err();
    assert!(conflict.ends_with(r#"conflict with "one": .old"#));
    let empty = widget("v2", value!({}));
    assert_eq!(apply_widget(&schema, Some(&live), &empty, "one").unwrap(), empty);
}

#[test]
fn an_owner_of_part_of_a_list_owns_all_of_it_once_it_is_atomic() {
    let schema = |list: fn(Schema) -> Schema| {
        let tags = Property { name: "tags".into(), schema: list(Schema::scalar(Scalar::String)), default: None };
        Schema::object(vec![tags], Some(Schema::deduced()))
    };
    let live = apply_widget(&schema(Schema::set), None, &widget("v1", value!({"tags": ["a"]})), "one").unwrap();
    let config = widget("v1", value!({"tags": ["b"]}));
    assert_eq!(
        apply_widget(&schema(Schema::set), Some(&live), &config, "two").unwrap().at("tags"),
        &value!(["a", "b"])
    );
    assert!(apply_widget(&schema(Schema::atomic_list), Some(&live), &config, "two").unwrap_err().ends_with(": .tags"));
}

#[test]
fn the_deepest_object_still_decodes_with_its_managed_fields() {
    let nested = |leaf: i64| widget("v1", (0..MAX_DEPTH).fold(leaf.into(), |inner: Value, _| value!({"a": inner})));
    let run = move || {
        let live = apply_widget(&Schema::deduced(), None, &nested(1), "one").unwrap();
        let live = apply_widget(&Schema::deduced(), Some(&live), &nested(2), "one").unwrap();
        json::parse(&json::to_vec(&live)).map(drop)
    };
    std::thread::Builder::new().stack_size(8 << 20).spawn(run).unwrap().join().unwrap().unwrap();
}

#[test]
fn a_scale_carries_the_ownership_of_replicas_both_ways() {
    let entry = |manager: &str, version: &str, fields: Value| value!({"manager": manager, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": fields});
    let scale = ScaleFields { api_version: "v1", replicas: &[("v1", "spec.size")] };
    let parent = value!([(entry("one", "v1", value!({"f:spec": {"f:paused": {}, "f:size": {}}})))]);
    let shown = scale.to_scale(&parent).unwrap();
    assert_eq!(owners(&shown), [r#"one {"f:spec":{"f:replicas":{}}}"#]);
    assert_eq!(scale.to_parent(&parent, &shown).unwrap(), parent);
    let taken = value!([(entry("two", "autoscaling/v1", value!({"f:spec": {"f:replicas": {}}})))]);
    let expected = [r#"one {"f:spec":{"f:paused":{}}}"#, r#"two {"f:spec":{"f:size":{}}}"#];
    assert_eq!(owners(&scale.to_parent(&parent, &taken).unwrap()), expected);
}
