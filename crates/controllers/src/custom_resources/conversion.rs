//! Converts custom resources between versions by asking a webhook.

use std::time::Duration;

use futures_util::future::BoxFuture;
use keelson_api::Object;
use keelson_api::apiextensions::v1::WebhookConversion;
use keelson_kinds::rules::metadata;
use keelson_object::view::{Places, Report, View};
use keelson_object::{Quoted, Status, Value, json, value};
use keelson_registry::seams::Converter;
use keelson_registry::{Registry, Webhook, new_uid};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct ConversionWebhook {
    webhook: Webhook,
    /// The `apiVersion` of its reviews, if it takes one that is known.
    review_version: Option<String>,
}

impl ConversionWebhook {
    pub fn new(registry: &Registry, config: WebhookConversion<'_>) -> Self {
        let known = config.conversion_review_versions().values().find(|version| matches!(*version, "v1" | "v1beta1"));
        Self {
            webhook: Webhook::new(registry, config.client_config().cast(), None),
            review_version: known.map(|version| format!("apiextensions.k8s.io/{version}")),
        }
    }

    async fn review(&self, objects: &[&mut Object], wanted: &str) -> Result<Value, String> {
        let version = self.review_version.as_deref().ok_or("no supported conversion review versions")?;
        let as_stored = |object: &&mut Object| {
            let mut object = Object::clone(object);
            object.meta_mut().resource_version().clear();
            object.into_value()
        };
        let uid = new_uid();
        let review = value!({
            "apiVersion": version,
            "kind": "ConversionReview",
            "request": {"uid": (&uid), "desiredAPIVersion": wanted, "objects": (objects.iter().map(as_stored).collect::<Value>())},
            "response": {"uid": "", "convertedObjects": null, "result": {"metadata": {}}},
        });
        let answer = self.webhook.post(json::to_vec(&review), TIMEOUT).await.map_err(|error| error.message)?;
        let (response, is_strict) = (answer.at("response"), !version.ends_with("beta1"));
        let (found_version, found_kind) = (answer.text_at("apiVersion"), answer.text_at("kind"));
        if is_strict && (found_version, found_kind) != (version, "ConversionReview") {
            return Err(format!(
                "expected webhook response of {version}, Kind=ConversionReview, got {found_version}, Kind={found_kind}"
            ));
        }
        if response.is_null() {
            return Err("no response provided".into());
        }
        if is_strict && response.text_at("uid") != uid {
            return Err(format!("expected response.uid={}, got {}", Quoted(&uid), Quoted(response.text_at("uid"))));
        }
        match (response.at("result").text_at("status"), response.at("result").text_at("message")) {
            ("Success", _) => Ok(response.at("convertedObjects").clone()),
            (status, "") => Err(format!("response.result.status was '{status}', not 'Success'")),
            (_, message) => Err(message.into()),
        }
    }
}

impl Converter for ConversionWebhook {
    fn convert<'a>(
        &'a self,
        mut objects: Vec<Object>,
        api_version: &'a str,
    ) -> BoxFuture<'a, Result<Vec<Object>, Status>> {
        Box::pin(async move {
            let foreign: Vec<_> =
                objects.iter_mut().filter(|object| object.type_meta().api_version() != api_version).collect();
            let Some(first) = foreign.first() else { return Ok(objects) };
            let subject = format!("{}, Kind={}", first.text_at("apiVersion"), first.text_at("kind"));
            let failed = |what: String| Status::unclassified(format_args!("conversion webhook for {subject} {what}"));
            let converted = self.review(&foreign, api_version).await.map_err(|why| failed(format!("failed: {why}")))?;
            if converted.items().len() != foreign.len() {
                return Err(failed(format!(
                    "returned {} objects, expected {}",
                    converted.items().len(),
                    foreign.len()
                )));
            }
            for (object, converted) in foreign.into_iter().zip(converted.items()) {
                *object =
                    accept(object, converted, api_version).map_err(|why| failed(format!("returned invalid {why}")))?;
            }
            Ok(objects)
        })
    }
}

/// A converted object is the same object. Of its metadata, only the labels and annotations can change.
fn accept(original: &Object, converted: &Value, api_version: &str) -> Result<Object, String> {
    if converted.text_at("apiVersion") != api_version {
        return Err(format!(
            "object: invalid groupVersion (expected {api_version}, received {})",
            converted.text_at("apiVersion")
        ));
    }
    let (before, after) = (original.at("metadata"), converted.at("metadata"));
    for (name, key, before, after) in [
        ("kind", "kind", &**original, converted),
        ("name", "name", before, after),
        ("namespace", "namespace", before, after),
        ("UID", "uid", before, after),
    ] {
        if before.text_at(key) != after.text_at(key) {
            return Err(format!(
                "object: must have the same {name}: {} != {}",
                before.text_at(key),
                after.text_at(key)
            ));
        }
    }
    let mut fields = converted.as_map().cloned().unwrap_or_default();
    fields.insert("metadata", value!({"labels": (after.at("labels")), "annotations": (after.at("annotations"))}));
    let mut object = Object::conform_metadata(fields).map_err(|why| format!("metadata: {why}"))?.0;
    let stated = object.clone();
    let (places, mut report) = (Places::default(), Report::default());
    let (new, old) = (stated.meta().reported_at(places.root().child("metadata")), original.meta());
    if !new.labels().same(old.labels()) {
        metadata::labels(new.labels(), &mut report);
    }
    if !new.annotations().same(old.annotations()) {
        metadata::annotations(new.annotations(), &mut report);
    }
    if !report.errors().is_empty() {
        return Err(format!("metadata: {}", Status::aggregate(report.errors())));
    }
    object.copy_member("metadata", original);
    object.meta_mut().labels().copy_from(new.labels());
    object.meta_mut().annotations().copy_from(new.annotations());
    Ok(object)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(metadata: Value) -> Result<Object, String> {
        let original = value!({"apiVersion": "a/v1", "kind": "K", "metadata": {"name": "n", "finalizers": ["a/f"]}});
        let original = Object::conform_metadata(original.as_map().unwrap().clone()).unwrap().0;
        accept(&original, &value!({"apiVersion": "a/v2", "kind": "K", "metadata": metadata}), "a/v2")
    }

    #[test]
    fn a_webhook_can_change_only_labels_and_annotations() {
        let converted = convert(value!({"name": "n", "labels": {"a": "b"}, "generation": 9})).unwrap();
        assert_eq!(*converted.at("metadata"), value!({"name": "n", "finalizers": ["a/f"], "labels": {"a": "b"}}));
    }

    #[test]
    fn another_name_or_a_malformed_label_is_refused() {
        assert_eq!(convert(value!({"name": "m"})).unwrap_err(), "object: must have the same name: n != m");
        let refusal = convert(value!({"name": "n", "labels": {"a b": ""}})).unwrap_err();
        assert!(refusal.starts_with("metadata: metadata.labels: Invalid value"), "{refusal}");
    }
}
