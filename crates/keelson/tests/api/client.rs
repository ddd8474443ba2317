//! A real client, the `kube` crate, at its everyday work.

use anyhow::Result;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, ObjectMeta, PostParams, WatchEvent, WatchParams};
use kube::{Api, Discovery, ResourceExt};

use crate::start;

pub fn config_map(name: &str, value: &str) -> ConfigMap {
    let metadata = ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() };
    ConfigMap { metadata, data: Some([("k".into(), value.into())].into()), ..ConfigMap::default() }
}

/// An event as `ADDED a`.
pub fn describe(event: WatchEvent<ConfigMap>) -> String {
    match event {
        WatchEvent::Added(map) => format!("ADDED {}", map.name_any()),
        WatchEvent::Modified(map) => format!("MODIFIED {}", map.name_any()),
        WatchEvent::Deleted(map) => format!("DELETED {}", map.name_any()),
        WatchEvent::Bookmark(bookmark) => format!("BOOKMARK {:?}", bookmark.metadata.annotations),
        WatchEvent::Error(status) => format!("ERROR {}", status.code),
    }
}

#[tokio::test]
async fn every_resource_that_discovery_offers_can_be_listed() -> Result<()> {
    let server = start().await?;
    let client = server.client("admin").await?;
    let discovery = Discovery::new(client.clone()).run().await?;
    let resources =
        discovery.groups().flat_map(|group| group.versions().flat_map(|version| group.versioned_resources(version)));
    // Component statuses are left out: listing them dials the scheduler's and the controller manager's ports.
    let watchable: Vec<_> = resources.filter(|(_, abilities)| abilities.supports_operation("watch")).collect();
    assert!(watchable.len() > 50, "only {} resources are served", watchable.len());
    for (resource, _) in watchable {
        let list =
            Api::<kube::api::DynamicObject>::all_with(client.clone(), &resource).list(&ListParams::default()).await?;
        assert_eq!(list.types.kind, format!("{}List", resource.kind));
    }
    Ok(())
}

#[tokio::test]
async fn racing_increments_all_count() -> Result<()> {
    let server = start().await?;
    let maps: Api<ConfigMap> = Api::default_namespaced(server.client("admin").await?);
    maps.create(&PostParams::default(), &config_map("counter", "0")).await?;
    let increment = async || loop {
        let found = maps.get("counter").await?;
        let count: u32 = found.data.as_ref().map_or("", |data| &data["k"]).parse()?;
        let next = ConfigMap { metadata: found.metadata, ..config_map("counter", &(count + 1).to_string()) };
        match maps.replace("counter", &PostParams::default(), &next).await {
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            done => return anyhow::Ok(done?),
        }
    };
    try_join_all((0..20).map(|_| increment())).await?;
    assert_eq!(maps.get("counter").await?.data, config_map("counter", "20").data);
    Ok(())
}

#[tokio::test]
async fn a_list_of_many_chunks_arrives_whole() -> Result<()> {
    let server = start().await?;
    let maps: Api<ConfigMap> = Api::default_namespaced(server.client("admin").await?);
    let sent: Vec<_> = (0..40).map(|number| config_map(&format!("m{number:02}"), &"x".repeat(20_000))).collect();
    try_join_all(sent.iter().map(async |map| maps.create(&PostParams::default(), map).await)).await?;
    let listed = maps.list(&ListParams::default()).await?;
    assert!(
        listed.iter().map(|map| (map.name_any(), &map.data)).eq(sent.iter().map(|map| (map.name_any(), &map.data)))
    );
    Ok(())
}

#[tokio::test]
async fn a_streaming_list_marks_the_end_of_its_state_and_carries_on() -> Result<()> {
    let server = start().await?;
    let maps: Api<ConfigMap> = Api::default_namespaced(server.client("admin").await?);
    maps.create(&PostParams::default(), &config_map("before", "")).await?;
    let events = maps.watch(&WatchParams::streaming_lists(), "").await?;
    maps.create(&PostParams::default(), &config_map("after", "")).await?;
    let seen: Vec<_> = events.take(3).map_ok(describe).try_collect().await?;
    assert_eq!(seen, ["ADDED before", r#"BOOKMARK {"k8s.io/initial-events-end": "true"}"#, "ADDED after"]);
    Ok(())
}

#[tokio::test]
async fn the_condition_of_a_flow_schema_is_applied() -> Result<()> {
    let server = start().await?;
    let schemas: Api<k8s_openapi::api::flowcontrol::v1::FlowSchema> = Api::all(server.client("admin").await?);
    let entry = keelson_testkit::until("the schema has a status", async || {
        let entries = schemas.get("exempt").await?.metadata.managed_fields.unwrap_or_default();
        Ok(entries.into_iter().find(|entry| entry.subresource.is_some()))
    });
    assert_eq!(entry.await?.operation.as_deref(), Some("Apply"));
    Ok(())
}

#[tokio::test]
async fn applying_an_empty_list_again_changes_nothing() -> Result<()> {
    let server = start().await?;
    let roles = Api::<k8s_openapi::api::rbac::v1::Role>::default_namespaced(server.client("admin").await?);
    let role = k8s_openapi::serde_json::json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "r"}, "rules": []});
    let (params, patch) = (kube::api::PatchParams::apply("test"), kube::api::Patch::Apply(role));
    let (first, second) = (roles.patch("r", &params, &patch).await?, jiff::Timestamp::now().as_second());
    keelson_testkit::until("the next second", async || Ok((jiff::Timestamp::now().as_second() > second).then_some(())))
        .await?;
    assert_eq!(roles.patch("r", &params, &patch).await?.resource_version(), first.resource_version());
    Ok(())
}
