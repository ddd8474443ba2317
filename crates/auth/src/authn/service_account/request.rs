//! TokenRequest: a new token for an account, perhaps bound to a Pod, a Secret or a Node.

use futures_util::future::BoxFuture;
use keelson_api::authentication::v1::{TokenRequest, TokenRequestMut};
use keelson_api::core::v1::Pod;
use keelson_api::{Gate, Object, Profile};
use keelson_object::view::set_member;
use keelson_object::{FieldError, Map, Qualified, Quoted, Status, Text, Value, value};
use keelson_registry::seams::Action;
use keelson_registry::{Answer, Call, Collection, Freshness, new_uid, now};

use super::ServiceAccounts;

/// The life that kubelets ask for, by which a token is known to be one that they mount.
const MOUNTED_SECONDS: i64 = 3607;
const EXTENDED_SECONDS: i64 = 365 * 86_400;

fn reference(object: &Object) -> Value {
    value!({"name": (object.name()), "uid": (object.meta().uid())})
}

impl Action for ServiceAccounts {
    fn run<'a>(&'a self, _: &'a Collection, call: &'a Call, mut body: Object) -> BoxFuture<'a, Result<Answer, Status>> {
        Box::pin(async move {
            let (Some(signer), Some(issuer)) = (&self.signer, self.options.issuers.first()) else {
                return Err(Status::unavailable(
                    "tokens need --service-account-issuer and --service-account-signing-key-file",
                ));
            };
            let account = self.accounts.get(&call.namespace, &call.name, Freshness::Latest).await?.partial()?;
            check_identity(&body, &account, self.accounts.profile())?;
            let mut private = self.bound_objects(call, &body).await?;
            private.insert("namespace", &call.namespace);
            private.insert("serviceaccount", reference(&account));

            let (issued, own) = (now(), self.options.own_audiences());
            let mut request: TokenRequestMut<'_> = body.edit();
            request.spec().audiences().default_items(&own);
            let asked = request.view().spec().expiration_seconds().or_zero().get();
            let seconds =
                self.options.max_lifetime.map_or(asked, |max| asked.min(max.as_secs().try_into().unwrap_or(i64::MAX)));
            if seconds < asked {
                call.warn(format!("requested expiration of {asked} seconds shortened to {seconds} seconds"));
            }
            let for_this_server =
                request.view().spec().audiences().values().all(|audience| own.iter().any(|own| own == audience));
            let is_extended = self.options.extend_lifetime
                && seconds == MOUNTED_SECONDS
                && for_this_server
                && private.contains_key("pod");
            if is_extended {
                private.insert("warnafter", issued.unix_seconds() + seconds);
            }
            let mut claims = value!({
                "iss": issuer, "sub": (format!("system:serviceaccount:{}:{}", call.namespace, call.name)),
                "aud": (request.view().spec().audiences().iter().collect::<Value>()),
                "iat": (issued.unix_seconds()), "nbf": (issued.unix_seconds()),
                "exp": (issued.unix_seconds() + if is_extended { EXTENDED_SECONDS } else { seconds }),
                "kubernetes.io": private,
            });
            if self.accounts.profile().has(Gate::ServiceAccountTokenJTI) {
                set_member(&mut claims, "jti", Some(&new_uid().into()));
            }
            request.spec().expiration_seconds().set(seconds);
            request
                .status()
                .token()
                .set(signer.sign(&claims).ok_or_else(|| Status::internal("the token cannot be signed"))?);
            request.status().expiration_timestamp().set(issued.plus_seconds(seconds));
            request.metadata().name().set(call.name.clone());
            request.metadata().uid().set(account.meta().uid());
            request.metadata().creation_timestamp().set(issued);
            Ok(Answer::Computed(body))
        })
    }
}

/// The request need not name the account, but may not name another.
fn check_identity(request: &Object, account: &Object, profile: &Profile) -> Result<(), Status> {
    let kind = Qualified { group: "authentication.k8s.io", name: "TokenRequest" };
    if !["", account.name()].contains(&request.name()) {
        let error =
            FieldError::invalid("metadata.name", request.name(), "must match the service account name if specified");
        return Err(Status::invalid(kind, account.name(), &[error]));
    }
    let (stated, own) = (request.meta().uid(), account.meta().uid());
    if !stated.is_empty() && stated != own && profile.has(Gate::TokenRequestServiceAccountUIDValidation) {
        let why =
            format!("the UID in the token request ({stated}) does not match the UID of the service account ({own})");
        return Err(Status::conflict(kind, account.name(), why));
    }
    Ok(())
}

impl ServiceAccounts {
    /// The claims that name what a token is bound to.
    async fn bound_objects(&self, call: &Call, request: &Object) -> Result<Map, Status> {
        let Some([api_version, kind, name, uid]) = request
            .view::<TokenRequest<'_>>()
            .spec()
            .bound_object_ref()
            .some()
            .map(|to| [to.api_version(), to.kind(), to.name(), to.uid()].map(Text::from))
        else {
            return Ok(Map::new());
        };
        let (group, version) = keelson_api::split_api_version(&api_version);
        let (claim, collection, namespace) = match (group, kind.as_str()) {
            ("", "Pod") => ("pod", &self.pods, call.namespace.as_str()),
            ("", "Secret") => ("secret", &self.secrets, call.namespace.as_str()),
            ("", "Node") if !self.nodes.profile().has(Gate::ServiceAccountTokenNodeBinding) => {
                return Err(Status::bad_request(
                    "cannot bind token to a Node object as the \"ServiceAccountTokenNodeBinding\" feature-gate is disabled",
                ));
            }
            ("", "Node") => ("node", &self.nodes, ""),
            _ => {
                return Err(Status::bad_request(format_args!(
                    "cannot bind token to object of type {group}/{version}, Kind={kind}"
                )));
            }
        };
        let object = collection.get(namespace, &name, Freshness::Latest).await?.object()?;
        let mut claims = Map::from_iter([(claim, reference(&object))]);
        if claim == "pod" {
            if object.view::<Pod<'_>>().spec().service_account_name() != call.name.as_str() {
                let account = Quoted(&call.name);
                return Err(Status::bad_request(format_args!(
                    "cannot bind token for serviceaccount {account} to pod running with different serviceaccount name."
                )));
            }
            let node = object.view::<Pod<'_>>().spec().node_name().get();
            if !node.is_empty() && self.nodes.profile().has(Gate::ServiceAccountTokenPodNodeInfo) {
                claims.insert(
                    "node",
                    self.nodes.lookup("", node).await?.as_ref().map_or_else(|| value!({"name": node}), reference),
                );
            }
        }
        if !uid.is_empty() && object.meta().uid() != uid.as_str() {
            let why = format!(
                "the UID in the bound object reference ({uid}) does not match the UID in record. The object might have been deleted and then recreated"
            );
            return Err(Status::conflict(Qualified { group, name: &kind }, &name, why));
        }
        Ok(claims)
    }
}
