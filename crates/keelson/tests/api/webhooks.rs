//! What scenarios cannot show of webhooks, since it takes a service that answers.

use std::fs;

use anyhow::Result;
use keelson_object::{Value, value};
use keelson_testkit::{Mock, Server, until};

use crate::requests::{Gate, MAPS, create, get, named};
use crate::{KEELSON, start};

#[tokio::test]
async fn a_webhook_is_shown_the_credentials_that_are_named_after_it() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (_, pair) = keelson_net::issue::Authority::generate("client", std::time::Duration::from_hours(1))?;
    fs::write(folder.path().join("pair.pem"), pair.certificate + &pair.key)?;
    let ours = value!({"token": "ours", "client-certificate": "pair.pem", "client-key": "pair.pem"});
    let users =
        value!({"users": [{"name": "*.example.com", "user": {"token": "theirs"}}, {"name": "*", "user": ours}]});
    let (kubeconfig, file) = (folder.path().join("users"), folder.path().join("admission"));
    fs::write(&kubeconfig, users.to_string())?;
    let version = "apiserver.config.k8s.io/v1";
    let settings = value!({"apiVersion": version, "kind": "WebhookAdmissionConfiguration", "kubeConfigFile": (kubeconfig.display().to_string())});
    let plugins = value!([{"name": "ValidatingAdmissionWebhook", "configuration": settings}]);
    fs::write(
        &file,
        value!({"apiVersion": version, "kind": "AdmissionConfiguration", "plugins": plugins}).to_string(),
    )?;

    let server = Server::start(KEELSON, &[format!("--admission-control-config-file={}", file.display())]).await?;
    let gate = Gate::install(&server).await?;
    gate.open();
    create(&server, MAPS, named("a")).await?;
    let call = &gate.mock.received()[0];
    assert_eq!((call.headers["authorization"].to_str()?, call.has_certificate), ("Bearer ours", true));
    Ok(())
}

/// `size` in v1 is `width` in v2.
async fn convert(review: Value) -> Value {
    let request = review.at("request");
    let converted = request.at("objects").items().iter().map(|object| {
        let (from, to) = if request.text_at("desiredAPIVersion").ends_with("v2") { ("size", "width") } else { ("width", "size") };
        let kept = value!({"apiVersion": (request.at("desiredAPIVersion")), "kind": "Box", "metadata": (object.at("metadata"))});
        let mut kept = kept.as_map().cloned().unwrap_or_default();
        kept.insert(to, object.at(from));
        Value::from(kept)
    });
    let response = value!({"uid": (request.at("uid")), "result": {"status": "Success"}, "convertedObjects": (converted.collect::<Value>())});
    value!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response})
}

#[tokio::test]
async fn a_conversion_webhook_serves_the_other_version_and_is_not_needed_for_the_stored_one() -> Result<()> {
    let (server, mock) = (start().await?, Mock::start(convert)?);
    let version = |name: &str| {
        let schema = value!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        value!({"name": name, "served": true, "storage": (name == "v1"), "schema": schema})
    };
    let definition = value!({"metadata": {"name": "boxes.example.com"}, "spec": {
        "group": "example.com", "scope": "Cluster", "names": {"plural": "boxes", "kind": "Box"},
        "versions": [(version("v1")), (version("v2"))],
        "conversion": {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": (mock.client_config())}},
    }});
    create(&server, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition).await?;
    let boxes = "/apis/example.com/v2/boxes";
    until("it is served", async || Ok((get(&server, "admin", boxes).await?.code == 200).then_some(()))).await?;
    create(
        &server,
        boxes,
        value!({"apiVersion": "example.com/v2", "kind": "Box", "metadata": {"name": "a"}, "width": 3}),
    )
    .await?;
    assert_eq!(get(&server, "admin", boxes).await?.body.at("items").items()[0].at("width").as_int(), Some(3));
    drop(mock);
    assert_eq!(get(&server, "admin", "/apis/example.com/v1/boxes/a").await?.body.at("size").as_int(), Some(3));
    until("the webhook is missed", async || Ok((get(&server, "admin", boxes).await?.code == 500).then_some(()))).await
}
