//! The paths that are about no resource: discovery above the level of a version, and what the server says of itself.

use keelson_api::meta::v1::{API_GROUP, API_GROUP_LIST, API_VERSIONS};
use keelson_object::Value;

use super::paths::{Action, Operation, Path, camel_case, capitalized};
use super::schemas::Payload;
use crate::discovery::GroupVersion;

fn path(url: &str, tag: &str, id: &str, action: Action, answer: Payload<'static>) -> Path<'static> {
    let (id, tag) = (id.into(), tag.into());
    let operation = Operation { action, id, tag, kind: Value::Null, body: answer, answer, is_custom: false };
    Path { url: format!("/{url}/"), operations: vec![operation] }
}

/// Those of a server with these versions.
pub(super) fn all<'a>(versions: impl Iterator<Item = &'a GroupVersion>) -> Vec<Path<'static>> {
    let json = Action::Fetch("application/json");
    let mut paths = vec![
        path("api", "core", "getCoreAPIVersions", Action::Discover, Payload::Struct(&API_VERSIONS)),
        path("apis", "apis", "getAPIVersions", Action::Discover, Payload::Struct(&API_GROUP_LIST)),
        path("version", "version", "getCodeVersion", json, Payload::Version),
        path(
            ".well-known/openid-configuration",
            "WellKnown",
            "getServiceAccountIssuerOpenIDConfiguration",
            json,
            Payload::Text,
        ),
        path(
            "openid/v1/jwks",
            "openid",
            "getServiceAccountIssuerOpenIDKeyset",
            Action::Fetch("application/jwk-set+json"),
            Payload::Text,
        ),
    ];
    let resources = versions.filter_map(|version| version.resources.first()).map(|served| &served.resource);
    for resource in resources.filter(|resource| resource.ty.is_some() && !resource.group.is_empty()) {
        let (url, tag) = (format!("apis/{}", resource.group), camel_case(resource));
        paths.push(path(
            &url,
            &tag,
            &format!("get{}APIGroup", capitalized(&tag)),
            Action::Discover,
            Payload::Struct(&API_GROUP),
        ));
    }
    paths.dedup_by(|a, b| a.url == b.url);
    paths
}
