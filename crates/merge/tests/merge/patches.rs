//! The three patch kinds, by example.

use keelson_api::core::v1::POD;
use keelson_merge::{json_patch, json_patch_unknown_fields, merge_patch, strategic_merge_patch};
use keelson_object::{MAX_DEPTH, Status, Value, value};

use crate::{parse, pod};

fn code(result: Result<Value, Status>) -> u16 {
    result.map_or_else(|status| status.code, |_| 200)
}

#[test]
fn json_patch_counts_from_the_end_and_reads_missing_entries_as_null() {
    let patch = parse(
        r#"[{"op":"add","path":"/l/-1","value":3}, {"op":"remove","path":"/l/-3"}, {"op":"test","path":"/no","value":null},
            {"op":"replace","path":"/a~1b~0","value":1}, {"op":"copy","from":"/no","path":"/c"},
            {"op":"move","from":"/l/0","path":"/l/-"}]"#,
    );
    assert_eq!(json_patch(&value!({"l": [1, 2]}), &patch).unwrap(), value!({"l": [3, 2], "a/b~": 1, "c": null}));
}

#[test]
fn json_patch_tells_a_malformed_patch_from_one_that_does_not_fit() {
    for (patch, expected) in [
        (r#"{}"#, 400),
        (r#"[1]"#, 400),
        (r#"[{"op":"add","path":1}]"#, 400),
        (r#"[null]"#, 422),
        (r#"[{"op":"remove","path":"/no"}]"#, 422),
        (r#"[{"op":"add","path":"/l/2","value":1}]"#, 422),
        (r#"[{"op":"add","path":"/no/a","value":1}]"#, 422),
        (r#"[{"op":"test","path":"/l/0","value":1.5}]"#, 422),
    ] {
        assert_eq!(code(json_patch(&value!({"l": [1]}), &parse(patch))), expected, "{patch}");
    }
    assert_eq!(json_patch_unknown_fields(&value!([{"op": "add", "value": 1, "note": 1}])), ["[0].note"]);
}

#[test]
fn json_patch_bounds_operations_copies_and_depth() {
    let repeat = |operation: Value, times| Value::from(vec![operation; times]);
    let test = value!({"op": "test", "path": "/no", "value": null});
    assert_eq!(code(json_patch(&value!({}), &repeat(test.clone(), 10_000))), 200);
    assert_eq!(code(json_patch(&value!({}), &repeat(test, 10_001))), 413);
    let double = value!({"op": "copy", "from": "/l", "path": "/l/-"});
    assert_eq!(code(json_patch(&value!({"l": [("x".repeat(1000))]}), &repeat(double, 40))), 422);
    let deep = (2..MAX_DEPTH).fold(value!({}), |inner, _| value!({"a": inner}));
    let moved =
        |to: &str| json_patch(&value!({"a": (&deep), "b": {}}), &value!([{"op": "move", "from": "/a", "path": to}]));
    assert_eq!((code(moved("/c")), code(moved("/b/c"))), (200, 422));
}

#[test]
fn merge_patch_removes_nulls_and_shares_what_it_leaves_alone() {
    let old = value!({"a": {"x": 1}, "b": {"y": 1, "z": 1}});
    let new = merge_patch(&old, &value!({"b": {"y": null}, "c": [{"k": null}, null]})).unwrap();
    assert_eq!(new, value!({"a": {"x": 1}, "b": {"z": 1}, "c": [{}, null]}));
    assert!(new.at("a").as_map().unwrap().is_same(old.at("a").as_map().unwrap()));
    assert_eq!(code(merge_patch(&old, &value!([]))), 400);
}

fn patch_spec(spec: &str) -> Result<Value, Status> {
    let live = value!({"spec": {
        "containers": [{"name": "a"}, {"name": "b"}, {"name": "c"}], "volumes": [{"name": "v", "emptyDir": {}}],
    }});
    strategic_merge_patch(&pod(&live), &value!({"spec": (parse(spec))}), &POD).map(|new| new.at("spec").clone())
}

#[test]
fn strategic_patch_orders_items_as_kube_apiserver_does() {
    for (spec, expected) in [
        (r#"{"containers":[{"name":"d"}]}"#, "dabc"),
        (r#"{"containers":[{"name":"c"},{"name":"a"}]}"#, "bca"),
        (r#"{"containers":[{"name":"b","$patch":"delete"}]}"#, "ac"),
        (r#"{"containers":[{"$patch":"replace"},{"name":"d"}]}"#, "d"),
        (r#"{"$setElementOrder/containers":[{"name":"c"},{"name":"a"},{"name":"b"}]}"#, "cab"),
        (r#"{"$setElementOrder/containers":[{"name":"d"}],"containers":[{"name":"d"}]}"#, "dabc"),
        (
            r#"{"$setElementOrder/containers":[{"name":"d"}],"containers":[{"name":"d"},{"name":"a","$patch":"delete"}]}"#,
            "bcd",
        ),
    ] {
        let new = patch_spec(spec).unwrap();
        let names: String = new.at("containers").items().iter().filter_map(|item| item.at("name").as_str()).collect();
        assert_eq!(names, expected, "{spec}");
    }
}

#[test]
fn strategic_patch_retains_keys_and_merges_scalars() {
    let new = patch_spec(r#"{"volumes":[{"name":"v","$retainKeys":["name","secret"],"secret":{}}]}"#).unwrap();
    assert_eq!(new.at("volumes"), &value!([{"name": "v", "secret": {}}]));
    let patch = value!({"metadata": {"$deleteFromPrimitiveList/finalizers": ["a"], "finalizers": ["c", "c"]}});
    let new = strategic_merge_patch(&value!({"metadata": {"finalizers": ["a", "b"]}}), &patch, &POD).unwrap();
    assert_eq!(new, value!({"metadata": {"finalizers": ["c", "b"]}}));
}

#[test]
fn strategic_patch_says_what_is_wrong() {
    for (spec, code, message) in [
        (r#"{"containers":[{"image":"x"}]}"#, 500, "map: map[image:x] does not contain declared merge key: name"),
        (r#"{"$patch":"x"}"#, 500, "unknown patch type: x in map: map[$patch:x]"),
        (r#"{"$retainKeys":"x"}"#, 400, "invalid patch format of retainKeys"),
        (r#"{"$setElementOrder/containers":"a"}"#, 500, "expected a []interface {}, but received a string"),
        (r#"{"$setElementOrder/zz":[]}"#, 500, r#"unable to find api field in struct PodSpec for the json field "zz""#),
    ] {
        let status = patch_spec(spec).unwrap_err();
        assert_eq!((status.code, status.message.as_str()), (code, message));
    }
}
