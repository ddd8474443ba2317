//! Serves OpenAPI. A document is built when it is first asked for, off the request threads, and is kept compressed.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use http::HeaderValue;
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_ENCODING, LOCATION, VARY};
use keelson_api::Profile;
use keelson_object::{Map, Status, json, value};
use keelson_openapi::discovery::GroupVersion;
use keelson_openapi::{digest, spec};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::discovery::{Edition, tagged};
use crate::reply::{self, JSON, Response};
use crate::request::{Request, header, media_ranges};

const V2_PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";
/// What clients ask for; an `@` is not valid in a media type, so it is never sent.
const V2_PROTOBUF_ALIAS: &str = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf";

/// The documents of one edition.
pub(super) struct Specs {
    /// Stands for the content of the documents that depend on custom resources. A digest of the content itself would
    /// mean building them all for the index.
    stamp: String,
    built: Mutex<HashMap<String, Arc<OnceCell<Bytes>>>>,
}

impl Default for Specs {
    fn default() -> Self {
        Self { stamp: keelson_registry::new_uid(), built: Mutex::default() }
    }
}

impl Edition {
    /// Serves what is under `/openapi`.
    pub(super) async fn openapi(
        self: Arc<Self>,
        profile: &Profile,
        request: &Request,
        parts: &[&str],
    ) -> Result<Response, Status> {
        match parts {
            ["v2"] => self.v2(profile.clone(), request).await,
            ["v3"] => Ok(self.v3_index()),
            ["v3", path @ ..] => self.v3(profile.clone(), request, path.join("/")).await,
            _ => Ok(reply::no_such_page()),
        }
    }

    async fn v2(self: Arc<Self>, profile: Profile, request: &Request) -> Result<Response, Status> {
        let content_type = match accepted(request, &[JSON, V2_PROTOBUF, V2_PROTOBUF_ALIAS]) {
            Some(JSON) => JSON,
            Some(_) => V2_PROTOBUF,
            None => return Ok(reply::text(406, "")),
        };
        let build = move |edition: &Self| {
            let remote = edition
                .remotes
                .iter()
                .filter_map(|remote| Some((remote.path(), json::parse(remote.catalogue.openapi_v2.as_ref()?).ok()?)));
            let document = spec::v2(&profile, edition.versions(), &remote.collect::<Vec<_>>());
            if content_type == JSON { json::to_vec(&document) } else { spec::v2_protobuf(&document) }
        };
        let tag = digest([&self.specs.stamp, content_type].concat().as_bytes());
        self.serve_spec(request, content_type, &tag, content_type, build).await
    }

    fn v3_index(&self) -> Response {
        let versions = self.versions().map(|version| (version.path(), Some(version)));
        let landmarks = spec::landmarks(self.versions()).into_iter().map(|name| (name, None));
        let local = versions.chain(landmarks).map(|(path, version)| {
            let url = url_of(&path, &self.hash_of(version));
            (path, url.into())
        });
        let remote =
            self.remotes.iter().filter_map(|remote| Some((remote.path(), remote.catalogue.openapi_v3_url.clone()?)));
        let paths: Map = local.chain(remote).map(|(path, url)| (path, value!({"serverRelativeURL": url}))).collect();
        reply::respond(200, JSON, json::to_vec(&value!({"paths": paths})))
    }

    async fn v3(self: Arc<Self>, profile: Profile, request: &Request, path: String) -> Result<Response, Status> {
        let version = self.versions().find(|version| version.path() == path).cloned();
        if version.is_none() && !spec::landmarks(self.versions()).contains(&path) {
            return Ok(reply::no_such_page());
        }
        let (hash, sent) = (self.hash_of(version.as_ref()), request.info.query.text("hash"));
        if !sent.is_empty() && sent != hash {
            let mut moved = reply::text(301, "");
            moved.headers_mut().insert(LOCATION, url_of(&path, &hash).try_into().map_err(Status::internal)?);
            return Ok(moved);
        }
        if accepted(request, &[JSON]).is_none() {
            return Ok(reply::text(406, ""));
        }
        let name = path.clone();
        let build = move |edition: &Self| match &version {
            Some(version) => json::to_vec(&spec::v3(&profile, version)),
            None => json::to_vec(&spec::v3_landmark(&profile, edition.versions(), &name)),
        };
        let mut response = self.serve_spec(request, &path, &hash, JSON, build).await?;
        if !sent.is_empty() {
            response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, immutable"));
        }
        Ok(response)
    }

    /// The versions that this server serves itself.
    fn versions(&self) -> impl Iterator<Item = &GroupVersion> {
        self.groups.iter().flat_map(|group| &group.versions).filter(|version| version.remote.is_none())
    }

    fn hash_of(&self, version: Option<&GroupVersion>) -> String {
        static PROCESS: LazyLock<String> = LazyLock::new(keelson_registry::new_uid);
        let is_built_in =
            version.iter().flat_map(|version| &version.resources).all(|served| served.resource.ty.is_some());
        digest(if is_built_in { &PROCESS } else { &self.specs.stamp }.as_bytes())
    }

    async fn serve_spec(
        self: &Arc<Self>,
        request: &Request,
        key: &str,
        tag: &str,
        content_type: &'static str,
        build: impl FnOnce(&Self) -> Vec<u8> + Send + 'static,
    ) -> Result<Response, Status> {
        let (cell, edition) = (self.specs.built.lock().entry(key.into()).or_default().clone(), self.clone());
        let compress = move || {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder
                .write_all(&build(&edition))
                .and_then(|()| encoder.finish())
                .map(|bytes| Bytes::from(bytes.into_boxed_slice()))
        };
        let compressed = cell.get_or_try_init(|| blocking(compress)).await?.clone();
        if reply::takes_gzip(&request.head.headers) {
            let mut response = tagged(request, tag, content_type, compressed);
            response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            response.headers_mut().append(VARY, HeaderValue::from_static("Accept-Encoding"));
            return Ok(response);
        }
        let expand = move || {
            let mut plain = Vec::new();
            GzDecoder::new(&compressed[..]).read_to_end(&mut plain).map(|_| plain.into())
        };
        Ok(tagged(request, tag, content_type, blocking(expand).await?))
    }
}

/// The offer that the client likes best.
fn accepted(request: &Request, offers: &[&'static str]) -> Option<&'static str> {
    let ranges = media_ranges(header(&request.head.headers, ACCEPT));
    ranges.iter().find_map(|range| offers.iter().copied().find(|offer| range.covers(offer)))
}

fn url_of(path: &str, hash: &str) -> String {
    format!("/openapi/v3/{path}?hash={hash}")
}

async fn blocking(work: impl FnOnce() -> std::io::Result<Bytes> + Send + 'static) -> Result<Bytes, Status> {
    tokio::task::spawn_blocking(work).await.map_err(Status::internal)?.map_err(Status::internal)
}
