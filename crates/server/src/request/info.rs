//! What a request is about, from its method and URL alone. Authorization and routing both go by this.

use std::time::Duration;

use http::{Method, Uri};
use keelson_auth::authz::{Attributes, Resource, Target};
use keelson_kinds::User;
use keelson_net::unescape_percent;
use keelson_object::selector::FieldSelector;
use keelson_object::{Status, Text, names, time};

use super::Query;

#[derive(Debug)]
pub(crate) struct RequestInfo {
    /// The path, unescaped.
    pub path: String,
    pub query: Query,
    /// An API verb for a resource, and otherwise the method in lower case.
    pub verb: Text,
    pub resource: Option<ResourcePath>,
}

/// The parts of `/apis/GROUP/VERSION/namespaces/NAMESPACE/RESOURCE/NAME/SUBRESOURCE/…`. Missing ones are empty.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct ResourcePath {
    pub group: Text,
    pub version: Text,
    /// For a Namespace, its own name.
    pub namespace: Text,
    pub resource: Text,
    pub name: Text,
    pub subresource: Text,
    /// Whether more follows the subresource, as it does for a proxy.
    pub has_tail: bool,
    /// The one name that the field selector of a list or a watch allows.
    pub selected_name: Text,
}

impl ResourcePath {
    /// The one object that the request is about, by its path or by its field selector.
    pub fn object_name(&self) -> &str {
        if self.name.is_empty() { &self.selected_name } else { &self.name }
    }
}

impl RequestInfo {
    pub fn parse(method: &Method, uri: &Uri) -> Self {
        let path = unescape_percent(uri.path()).map_or_else(|| uri.path().to_owned(), String::from);
        let query = Query::parse(uri.query().unwrap_or_default());
        let (verb, resource) = match resource_path(method, &path, &query) {
            Some((verb, resource)) => (Text::new_static(verb), Some(resource)),
            None => (method.as_str().to_ascii_lowercase().into(), None),
        };
        Self { path, query, verb, resource }
    }

    pub fn attributes<'a>(&'a self, user: &'a User, with_selectors: bool) -> Attributes<'a> {
        let selector = |name| {
            if with_selectors && matches!(&*self.verb, "list" | "watch" | "deletecollection") {
                self.query.text(name)
            } else {
                ""
            }
        };
        let target = self.resource.as_ref().map_or(Target::Path(&self.path), |path| {
            Target::Resource(Resource {
                group: &path.group,
                version: &path.version,
                resource: &path.resource,
                subresource: &path.subresource,
                namespace: &path.namespace,
                name: path.object_name(),
                label_selector: selector("labelSelector"),
                field_selector: selector("fieldSelector"),
            })
        });
        Attributes { user, verb: &self.verb, target }
    }

    /// Whether it is a watch or a stream, which has no time limit.
    pub fn is_long_running(&self) -> bool {
        let streams =
            |path: &ResourcePath| matches!(&*path.subresource, "attach" | "exec" | "log" | "portforward" | "proxy");
        self.resource.as_ref().is_some_and(|path| self.verb == "watch" || streams(path))
    }

    pub fn is_mutating(&self) -> bool {
        !matches!(&*self.verb, "get" | "list" | "watch")
    }

    /// The named group and version that the path is under, or whose OpenAPI v3 document it is.
    pub fn group_version(&self) -> Option<(&str, &str)> {
        let mut parts = self.path.strip_prefix("/openapi/v3").unwrap_or(&self.path).strip_prefix("/apis/")?.split('/');
        parts.next().zip(parts.next())
    }

    /// The time that the client allows, if that is less than the server's limit.
    pub fn timeout(&self, limit: Duration) -> Result<Duration, Status> {
        let Some(text) = self.query.get("timeout").filter(|text| !text.is_empty() && self.verb != "watch") else {
            return Ok(limit);
        };
        let nanos = time::parse_duration(text)
            .map_err(|why| Status::bad_request(format_args!("invalid timeout specified in the request URL - {why}")))?;
        Ok(u64::try_from(nanos)
            .ok()
            .filter(|nanos| *nanos > 0)
            .map_or(limit, |nanos| Duration::from_nanos(nanos).min(limit)))
    }
}

fn resource_path(method: &Method, path: &str, query: &Query) -> Option<(&'static str, ResourcePath)> {
    let parts: Vec<_> = path.trim_matches('/').splitn(10, '/').collect();
    let (group, version, rest) = match parts[..] {
        ["api", version, _, ..] => ("", version, &parts[2..]),
        // The core group has no second address.
        ["apis", group, version, _, ..] if !group.is_empty() => (group, version, &parts[3..]),
        _ => return None,
    };
    let (watch_path, rest) = match rest {
        ["watch", rest @ ..] if !rest.is_empty() => (true, rest),
        _ => (false, rest),
    };
    let (namespace, rest) = match rest {
        ["namespaces", namespace] | ["namespaces", namespace, "status" | "finalize", ..] => (*namespace, rest),
        ["namespaces", namespace, rest @ ..] => (*namespace, rest),
        _ => ("", rest),
    };
    let [resource, name, subresource] = [0, 1, 2].map(|at| Text::from(rest.get(at).copied().unwrap_or_default()));
    let verb = match (method.as_str(), name.is_empty()) {
        _ if watch_path => "watch",
        ("GET" | "HEAD", true) if query.flag("watch") == Some(true) => "watch",
        ("GET" | "HEAD", true) => "list",
        ("GET" | "HEAD", false) => "get",
        ("POST", _) => "create",
        ("PUT", _) => "update",
        ("PATCH", _) => "patch",
        ("DELETE", true) => "deletecollection",
        ("DELETE", false) => "delete",
        _ => "",
    };
    let selector = query
        .get("fieldSelector")
        .filter(|_| matches!(verb, "list" | "watch"))
        .and_then(|text| FieldSelector::parse(text).ok());
    let selected = selector
        .as_ref()
        .and_then(|selector| selector.requires("metadata.name"))
        .filter(|name| names::path_segment(name).is_empty());
    let (group, version, namespace, selected_name) =
        (group.into(), version.into(), namespace.into(), selected.unwrap_or_default().into());
    Some((
        verb,
        ResourcePath {
            group,
            version,
            namespace,
            resource,
            name,
            subresource,
            has_tail: rest.len() > 3,
            selected_name,
        },
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(method: Method, url: &str) -> String {
        let info = RequestInfo::parse(&method, &url.parse().unwrap());
        let user = User::default();
        let Target::Resource(r) = info.attributes(&user, true).target else { return format!("{} path", info.verb) };
        [&info.verb, r.group, r.namespace, r.resource, r.name, r.subresource].join("|")
    }

    #[test]
    fn a_url_names_its_verb_and_resource() {
        for (method, url, expected) in [
            (Method::GET, "/apis/apps/v1", "get path"),
            (Method::GET, "/api/v1/pods?watch=1", "watch|||pods||"),
            (Method::GET, "/api/v1/namespaces/n/pods?fieldSelector=metadata.name%3Dp", "list||n|pods|p|"),
            (Method::PUT, "/api/v1/namespaces/n/finalize", "update||n|namespaces|n|finalize"),
            (Method::PATCH, "/apis/apps/v1/namespaces/n/deployments/a%3Ab/scale", "patch|apps|n|deployments|a:b|scale"),
            (Method::DELETE, "/api/v1/namespaces/n/secrets/", "deletecollection||n|secrets||"),
            (Method::GET, "/api/v1/watch/nodes/a", "watch|||nodes|a|"),
        ] {
            assert_eq!(describe(method, url), expected);
        }
    }
}
