//! What an aggregated server says that it serves: its discovery and its OpenAPI.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join3;
use keelson_object::{Text, Value, json, value};
use keelson_registry::Webhook;

use super::Remote;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 32 << 20;

/// The documents of one aggregated group and version.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalogue {
    /// Its resources as aggregated discovery lists them.
    pub resources: Vec<Value>,
    /// Whether the server confirmed them when it was last asked.
    pub is_current: bool,
    /// The server's OpenAPI v2 document, if it has one.
    pub openapi_v2: Option<Bytes>,
    /// Where the server has its OpenAPI v3 document for this group and version, if it has one.
    pub openapi_v3_url: Option<Text>,
}

/// A GET of the aggregator's own. The error starts with the URL.
pub(super) async fn get(backend: &Webhook, path: &str) -> Result<Bytes, String> {
    let request = http::Request::get("/").header("accept", "application/json");
    let request = request.header("x-remote-user", "system:kube-aggregator").header("x-remote-group", "system:masters");
    let mut request = request.body(Bytes::new()).map_err(|why| why.to_string())?;
    backend.aim(&mut request, path).await.map_err(|why| format!("{path}: {why}"))?;
    let url = request.uri().to_string();
    let failed = |why: &dyn std::fmt::Display| format!("{url}: {why}");
    let answer =
        tokio::time::timeout(TIMEOUT, backend.client().map_err(|why| failed(&why))?.fetch(request, MAX_DOCUMENT_BYTES))
            .await;
    match answer.map_err(|_| failed(&"context deadline exceeded"))?.map_err(|why| failed(&why))? {
        answer if answer.status().is_success() => Ok(answer.into_body()),
        answer => Err(failed(&format_args!("bad status from {url}: {}", answer.status().as_u16()))),
    }
}

impl Catalogue {
    pub(super) async fn fetch(remote: &Remote) -> Result<Self, String> {
        let (backend, path) = (&remote.backend, remote.path());
        let root = format!("/{path}");
        let (list, v2, v3_index) =
            join3(get(backend, &root), get(backend, "/openapi/v2"), get(backend, "/openapi/v3")).await;
        let list = json::parse(&list?).map_err(|why| why.to_string())?;
        let v3_index = v3_index.ok().and_then(|index| json::parse(&index).ok()).unwrap_or_default();
        let v3_url = v3_index.at("paths").at(&path).at("serverRelativeURL").as_str();
        let openapi_v3_url =
            v3_url.filter(|url| url.split('?').next() == Some(&format!("/openapi/v3/{path}"))).map(Text::from);
        Ok(Self {
            resources: nested(list.at("resources").items()),
            is_current: true,
            openapi_v2: v2.ok(),
            openapi_v3_url,
        })
    }

    pub(super) fn stale(&self) -> Self {
        Self { is_current: false, ..self.clone() }
    }
}

/// Classic discovery lists `things` and `things/status` side by side; the aggregated form nests them.
fn nested(classic: &[Value]) -> Vec<Value> {
    let kind = |entry: &Value| value!({"group": (entry.at("group")), "version": (entry.at("version")), "kind": (entry.at("kind"))});
    let mut by_name = BTreeMap::<&str, (Option<&Value>, Vec<&Value>)>::new();
    for entry in classic {
        match entry.at("name").as_str().unwrap_or_default() {
            name if !name.contains('/') => by_name.entry(name).or_default().0 = Some(entry),
            name => by_name.entry(name.split('/').next().unwrap_or_default()).or_default().1.push(entry),
        }
    }
    let subresource = |entry: &&Value| {
        let name = entry.at("name").as_str().and_then(|name| name.split_once('/')).map(|parts| parts.1);
        value!({"subresource": name, "responseKind": (kind(entry)), "verbs": (entry.at("verbs"))})
    };
    let resource = |(name, (main, below)): (&str, (Option<&Value>, Vec<&Value>))| {
        let namespaced =
            main.or(below.first().copied()).is_some_and(|entry| entry.at("namespaced").as_bool() == Some(true));
        let main = main.unwrap_or(&Value::Null);
        value!({
            "resource": name, "responseKind": (kind(main)), "scope": (if namespaced { "Namespaced" } else { "Cluster" }),
            "singularResource": (main.at("singularName")), "verbs": (main.at("verbs")), "shortNames": (main.at("shortNames")),
            "categories": (main.at("categories")), "subresources": (below.iter().map(subresource).collect::<Value>()),
        })
    };
    // One entry that is not of the right shape must not spoil the document for every group.
    let ty = &keelson_api::apidiscovery::v2::API_RESOURCE_DISCOVERY;
    by_name
        .into_iter()
        .filter_map(|entry| Some(keelson_api::Object::conform(ty, &resource(entry)).ok()?.0.into_value()))
        .collect()
}
