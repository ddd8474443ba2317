//! Bootstrap tokens, `abcdef.0123456789abcdef`, with which a new node joins. Each is a Secret in `kube-system`.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use futures_util::future::BoxFuture;
use keelson_api::core::v1::Secret;
use keelson_object::Text;
use keelson_object::time::Time;
use keelson_registry::{Collection, now};

use super::{Recognised, Recognition, TokenAuthenticator, Unauthorized};
use crate::User;

const GROUP: &str = "system:bootstrappers";

/// Authenticates bootstrap tokens, given the collection of Secrets.
pub struct BootstrapTokens(pub Collection);

fn is_plain(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

impl TokenAuthenticator for BootstrapTokens {
    fn authenticate<'a>(&'a self, token: &'a str, _: &'a [Text]) -> BoxFuture<'a, Recognition> {
        Box::pin(async move {
            let is_shaped = |(id, secret): &(&str, &str)| {
                id.len() == 6 && secret.len() == 16 && id.chars().chain(secret.chars()).all(is_plain)
            };
            let Some((id, password)) = token.split_once('.').filter(is_shaped) else { return Ok(None) };
            let found = self.0.lookup("kube-system", &format!("bootstrap-token-{id}")).await;
            let secret = found.map_err(|status| Unauthorized(status.message.into()))?;
            Ok(secret
                .and_then(|secret| holder(secret.view(), id, password))
                .map(|user| Recognised::from(Arc::new(user))))
        })
    }
}

fn holder(secret: Secret<'_>, id: &str, password: &str) -> Option<User> {
    let field = |key| String::from_utf8(secret.data().at(key).get()).unwrap_or_else(|_| "\u{fffd}".into());
    let (expiration, extra_groups) = (field("expiration"), field("auth-extra-groups"));
    let is_valid = secret.type_() == "bootstrap.kubernetes.io/token"
        && !secret.metadata().deletion_timestamp().is_set()
        && verify_slices_are_equal(field("token-secret").as_bytes(), password.as_bytes()).is_ok()
        && field("token-id") == id
        && field("usage-bootstrap-authentication") == "true"
        && (expiration.is_empty() || Time::parse(&expiration).is_ok_and(|end| end > now()));
    let is_allowed = |group: &str| {
        let rest = group.strip_prefix(GROUP).and_then(|rest| rest.strip_prefix(':')).unwrap_or_default();
        rest.len() <= 256 && rest.ends_with(is_plain) && rest.chars().all(|c| is_plain(c) || ":-".contains(c))
    };
    let extra: BTreeSet<_> = extra_groups.split(',').filter(|_| !extra_groups.is_empty()).collect();
    (is_valid && extra.iter().copied().all(is_allowed))
        .then(|| User::new(format!("system:bootstrap:{id}"), [GROUP].into_iter().chain(extra)))
}
