//! Laws of the codecs, over random objects of every kind in the tables.

use keelson_api::apiextensions::v1::JSON_SCHEMA_PROPS;
use keelson_api::core::v1::{CONTAINER, Container, EphemeralContainerMut, POD, Pod, PodMut};
use keelson_api::{Object, PACKAGES};
use keelson_object::protobuf::{self, Origin, metadata};
use keelson_object::schema::{StructType, Type};
use keelson_object::view::{Editor, Located, Places, View};
use keelson_object::{Map, Value, json, value, yaml};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRng};

/// Zero values come often, since they are where JSON and protobuf differ.
fn document(rng: &mut TestRng, ty: Type, depth: u32) -> Value {
    let mut below = |count: usize| rng.next_u32() as usize % count;
    let pick = |choices: Value, at: usize| choices.items()[at % choices.items().len()].clone();
    let (at, count) = (below(1000), below(3));
    match ty {
        Type::String => pick(value!(["", "a", "yes", "<é\n\"\u{2028}>", ("x".repeat(200))]), at),
        Type::Bool => pick(value!([false, true]), at),
        Type::Int32 => pick(value!([0, 1, (-1), (i32::MAX), (i32::MIN)]), at),
        Type::Int64 => pick(value!([0, 300, (i64::MAX), (i64::MIN)]), at),
        Type::Float => pick(value!([0, 2.0, 0.25, 1e30]), at),
        Type::Bytes => pick(value!(["", "AP8=", "aGVs\nbG8="]), at),
        Type::Quantity => pick(value!([0, 0.5, "1.5Gi", "100m", "1e3", null]), at),
        Type::Time => {
            pick(value!([null, "1970-01-01T00:00:00Z", "2020-01-02T03:04:05.9+01:00", "0001-01-01T00:00:00Z"]), at)
        }
        Type::MicroTime => pick(value!([null, "1969-12-31T23:59:59.000001Z"]), at),
        Type::IntOrString => pick(value!([0, 80, "", "10%"]), at),
        Type::RawExtension | Type::FieldsV1 | Type::Json => {
            pick(value!([null, {}, {"f:a": {"b": [1, null]}}, "text"]), at)
        }
        Type::StringList => pick(value!([["a"], ["", "b"]]), at),
        Type::SchemaOrBool(_) if at % 2 == 0 => pick(value!([false, true]), count),
        Type::SchemaOrStrings(_) if at % 2 == 0 => value!(["a"]),
        Type::SchemaOrList(ty) if at % 2 == 0 => value!([(document(rng, Type::Struct(ty), depth + 1))]),
        Type::List(item) => (0..count).map(|_| document(rng, *item, depth + 1)).collect(),
        Type::Map(item) => {
            ["", "k"].into_iter().take(count).map(|key| (key, document(rng, *item, depth + 1))).collect::<Map>().into()
        }
        Type::Struct(ty) | Type::SchemaOrBool(ty) | Type::SchemaOrList(ty) | Type::SchemaOrStrings(ty) => {
            let chosen: Vec<_> = ty
                .fields
                .iter()
                .filter(|_| below(1 + depth as usize * ty.fields.len() / 4) == 0 && depth < 9)
                .collect();
            let on_the_wire = chosen.into_iter().filter(|field| field.embedded_in != "TypeMeta");
            on_the_wire.map(|field| (field.name.clone(), document(rng, field.ty, depth + 1))).collect::<Map>().into()
        }
    }
}

fn objects() -> impl Strategy<Value = (&'static StructType, Object)> {
    let kinds = PACKAGES.iter().flat_map(|package| package.kinds).copied().filter(|ty| !ty.wire.is_empty());
    prop::sample::select(kinds.collect::<Vec<_>>()).prop_perturb(|ty, mut rng| {
        let conformed = Object::conform(ty, &document(&mut rng, Type::Struct(ty), 0));
        (ty, conformed.unwrap_or_else(|error| panic!("{ty:?}: {error}")).0)
    })
}

fn encoded(ty: &'static StructType, object: &Value) -> Vec<u8> {
    let mut message = Vec::new();
    protobuf::encode(&mut message, ty, object);
    message
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_object_printed_and_read_again_is_the_same((ty, object) in objects()) {
        for document in [json::parse(&json::to_vec(&object))?, yaml::parse(&yaml::to_vec(&object))?.document] {
            prop_assert_eq!(Object::conform(ty, &document)?, (object.clone(), Vec::new()));
        }
    }

    #[test]
    fn protobuf_keeps_the_meaning_and_then_the_bytes((ty, object) in objects()) {
        let decoded = Object::decode(ty, &encoded(ty, &object), Origin::Foreign)?;
        let again = Object::decode(ty, &encoded(ty, &decoded), Origin::Own)?;
        prop_assert_eq!(&again, &decoded);
        prop_assert_eq!(encoded(ty, &again), encoded(ty, &decoded));
        prop_assert!(object.meta().same(decoded.meta()));
    }

    #[test]
    fn transcoding_equals_decoding_and_printing((ty, object) in objects()) {
        let (message, mut direct) = (encoded(ty, &object), Vec::new());
        protobuf::transcode(&mut direct, ty, &message, b"")?;
        prop_assert_eq!(String::from_utf8(direct)?, Object::decode(ty, &message, Origin::Own)?.to_string());
    }

    #[test]
    fn a_damaged_message_is_refused_or_gives_valid_json((ty, object) in objects(), at: prop::sample::Index, byte: u8) {
        let mut message = encoded(ty, &object);
        message.push(0x08);
        *at.get_mut(&mut message) = byte;
        message.pop();
        if let Ok(decoded) = Object::decode(ty, &message, Origin::Foreign) {
            prop_assert!(json::parse(&json::to_vec(&decoded)).is_ok());
        }
    }
}

#[test]
fn a_resource_version_is_spliced_in_as_if_it_had_been_encoded() {
    let mut pod =
        Object::conform(&POD, &value!({"metadata": {"name": ("n".repeat(105))}, "spec": {"nodeName": "a"}})).unwrap().0;
    let spliced = metadata::with_resource_version(&encoded(&POD, &pod), "12345678901234567890").unwrap();
    pod.meta_mut().resource_version().set("12345678901234567890");
    assert_eq!(spliced, encoded(&POD, &pod));
}

#[test]
fn a_stranger_may_send_fields_in_any_order_and_the_last_value_counts() {
    let mut message = Vec::new();
    for (number, text) in [(4, "a"), (1, "first"), (3, "run"), (2, "image"), (4, "b"), (1, "last"), (2, "")] {
        protobuf::wire::put_bytes(&mut message, number, text.as_bytes());
    }
    let container = protobuf::decode(&CONTAINER, &message, Origin::Foreign).unwrap();
    assert_eq!(container.to_string(), r#"{"name":"last","command":["run"],"args":["a","b"],"resources":{}}"#);
}

#[test]
fn a_schema_of_any_depth_is_transcoded() {
    let deep = (0..50).fold(value!({"type": "string"}), |inner, _| value!({"not": inner, "title": "t"}));
    let (schema, mut printed) = (Object::conform(&JSON_SCHEMA_PROPS, &deep).unwrap().0, Vec::new());
    protobuf::transcode(&mut printed, &JSON_SCHEMA_PROPS, &encoded(&JSON_SCHEMA_PROPS, &schema), b"").unwrap();
    assert_eq!(printed, json::to_vec(&schema));
}

#[test]
fn edits_keep_the_normal_form() {
    let mut object = Object::empty(&POD);
    let mut pod: PodMut<'_> = object.edit();
    pod.spec().host_network().set(false);
    pod.spec().priority().set(0);
    pod.metadata().labels().insert("a", "b");
    pod.metadata().labels().remove("a");
    pod.spec().containers().push_new().resources().limits().insert("cpu", "0.5");
    let expected = r#"{"metadata":{},"spec":{"containers":[{"name":"","resources":{"limits":{"cpu":"500m"}}}],"priority":0},"status":{}}"#;
    assert_eq!(object.to_string(), expected);
}

#[test]
fn a_view_knows_its_place_and_reads_another_struct_by_name() {
    let mut ephemeral = Value::Null;
    EphemeralContainerMut::edit(&mut ephemeral).image().set("debug");
    let object = Object::conform(&POD, &value!({"spec": {"ephemeralContainers": [ephemeral]}})).unwrap().0;
    let places = Places::default();
    let container: Container<'_> = places.view::<Pod<'_>>(&object).spec().ephemeral_containers().get(0).unwrap().cast();
    assert_eq!(
        (container.image().get(), container.image().place().to_string().as_str()),
        ("debug", "spec.ephemeralContainers[0].image")
    );
}
