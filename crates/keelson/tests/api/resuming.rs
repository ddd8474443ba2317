//! Watches and pages that begin before the server's start, or before their resource was redefined.

use anyhow::{Context, Result};
use futures_util::{AsyncBufReadExt, StreamExt, TryStreamExt};
use keelson_object::{Value, json, value};
use keelson_testkit::{Server, until};

use crate::requests::{MAPS, create, get, named};
use crate::start;

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const BOXES: &str = "/apis/example.com/v1/boxes";

/// The type, the name and the `size` of the first events after an object or a list.
async fn events(server: &Server, path: &str, query: &str, after: &Value, count: usize) -> Result<Vec<String>> {
    let version = after.at("metadata").text_at("resourceVersion");
    let request = http::Request::get(format!("{path}?watch=1&timeoutSeconds=60&resourceVersion={version}&{query}"));
    let stream = server.client("admin").await?.request_stream(request.body(Vec::new())?).await?;
    let lines: Vec<_> = stream.lines().take(count).try_collect().await?;
    let describe = |event: Value| {
        let object = event.at("object");
        let size = object.at("size").as_int().map(|size| format!(" {size}")).unwrap_or_default();
        format!("{} {}{size}", event.text_at("type"), object.at("metadata").text_at("name"))
    };
    lines.iter().map(|line| Ok(describe(json::parse(line.as_bytes())?))).collect()
}

#[tokio::test]
async fn a_filtered_watch_and_a_page_carry_on_after_a_clean_stop_and_after_a_kill() -> Result<()> {
    let mut server = start().await?;
    let labelled = |name: &str, team: &str| value!({"metadata": {"name": name, "labels": {"team": team}}});
    create(&server, MAPS, labelled("a", "red")).await?;
    create(&server, MAPS, labelled("b", "blue")).await?;
    let page = get(&server, "admin", &format!("{MAPS}?limit=1")).await?.body;
    server.expect(200, "PUT", &format!("{MAPS}/a"), &labelled("a", "blue")).await?;
    server.expect(200, "PUT", &format!("{MAPS}/b"), &labelled("b", "red")).await?;
    server.ask_to_stop()?;
    server.exit_status().await?;
    server.restart().await?;
    server.expect(200, "DELETE", &format!("{MAPS}/b"), &Value::Null).await?;
    server.restart().await?;

    let seen = events(&server, MAPS, "labelSelector=team%3Dred", &page, 3).await?;
    assert_eq!(seen, ["DELETED a", "ADDED b", "DELETED b"]);
    let rest = get(&server, "admin", &format!("{MAPS}?continue={}", page.at("metadata").text_at("continue"))).await?;
    let last = rest.body.at("items").items().first().context("no second page")?;
    assert_eq!(last.at("metadata").at("labels").text_at("team"), "blue");

    // Nothing has happened to this resource since, or ever.
    let templates = "/api/v1/namespaces/default/podtemplates";
    let template =
        value!({"metadata": {"name": "t"}, "template": {"spec": {"containers": [{"name": "c", "image": "i"}]}}});
    create(&server, templates, template).await?;
    assert_eq!(events(&server, templates, "", &page, 1).await?, ["ADDED t"]);
    Ok(())
}

fn definition(versions: &[&str], size: Value) -> Value {
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"size": size}}});
    let version = |name: &&str| value!({"name": (*name), "served": true, "storage": (Some(name) == versions.last()), "schema": (&schema)});
    let versions: Value = versions.iter().map(version).collect();
    value!({"group": "example.com", "scope": "Cluster", "names": {"plural": "boxes", "kind": "Box"}, "versions": versions})
}

#[tokio::test]
async fn a_watch_resumes_from_before_a_change_of_schema_and_of_the_stored_version() -> Result<()> {
    let (mut server, path) = (start().await?, format!("{DEFINITIONS}/boxes.example.com"));
    let spec = definition(&["v1"], value!({"type": "integer"}));
    create(&server, DEFINITIONS, value!({"metadata": {"name": "boxes.example.com"}, "spec": spec})).await?;
    let served = async |path| {
        until(path, async || Ok(Some(get(&server, "admin", path).await?).filter(|reply| reply.code == 200))).await
    };
    let before = served(BOXES).await?.body;
    let boxed =
        |name| value!({"apiVersion": "example.com/v1", "kind": "Box", "metadata": (named(name).at("metadata"))});
    create(&server, BOXES, boxed("a")).await?;

    let metadata = get(&server, "admin", &path).await?.body.at("metadata").clone();
    let spec = definition(&["v1", "v2"], value!({"type": "integer", "default": 7}));
    server.expect(200, "PUT", &path, &value!({"metadata": metadata, "spec": spec})).await?;
    served("/apis/example.com/v2/boxes").await?;
    create(&server, BOXES, boxed("b")).await?;
    server.expect(200, "DELETE", &format!("{BOXES}/a"), &Value::Null).await?;

    let expected = ["ADDED a 7", "ADDED b 7", "DELETED a 7"];
    assert_eq!(events(&server, BOXES, "", &before, 3).await?, expected);
    server.restart().await?;
    assert_eq!(events(&server, "/apis/example.com/v2/boxes", "", &before, 3).await?, expected);
    Ok(())
}
