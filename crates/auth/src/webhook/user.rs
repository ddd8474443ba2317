//! A client for keelson's own commands, from a user's kubeconfig.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use keelson_object::{Quoted, Value};

use super::Endpoint;
use crate::config_file::{self, Field};

const TIMEOUT: Duration = Duration::from_secs(70);
const MAX_RESPONSE_BYTES: usize = 256 << 20;

/// Calls an API server as the user of one context.
pub struct UserClient {
    endpoint: Endpoint,
    namespace: String,
}

impl UserClient {
    /// Uses `context`, or else the first current one. The first file that defines it must hold its cluster and user.
    pub fn load(files: &[PathBuf], context: Option<&str>) -> Result<Self, String> {
        let read = |file| config_file::load(file, |root| Ok((file, root.value.clone())));
        let documents = files.iter().map(PathBuf::as_path).map(read).collect::<Result<Vec<_>, _>>()?;
        let mut current = documents.iter().map(|(_, document)| document.text_at("current-context"));
        let name = context.or_else(|| current.find(|name| !name.is_empty()));
        let name = name.ok_or("no kubeconfig has a current context; give --kubeconfig or --context")?;
        for (file, document) in &documents {
            let contexts = document.at("contexts").items();
            let Some(found) = contexts.iter().find(|context| context.text_at("name") == name) else { continue };
            let mut chosen = document.as_map().cloned().unwrap_or_default();
            chosen.insert("current-context", name);
            let endpoint = Endpoint::read_once(file, &Field::root(&Value::from(chosen)));
            let namespace = Some(found.at("context").text_at("namespace")).filter(|name| !name.is_empty());
            let endpoint = endpoint.map_err(|why| format!("{file:?}: {why}"))?;
            return Ok(Self { endpoint, namespace: namespace.unwrap_or("default").into() });
        }
        Err(format!("no kubeconfig has the context {}; see kubectl config get-contexts", Quoted(name)))
    }

    /// The context's namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Sends JSON to a path, once, and reads the whole answer.
    pub async fn send(&self, method: &str, path: &str, body: Vec<u8>) -> Result<http::Response<Bytes>, String> {
        let Endpoint { client, url, authorization } = &self.endpoint;
        let mut request = http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", url.to_string().trim_end_matches('/')))
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/json");
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, &*authorization.get());
        }
        let request = request.body(body.into()).map_err(|why| why.to_string())?;
        let server = url.host().unwrap_or_default();
        match tokio::time::timeout(TIMEOUT, client.fetch(request, MAX_RESPONSE_BYTES)).await {
            Ok(answer) => answer.map_err(|why| format!("no answer from the server at {server}: {why}")),
            Err(_) => Err(format!("the server at {server} did not answer in time")),
        }
    }
}
