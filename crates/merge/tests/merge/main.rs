//! Patches and server-side apply, through the crate's public interface.

mod apply;
mod laws;
mod patches;

use keelson_api::core::v1::POD;
use keelson_merge::{FieldManager, Schema, Scope};
use keelson_object::schema::Type;
use keelson_object::{Status, Text, Value, conform, json, value};

static POD_SCHEMA: Schema = Schema::builtin(&POD);

fn parse(text: &str) -> Value {
    json::parse(text.as_bytes()).expect("the test's JSON is valid")
}

fn pod(document: &Value) -> Value {
    conform(Type::Struct(&POD), document).expect("the document is a pod").object
}

fn at_second(second: usize) -> Text {
    format!("2026-01-01T00:00:{second:02}Z").into()
}

fn pods() -> FieldManager<'static> {
    let convert = &|_: &Value, _: &str, _: &str| Ok(None);
    FieldManager { schema: &POD_SCHEMA, api_version: "v1", kind: "Pod", subresource: "", scope: Scope::All, convert }
}

fn patched(object: &Value, patch: &Value) -> Value {
    keelson_merge::merge_patch(object, patch).expect("the patch is an object")
}

fn managed_fields(object: &Value) -> &Value {
    object.at("metadata").at("managedFields")
}

fn with_managed_fields(object: &Value, list: Value) -> Value {
    let mut object = object.clone();
    let metadata = object.as_map_mut().and_then(|object| object.entry("metadata").as_map_mut());
    metadata.expect("the object has metadata").insert("managedFields", list);
    object
}

/// A pod as it is stored after a write other than an apply.
fn updated(live: &Value, new: &Value, manager: &str, second: usize) -> Value {
    let new = pod(new);
    pod(&with_managed_fields(&new, pods().update(live, &new, manager, &at_second(second))))
}

/// A pod as it is stored after an apply.
fn applied(live: Option<&Value>, config: &Value, manager: &str, force: bool) -> Result<Value, Status> {
    let config = patched(config, &value!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "uid": "u"}}));
    pods().apply(live, &config, manager, force, &at_second(0)).map(|document| pod(&document))
}
