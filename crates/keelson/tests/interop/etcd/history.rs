//! History from what etcd still holds.

use std::process::Command;

use anyhow::Result;
use keelson_object::{Value, value};
use keelson_testkit::{Server, until};

use super::cluster;
use crate::KEELSON;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

async fn changes(server: &Server) -> Result<Vec<String>> {
    let history = server.send("GET", "/apis/history.keelson/v1/namespaces/default/configmaps/a", &Value::Null).await?;
    Ok(history.body.at("items").items().iter().map(|item| item.text_at("change").to_owned()).collect())
}

#[tokio::test]
async fn history_reaches_back_to_the_last_compaction_and_has_no_authors() -> Result<()> {
    let etcd = cluster(1).await?;
    let mut server = Server::start(KEELSON, &[etcd.flag(), "--history".into()]).await?;
    let (map, path) =
        (|name: &str, text: &str| value!({"metadata": {"name": name}, "data": {"k": text}}), format!("{MAPS}/a"));
    server.expect(201, "POST", MAPS, &map("a", "one")).await?;
    server.expect(201, "POST", MAPS, &map("ab", "other")).await?;
    server.expect(200, "PUT", &path, &map("a", "two")).await?;
    server.expect(200, "DELETE", &path, &Value::Null).await?;
    assert_eq!(changes(&server).await?, ["Created", "Updated", "Deleted"]);
    let output =
        Command::new(KEELSON).args(["history", "cm/a"]).env("KUBECONFIG", server.kubeconfig("admin")?).output()?;
    let text = String::from_utf8(output.stdout)?;
    assert!(text.contains("Updated  time and author unknown") && text.contains("+   k: two"), "{text}");

    server.expect(201, "POST", MAPS, &map("a", "three")).await?;
    server.expect(200, "PUT", &path, &map("a", "four")).await?;
    server.restart_with("--etcd-compaction-interval=100ms").await?;
    until("only the current version is left", async || Ok((changes(&server).await? == ["Updated"]).then_some(()))).await
}
