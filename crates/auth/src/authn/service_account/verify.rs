//! Verifies a token. Its signature is checked once; its times and the objects that it names are checked on every use.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use futures_util::future::BoxFuture;
use keelson_object::{Text, Value};
use keelson_registry::{Collection, Freshness, now};
use parking_lot::RwLock;

use super::{ServiceAccounts, legacy};
use crate::User;
use crate::authn::{Recognised, Recognition, TokenAuthenticator, Unauthorized};
use crate::jwt::Jwt;

/// What clocks may differ by, and how long a token outlives the start of its object's deletion.
const LEEWAY_SECONDS: i64 = 60;
const MAX_REMEMBERED: usize = 16_384;

/// The tokens whose signatures are good, by their digests.
#[derive(Default)]
pub(super) struct Verified(RwLock<HashMap<Vec<u8>, Arc<Signed>>>);

struct Signed {
    claims: Value,
    audiences: Vec<Text>,
    user: Arc<User>,
}

pub(super) fn refused(why: impl ToString) -> Unauthorized {
    Unauthorized(why.to_string().into())
}

pub(super) fn account_user(namespace: &str, name: &str, uid: &str) -> User {
    let groups = ["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")];
    User { uid: uid.into(), ..User::new(format!("system:serviceaccount:{namespace}:{name}"), groups).authenticated() }
}

fn user_of(claims: &Value) -> User {
    let private = claims.at("kubernetes.io");
    let (account, pod, node) = (private.at("serviceaccount"), private.at("pod"), private.at("node"));
    let id = claims.at("jti").as_str().map(|id| format!("JTI={id}")).unwrap_or_default();
    let extra = [
        ("credential-id", id.as_str()),
        ("pod-name", pod.text_at("name")),
        ("pod-uid", pod.text_at("uid")),
        ("node-name", node.text_at("name")),
        ("node-uid", node.text_at("uid")),
    ];
    let stated = extra.into_iter().filter(|(_, value)| !value.is_empty());
    let extra =
        stated.map(|(key, value)| (format!("authentication.kubernetes.io/{key}").into(), vec![value.into()])).collect();
    User { extra, ..account_user(private.text_at("namespace"), account.text_at("name"), account.text_at("uid")) }
}

impl TokenAuthenticator for ServiceAccounts {
    fn authenticate<'a>(&'a self, token: &'a str, _: &'a [Text]) -> BoxFuture<'a, Recognition> {
        Box::pin(async move {
            let Some(signed) = self.signed(token)? else { return Ok(None) };
            if signed.claims.text_at("iss") == legacy::ISSUER {
                return Box::pin(self.check_legacy(token, &signed.claims)).await.map(Some);
            }
            check_times(&signed.claims)?;
            let private = signed.claims.at("kubernetes.io");
            let namespace = private.text_at("namespace");
            check_object(&self.accounts, namespace, private.at("serviceaccount"), "service account").await?;
            // The node of a pod is only for information: a pod may outlive its Node object.
            let bindings =
                [("secret", &self.secrets, namespace), ("pod", &self.pods, namespace), ("node", &self.nodes, "")];
            if let Some((what, collection, namespace)) =
                bindings.into_iter().find(|binding| !private.at(binding.0).is_null())
            {
                check_object(collection, namespace, private.at(what), what).await?;
            }
            let audiences = Some(signed.audiences.clone()).filter(|audiences| !audiences.is_empty());
            Ok(Some(Recognised { user: signed.user.clone(), audiences, warning: None }))
        })
    }
}

impl ServiceAccounts {
    /// `None` if the token is not of one of our issuers.
    fn signed(&self, token: &str) -> Result<Option<Arc<Signed>>, Unauthorized> {
        let key = digest(&SHA256, token.as_bytes());
        if let Some(known) = self.verified.0.read().get(key.as_ref()) {
            return Ok(Some(known.clone()));
        }
        let is_ours = |issuer: &str| issuer == legacy::ISSUER || self.options.issuers.iter().any(|own| own == issuer);
        let Some(jwt) = Jwt::parse(token).filter(|jwt| is_ours(jwt.claims.text_at("iss"))) else { return Ok(None) };
        if !self.keys.iter().any(|key| key.signed(&jwt)) {
            return Err(refused("invalid signature, no keys found"));
        }
        let signed =
            Arc::new(Signed { audiences: jwt.audiences(), user: Arc::new(user_of(&jwt.claims)), claims: jwt.claims });
        let mut remembered = self.verified.0.write();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(key.as_ref().into(), signed.clone());
        Ok(Some(signed))
    }
}

fn check_times(claims: &Value) -> Result<(), Unauthorized> {
    let ahead = |key| claims.at(key).as_float().map(|seconds| (seconds as i64).saturating_sub(now().unix_seconds()));
    match (ahead("exp"), ahead("nbf"), ahead("iat")) {
        (Some(left), ..) if left < -LEEWAY_SECONDS => Err(refused("service account token has expired")),
        (_, Some(wait), _) if wait > LEEWAY_SECONDS => Err(refused("service account token is not valid yet")),
        (.., Some(wait)) if wait > LEEWAY_SECONDS => Err(refused("service account token is issued in the future")),
        _ => Ok(()),
    }
}

/// The object that a claim names must still be that very object.
async fn check_object(collection: &Collection, namespace: &str, claim: &Value, what: &str) -> Result<(), Unauthorized> {
    let invalidated = || refused("service account token has been invalidated");
    let found =
        collection.get(namespace, claim.text_at("name"), Freshness::Latest).await.and_then(|entry| entry.partial());
    let object = found.map_err(|status| if what == "service account" { refused(status) } else { invalidated() })?;
    let (meta, claimed) = (object.meta(), claim.text_at("uid"));
    if meta.uid() != claimed {
        return Err(refused(format_args!("{what} UID ({}) does not match claim ({claimed})", meta.uid())));
    }
    if meta.deletion_timestamp().get().is_some_and(|deleted| now().seconds_since(deleted) > LEEWAY_SECONDS) {
        return Err(invalidated());
    }
    Ok(())
}
