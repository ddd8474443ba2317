//! JSON, YAML, and the documents that change objects.

use keelson_api::core::v1::POD;
use keelson_merge::{FieldManager, Schema, Scope, check_managed_fields};
use keelson_object::schema::Type;
use keelson_object::{Value, conform, json, value, yaml};

use crate::{Target, pod, texts};

fn sorted(value: &Value) -> String {
    let mut text = Vec::new();
    json::write_sorted(&mut text, value);
    String::from_utf8(text).unwrap()
}

pub const JSON: Target = Target {
    name: "json",
    seeds: || texts(&[crate::POD, r#"[1e3,-0.5,9223372036854775808,"\ud83d\ude00\ud800\n<",null,{"a":1,"a":false}]"#]),
    run: |input| {
        let Ok(document) = json::parse(input) else { return };
        assert_eq!(
            json::parse(&json::indent(&json::to_vec(&document))).unwrap(),
            json::parse(&json::to_vec(&document)).unwrap()
        );
        if let Ok(first) = conform(Type::Struct(&POD), &document) {
            let again = conform(Type::Struct(&POD), &json::parse(&json::to_vec(&first.object)).unwrap());
            assert_eq!(sorted(&again.unwrap().object), sorted(&first.object));
        }
    },
};

pub const YAML: Target = Target {
    name: "yaml",
    seeds: || {
        texts(&[
            "a: &x [on, No, ~, 010, 0x1F, 0b1, 1_000, 1e3, .5, 1:30, 2001-12-14]\nb: *x\n1: !!binary aGk=\n",
            "\u{feff}---\r\n- &m {a: !!str 1}\r\n- <<: *m\r\n  b: |+\r\n    x\r\n\r\n  c: >-\r\n    y\r\n  ? d\r\n  : \"\\t'\"\r\n",
        ])
    },
    run: |input| {
        let Ok(parsed) = yaml::parse(input) else { return };
        let printed = yaml::to_vec(&parsed.document);
        assert_eq!(sorted(&yaml::parse(&printed).unwrap().document), sorted(&parsed.document));
    },
};

fn manager(schema: &Schema) -> FieldManager<'_> {
    let convert = &|_: &Value, _: &str, _: &str| Ok(None);
    FieldManager { schema, api_version: "v1", kind: "Pod", subresource: "", scope: Scope::All, convert }
}

const NOW: &str = "2020-01-02T03:04:05Z";

pub const PATCHES: Target = Target {
    name: "patches",
    seeds: || {
        texts(&[
            crate::POD,
            r#"[{"op":"add","path":"/spec/containers/-","value":{}},{"op":"move","from":"/spec/containers/0","path":"/a~1b"},
            {"op":"copy","from":"/spec","path":"/spec/x"},{"op":"test","path":"/kind","value":"Pod"},{"op":"remove","path":"/spec/volumes/-1"}]"#,
            r#"{"metadata":{"$deleteFromPrimitiveList/finalizers":["x"],"labels":{"$patch":"replace"}},"spec":{"priority":null,
            "$setElementOrder/containers":[{"name":"e"},{"name":"c"}],"containers":[{"name":"d","$patch":"delete"},{"name":"e"}],
            "volumes":[{"name":"v","$retainKeys":["name"]}]}}"#,
        ])
    },
    run: |input| {
        let Ok(patch) = json::parse(input) else { return };
        let (live, schema) = (conform(Type::Struct(&POD), &pod()).unwrap().object, Schema::builtin(&POD));
        let applied = manager(&schema).apply(Some(&live), &patch, "a", true, &NOW.into());
        if let Ok(applied) = &applied {
            check_managed_fields(applied.at("metadata").at("managedFields")).unwrap();
        }
        let strategic = keelson_merge::strategic_merge_patch(&live, &patch, &POD);
        for patched in
            [keelson_merge::json_patch(&live, &patch), keelson_merge::merge_patch(&live, &patch), strategic, applied]
        {
            if let Some(new) = patched.ok().and_then(|patched| conform(Type::Struct(&POD), &patched).ok()) {
                manager(&schema).update(&live, &new.object, "b", &NOW.into());
            }
        }
    },
};

pub const FIELDS: Target = Target {
    name: "fields",
    seeds: || {
        texts(&[r#"{"f:metadata":{"f:finalizers":{".":{},"v:\"x\"":{}}},"f:spec":{"f:containers":{"i:1":{},
        "k:{\"name\":\"c\"}":{".":{},"f:args":{},"f:ports":{"k:{\"containerPort\":80,\"protocol\":\"TCP\"}":{}}}}}}"#])
    },
    run: |input| {
        let Ok(fields) = json::parse(input) else { return };
        let entries = value!([{"manager": "a", "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields}]);
        if check_managed_fields(&entries).is_err() {
            return;
        }
        let mut live = pod();
        *live.as_map_mut().unwrap().entry("metadata").as_map_mut().unwrap().entry("managedFields") = entries;
        let (Ok(live), schema) = (conform(Type::Struct(&POD), &live), Schema::builtin(&POD)) else { return };
        let config =
            value!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "c", "args": ["z"]}]}});
        for (name, force) in [("a", false), ("b", false), ("b", true)] {
            if let Ok(applied) = manager(&schema).apply(Some(&live.object), &config, name, force, &NOW.into()) {
                check_managed_fields(applied.at("metadata").at("managedFields")).unwrap();
            }
        }
    },
};
