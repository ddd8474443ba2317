//! OpenAPI: one v2 document for the whole API, and one v3 document for each group and version.

mod gnostic;
mod landmarks;
mod operations;
mod paths;
mod schemas;

pub use gnostic::v2_protobuf;
use keelson_api::Profile;
use keelson_kinds::Dialect;
use keelson_object::{Map, Value, json, value};
use paths::Path;
use schemas::Schemas;

use crate::discovery::GroupVersion;

/// The OpenAPI v2 document. `remote` has the path of each remote version, with the document of its server.
pub fn v2<'a>(
    profile: &Profile,
    versions: impl Iterator<Item = &'a GroupVersion>,
    remote: &[(String, Value)],
) -> Value {
    let versions: Vec<_> = versions.collect();
    let own = versions.iter().copied().flat_map(paths::of_version).chain(landmarks::all(versions.iter().copied()));
    let (paths, definitions) = describe(Dialect::V2, own);
    // Of a server's paths only those that it is registered for count, and a definition of ours wins over its.
    let merged = |own: Map, section: &str, wanted: fn(&str, &str) -> bool| {
        let theirs = remote.iter().flat_map(|(root, document)| {
            document.at(section).as_map().into_iter().flatten().filter(move |entry| wanted(root, entry.0))
        });
        theirs.chain(&own).map(|(key, value)| (key.clone(), value)).collect::<Map>()
    };
    let paths = merged(paths, "paths", |root, path| path.starts_with(&format!("/{root}/")));
    let (definitions, parameters) =
        (merged(definitions, "definitions", |_, _| true), merged(Map::new(), "parameters", |_, _| true));
    value!({
        "swagger": "2.0", "info": (info(profile)), "paths": paths, "definitions": definitions, "parameters": parameters,
        "securityDefinitions": (security_schemes()), "security": [{"BearerToken": []}],
    })
}

/// The OpenAPI v3 document for one version of a group.
pub fn v3(profile: &Profile, version: &GroupVersion) -> Value {
    v3_of(profile, paths::of_version(version))
}

/// The names, such as `apis/apps` and `version`, of the v3 documents that describe one path and no resource.
pub fn landmarks<'a>(versions: impl Iterator<Item = &'a GroupVersion>) -> Vec<String> {
    landmarks::all(versions).iter().map(|path| path.url.trim_matches('/').to_owned()).collect()
}

/// The OpenAPI v3 document with one of those names.
pub fn v3_landmark<'a>(profile: &Profile, versions: impl Iterator<Item = &'a GroupVersion>, name: &str) -> Value {
    let mut paths = landmarks::all(versions);
    paths.retain(|path| path.url.trim_matches('/') == name);
    v3_of(profile, paths)
}

fn v3_of(profile: &Profile, paths: Vec<Path<'_>>) -> Value {
    let (paths, schemas) = describe(Dialect::V3, paths.into_iter());
    value!({
        "openapi": "3.0.0", "info": (info(profile)), "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": (security_schemes())},
    })
}

fn describe<'a>(dialect: Dialect, all: impl Iterator<Item = Path<'a>>) -> (Map, Map) {
    let mut schemas = Schemas::new(dialect);
    let paths = all.map(|path| (path.url.clone(), printed(&operations::render(&path, &mut schemas)))).collect();
    (paths, schemas.finish())
}

fn info(profile: &Profile) -> Value {
    value!({"title": "Kubernetes", "version": (format!("1.{}", profile.minor()))})
}

fn security_schemes() -> Value {
    value!({"BearerToken": {"type": "apiKey", "name": "authorization", "in": "header", "description": "A bearer token."}})
}

/// A finished part of a document. As text it takes a fraction of the memory, and it is only copied from then on.
fn printed(map: &Value) -> Value {
    String::from_utf8(json::to_vec(map)).map_or_else(|_| map.clone(), |text| Map::from_json_text(text).into())
}

/// A map without the entries that are null.
fn present(map: Value) -> Value {
    let Value::Map(mut map) = map else { return map };
    map.retain(|_, value| !value.is_null());
    map.into()
}
