//! Acting as another user, through the `Impersonate-*` headers.

use std::sync::Arc;

use http::HeaderMap;
use keelson_object::{Status, Text, names};

use crate::authz::{Attributes, Authorization, Resource, Target};
use crate::{ANONYMOUS, UNAUTHENTICATED, User};

const PREFIX: &str = "impersonate-";
const AUTHENTICATION: &str = "authentication.k8s.io";

/// The user that a request runs as: its caller, or whom it asks to be if the caller may impersonate every part of that
/// identity. The headers are removed.
pub async fn impersonate(
    headers: &mut HeaderMap,
    caller: Arc<User>,
    authorization: &Authorization,
) -> Result<Arc<User>, Status> {
    let names: Vec<_> = headers.keys().filter(|name| name.as_str().starts_with(PREFIX)).cloned().collect();
    let mut user = User::default();
    for name in names {
        let mut values =
            headers.get_all(&name).iter().map(|value| Text::from(String::from_utf8_lossy(value.as_bytes())));
        match &name.as_str()[PREFIX.len()..] {
            "user" => user.name = values.next().unwrap_or_default(),
            "uid" => user.uid = values.next().unwrap_or_default(),
            "group" => user.groups = values.collect(),
            other => other
                .strip_prefix("extra-")
                .into_iter()
                .for_each(|key| user.extra.entry(unescape_key(key)).or_default().extend(&mut values)),
        }
        headers.remove(name);
    }
    if user == User::default() {
        return Ok(caller);
    }
    if user.name.is_empty() {
        return Err(Status::internal("groups, a UID or extra values were requested without impersonating a user"));
    }
    let account = user
        .service_account()
        .filter(|(namespace, name)| names::dns_label(namespace).is_empty() && names::dns_subdomain(name).is_empty());
    let part = |group, resource, name| Resource { group, version: "v1", resource, name, ..Resource::default() };
    let mut parts = vec![account.map_or(part("", "users", &user.name), |(namespace, name)| Resource {
        namespace,
        ..part("", "serviceaccounts", name)
    })];
    parts.extend(user.groups.iter().map(|group| part("", "groups", group)));
    parts.extend(user.extra.iter().flat_map(|(key, values)| {
        values.iter().map(move |value| Resource { subresource: key, ..part(AUTHENTICATION, "userextras", value) })
    }));
    parts.extend((!user.uid.is_empty()).then(|| part(AUTHENTICATION, "uids", &user.uid)));
    for part in parts {
        authorization
            .require(&Attributes { user: &caller, verb: "impersonate", target: Target::Resource(part) })
            .await?;
    }
    if let Some((namespace, _)) = account.filter(|_| user.groups.is_empty()) {
        user.groups = vec!["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}").into()];
    }
    if user.name == ANONYMOUS && !user.is_in(UNAUTHENTICATED) {
        user.groups.push(UNAUTHENTICATED.into());
    }
    Ok(Arc::new(user.authenticated()))
}

/// The key of an extra value, which is percent-encoded in a header's name. A malformed one is taken as it is.
pub(crate) fn unescape_key(key: &str) -> Text {
    keelson_net::unescape_percent(key).map_or_else(|| key.into(), Text::from)
}
