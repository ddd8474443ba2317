//! What outlives a kill.

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, PostParams, WatchParams};
use kube::{Api, ResourceExt};

use crate::client::{config_map, describe};
use crate::start;

#[tokio::test]
async fn acknowledged_writes_and_their_history_outlive_a_kill() -> Result<()> {
    let mut server = start().await?;
    let maps: Api<ConfigMap> = Api::default_namespaced(server.client("admin").await?);
    let first = maps.create(&PostParams::default(), &config_map("gone", "1")).await?;
    let kept = maps.create(&PostParams::default(), &config_map("kept", "2")).await?;
    maps.delete("gone", &DeleteParams::default()).await?;

    server.restart().await?;
    let maps: Api<ConfigMap> = Api::default_namespaced(server.client("admin").await?);
    assert_eq!(maps.get_opt("gone").await?, None);
    assert_eq!(maps.get("kept").await?, kept);

    let events = maps.watch(&WatchParams::default(), &first.resource_version().unwrap()).await?;
    maps.create(&PostParams::default(), &config_map("later", "3")).await?;
    let seen: Vec<_> = events.take(3).map_ok(describe).try_collect().await?;
    assert_eq!(seen, ["ADDED kept", "DELETED gone", "ADDED later"]);
    Ok(())
}
