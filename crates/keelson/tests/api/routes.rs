//! Every route is closed to those without rights. The routes come from the server's own index, discovery and OpenAPI.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use keelson_object::Value;
use keelson_testkit::Reply;

use crate::start;

const METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"];
const PUBLIC: [&str; 5] = ["/healthz", "/livez", "/readyz", "/version", "/version/"];
const ABOUT_ONESELF: [&str; 3] = [
    "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
];

async fn send(client: &kube::Client, method: &str, path: &str) -> Result<Reply> {
    Reply::fetch(client, http::Request::builder().method(method).uri(path).body(Vec::new())?).await
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_list().into_iter().flatten()
}

/// The paths that tell what the server offers, and all other paths.
async fn routes(admin: &kube::Client) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
    let index = send(admin, "GET", "/").await?.body;
    let (mut discovery, mut others) = (BTreeSet::new(), BTreeSet::from(["/".to_owned(), "/unknown".to_owned()]));
    for path in items(index.at("paths")).filter_map(Value::as_str) {
        if !path.starts_with("/api") && !path.starts_with("/openapi") {
            others.insert(path.into());
            continue;
        }
        discovery.insert(path.to_owned());
        if path.starts_with("/openapi") {
            continue;
        }
        for resource in items(send(admin, "GET", path).await?.body.at("resources")) {
            let name = resource.at("name").as_str().context("a resource has a name")?;
            let one = name.split_once('/').map_or(format!("{name}/x"), |(plural, part)| format!("{plural}/x/{part}"));
            for prefix in ["", "/namespaces/default", "/watch"] {
                others.insert(format!("{path}{prefix}/{one}"));
                if !name.contains('/') {
                    others.extend([format!("{path}{prefix}/{name}"), format!("{path}{prefix}/{name}?watch=1")]);
                }
            }
        }
    }
    Ok((discovery, others))
}

#[tokio::test]
async fn only_the_public_routes_answer_those_without_rights() -> Result<()> {
    let server = start().await?;
    let (discovery, others) = routes(&server.client("admin").await?).await?;
    assert!(discovery.len() > 30 && others.contains("/api/v1/namespaces/default/pods/x/eviction"), "{discovery:?}");
    let mut wrong = Vec::new();
    for token in ["", "alice"] {
        let client = server.client(token).await?;
        for (path, method) in discovery.iter().chain(&others).flat_map(|path| METHODS.map(|method| (path, method))) {
            let bare = path.split('?').next().unwrap_or_default();
            let is_open = match method {
                "GET" => PUBLIC.contains(&bare) || !token.is_empty() && discovery.contains(path),
                "POST" => !token.is_empty() && ABOUT_ONESELF.iter().any(|own| is_route_of(bare, own)),
                _ => false,
            };
            let code = send(&client, method, path).await?.code;
            if is_open == (code == 403) {
                wrong.push(format!("{token:?} {method} {path}: {code}"));
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
    Ok(())
}

/// Whether a path asks to create the resource at `own`. The right to do so holds in any namespace and for any name.
fn is_route_of(path: &str, own: &str) -> bool {
    path.replace("/namespaces/default", "").trim_end_matches("/x") == own
}
