//! Tokens that live in a Secret and never expire. Each use is recorded there, so that unused ones can be removed.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use keelson_api::Object;
use keelson_api::core::v1::{Secret, ServiceAccount};
use keelson_object::Value;
use keelson_registry::{Call, Edit, now};

use super::ServiceAccounts;
use super::verify::{account_user, refused};
use crate::authn::{Recognised, Unauthorized};

pub(super) const ISSUER: &str = "kubernetes/serviceaccount";
const LAST_USED: &str = "kubernetes.io/legacy-token-last-used";
const INVALID_SINCE: &str = "kubernetes.io/legacy-token-invalid-since";
const GENERATED_WARNING: &str = "Use tokens from the TokenRequest API or manually created secret-based tokens instead of auto-generated secret-based tokens.";

impl ServiceAccounts {
    pub(super) async fn check_legacy(&self, token: &str, claims: &Value) -> Result<Recognised, Unauthorized> {
        let parts = ["namespace", "secret.name", "service-account.name", "service-account.uid"];
        let [namespace, secret_name, name, uid] =
            parts.map(|key| claims.at(&format!("kubernetes.io/serviceaccount/{key}")).as_str().unwrap_or_default());
        let user = Arc::new(account_user(namespace, name, uid));
        if [namespace, secret_name, name, uid].contains(&"") || claims.at("sub").as_str() != Some(&user.name) {
            return Err(refused("the token's claims are incomplete or do not agree"));
        }
        if self.options.skip_lookup {
            return Ok(Recognised { user, audiences: None, warning: None });
        }
        let present = |object: Option<Object>| {
            object
                .filter(|object| !object.meta().deletion_timestamp().is_set())
                .ok_or_else(|| refused("Token has been invalidated"))
        };
        let secret = present(self.secrets.lookup(namespace, secret_name).await.map_err(refused)?)?;
        let stored = secret.view::<Secret<'_>>().data().at("token").get();
        verify_slices_are_equal(&stored, token.as_bytes())
            .map_err(|_| refused("Token does not match server's copy"))?;
        let account = present(self.accounts.lookup(namespace, name).await.map_err(refused)?)?;
        if account.meta().uid() != uid {
            return Err(refused(format_args!(
                "ServiceAccount UID ({}) does not match claim ({uid})",
                account.meta().uid()
            )));
        }
        self.record_use(&secret).await;
        if secret.meta().labels().lookup(INVALID_SINCE).is_some_and(|since| !since.is_empty()) {
            return Err(refused(format_args!(
                "the token in secret {namespace}/{secret_name} for service account {namespace}/{name} has been marked invalid. \
                 Use tokens from the TokenRequest API or manually created secret-based tokens, or remove the '{INVALID_SINCE}' \
                 label from the secret to temporarily allow use of this token"
            )));
        }
        let is_generated =
            account.view::<ServiceAccount<'_>>().secrets().iter().any(|listed| listed.name() == secret_name);
        Ok(Recognised { user, audiences: None, warning: is_generated.then_some(GENERATED_WARNING) })
    }

    async fn record_use(&self, secret: &Object) {
        let today = now().to_text();
        let today = &today[..10];
        if secret.meta().labels().lookup(LAST_USED).is_none_or(|last| last < today) {
            let label = |secret: &mut Object| {
                secret.meta_mut().labels().insert(LAST_USED, today);
                Ok(())
            };
            if let Err(status) =
                self.secrets.update(&Call::internal(secret.namespace(), secret.name()), Edit::With(&label)).await
            {
                tracing::warn!(
                    "cannot record the use of the token in {}/{}: {status}",
                    secret.namespace(),
                    secret.name()
                );
            }
        }
    }
}
