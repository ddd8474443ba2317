//! Serves discovery. Its documents are built on first use, and again when what is served has changed.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use http::HeaderValue;
use http::header::{ACCEPT, CACHE_CONTROL, ETAG, IF_NONE_MATCH, VARY};
use keelson_api::{Object, Profile};
use keelson_controllers::{Remote, Remotes, priorities};
use keelson_object::{Status, Text, Value, json, value};
use keelson_openapi::discovery::{self, Group, GroupVersion, RemoteResources, Served};
use keelson_registry::decode::Format;
use keelson_registry::{Catalog, Collection, Registry};

use super::openapi::Specs;
use crate::reply::{self, JSON, Offer, Response, Style};
use crate::request::{MediaRange, Request, header, media_ranges};

/// The versions and encodings of aggregated discovery.
const AGGREGATED: [(&str, Format, &str); 6] = [
    ("v2", Format::Json, "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"),
    ("v2", Format::Yaml, "application/yaml;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"),
    ("v2", Format::Protobuf, "application/vnd.kubernetes.protobuf;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"),
    ("v2beta1", Format::Json, "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList"),
    ("v2beta1", Format::Yaml, "application/yaml;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList"),
    (
        "v2beta1",
        Format::Protobuf,
        "application/vnd.kubernetes.protobuf;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList",
    ),
];
const AGGREGATED_GROUP: &str = "apidiscovery.k8s.io";
const OTHER_PATHS: [&str; 12] = [
    "/api",
    "/apis",
    "/apis/",
    "/healthz",
    "/livez",
    "/metrics",
    "/metrics/slis",
    "/openapi/v2",
    "/openapi/v3",
    "/openapi/v3/",
    "/readyz",
    "/version",
];

pub(crate) struct Documents {
    /// The host and port by which clients know the server.
    pub(super) address: String,
    current: ArcSwapOption<Edition>,
}

/// The documents for one state of the catalog.
pub(super) struct Edition {
    address: String,
    catalog: Arc<Catalog>,
    pub remotes: Arc<Vec<Remote>>,
    pub groups: Vec<Group>,
    pub specs: Specs,
    profile: Profile,
    /// For `/api` and `/apis` in each encoding: its digest and the document.
    aggregated: [[OnceLock<(String, Bytes)>; AGGREGATED.len()]; 2],
}

/// A document under its ETag, or 304 if the client has it.
pub(super) fn tagged(request: &Request, tag: &str, content_type: &'static str, document: Bytes) -> Response {
    let tag = format!("\"{tag}\"");
    let known = header(&request.head.headers, IF_NONE_MATCH).split(',').any(|sent| sent.trim() == tag);
    let mut response = if known {
        reply::respond(304, content_type, Bytes::new())
    } else {
        reply::respond(200, content_type, document)
    };
    response.headers_mut().extend(tag.try_into().ok().map(|tag| (ETAG, tag)));
    response.headers_mut().insert(VARY, HeaderValue::from_static("Accept"));
    response
}

impl Documents {
    pub fn new(address: String) -> Self {
        Self { address, current: ArcSwapOption::empty() }
    }

    pub(super) fn current(&self, registry: &Registry, remotes: &Remotes) -> Arc<Edition> {
        let (catalog, remotes) = (registry.catalog(), remotes.all());
        self.current
            .load_full()
            .filter(|edition| Arc::ptr_eq(&edition.catalog, &catalog) && Arc::ptr_eq(&edition.remotes, &remotes))
            .unwrap_or_else(|| {
                let served = catalog.collections().iter().map(|collection| Served {
                    resource: collection.resource().clone(),
                    stored_as: stored_as(collection),
                    priorities: priorities(collection.resource()).unwrap_or((i32::MAX, 0)),
                });
                let groups = discovery::groups(served, remotes.iter().map(remote_version));
                let edition = Arc::new(Edition {
                    address: self.address.clone(),
                    catalog,
                    remotes,
                    groups,
                    specs: Specs::default(),
                    profile: registry.profile().clone(),
                    aggregated: Default::default(),
                });
                self.current.store(Some(edition.clone()));
                edition
            })
    }
}

fn stored_as(collection: &Collection) -> Text {
    let version = collection.stored_api_version().clone();
    let is_told =
        collection.resource().ty.is_some() || collection.siblings().any(|one| one.resource().api_version == version);
    if is_told { version } else { Text::default() }
}

fn remote_version(remote: &Remote) -> GroupVersion {
    GroupVersion {
        version: remote.version.clone(),
        api_version: format!("{}/{}", remote.group, remote.version).into(),
        priorities: remote.priorities,
        resources: Vec::new(),
        remote: Some(RemoteResources {
            listed: remote.catalogue.resources.clone(),
            is_current: remote.catalogue.is_current,
        }),
    }
}

impl Edition {
    /// Serves `/` and what is under `/api` and `/apis`.
    pub fn discover(&self, request: &Request, parts: &[&str]) -> Result<Response, Status> {
        if let ([root @ ("api" | "apis")], Some(encoding)) = (parts, aggregated_encoding(request, &self.profile)) {
            return Ok(self.aggregated(request, *root == "api", encoding));
        }
        let group = |name: &str| self.groups.iter().find(|group| group.name == name);
        let version =
            |name, version: &str| Some(group(name)?.versions.iter().find(|known| known.version == version)?.document());
        let document: Option<Object> = match *parts {
            [""] => {
                return Ok(reply::respond(200, JSON, json::indent(&json::to_vec(&value!({"paths": (self.paths())})))));
            }
            ["api"] => Some(discovery::core_versions(&self.address)),
            ["api", wanted] => Some(version("", wanted).ok_or_else(Status::no_route)?),
            ["apis"] => Some(discovery::group_list(&self.groups)),
            ["apis", name] => group(name).map(Group::document),
            ["apis", name, wanted] if !name.is_empty() => version(name, wanted),
            _ => None,
        };
        let Some(document) = document else { return not_served(&self.groups, parts.get(1).copied()) };
        let style = Style::negotiate(&request.head.headers, &request.info.query, Offer::PLAIN)?;
        Ok(reply::respond(200, style.content_type(), reply::encode(style, &document)))
    }

    fn aggregated(&self, request: &Request, core: bool, encoding: usize) -> Response {
        let (version, format, content_type) = AGGREGATED[encoding];
        let (tag, document) = self.aggregated[usize::from(core)][encoding].get_or_init(|| {
            let mut document = discovery::aggregated(self.groups.iter().filter(|group| group.name.is_empty() == core));
            // The versions have the same fields.
            document.set_type(&format!("{AGGREGATED_GROUP}/{version}"), "APIGroupDiscoveryList");
            let encoded = reply::encode(Style { format, ..Style::JSON }, &document);
            (keelson_openapi::digest(&encoded), encoded.into())
        });
        let mut response = tagged(request, tag, content_type, document.clone());
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public"));
        response
    }

    fn paths(&self) -> Value {
        let mut paths = OTHER_PATHS.map(String::from).to_vec();
        for group in &self.groups {
            let root = if group.name.is_empty() {
                "/api".into()
            } else {
                paths.push_mut(format!("/apis/{}", group.name)).clone()
            };
            paths.extend(group.versions.iter().map(|version| format!("{root}/{}", version.version)));
        }
        paths.sort();
        paths.into()
    }
}

/// Within a built-in group, a miss is an API error; anywhere else it is a web server's.
fn not_served(groups: &[Group], group: Option<&str>) -> Result<Response, Status> {
    let mut versions =
        groups.iter().filter(|known| Some(known.name.as_str()) == group).flat_map(|known| &known.versions);
    let built_in = versions.any(|version| version.resources.iter().any(|served| served.resource.ty.is_some()));
    if built_in { Err(Status::no_route()) } else { Ok(reply::no_such_page()) }
}

/// The position in [`AGGREGATED`] of what the client wants most, unless that is the classic form.
fn aggregated_encoding(request: &Request, profile: &Profile) -> Option<usize> {
    let is_aggregated = |range: &MediaRange<'_>| {
        let [group, version, kind] = ["g", "v", "as"].map(|name| range.parameter(name));
        [group, kind] == [AGGREGATED_GROUP, "APIGroupDiscoveryList"]
            && AGGREGATED.iter().any(|row| row.0 == version)
            && profile.serves(&format!("{group}/{version}"), "")
    };
    let ranges = media_ranges(header(&request.head.headers, ACCEPT));
    let first = ranges
        .iter()
        .find(|range| is_aggregated(range) || range.parameter("as").is_empty())
        .filter(|range| is_aggregated(range))?;
    AGGREGATED.iter().position(|(version, _, content_type)| {
        *version == first.parameter("v") && content_type.split(';').next() == Some(first.media_type)
    })
}
