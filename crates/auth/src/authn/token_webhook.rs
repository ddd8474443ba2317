//! Tokens that another service recognises.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use keelson_net::Reloader;
use keelson_object::{Text, Value, value};

use super::{Recognised, Recognition, TokenAuthenticator, Unauthorized};
use crate::config_file::Field;
use crate::webhook::{Cache, Endpoint, MAX_TIMEOUT};
use crate::{User, WebhookOptions};

/// Sends a TokenReview for each token that it has no recent answer about.
pub struct TokenWebhook {
    endpoint: Endpoint,
    options: WebhookOptions,
    answers: Cache<Option<Recognised>>,
}

impl TokenWebhook {
    /// Reads the kubeconfig.
    pub fn load(options: &WebhookOptions, reloader: &Reloader) -> Result<Self, String> {
        let endpoint = Endpoint::load(&options.kubeconfig, reloader)?;
        Ok(Self { endpoint, options: options.clone(), answers: Cache::new() })
    }

    async fn ask(&self, token: &str, spec: &Value) -> Result<(Option<Recognised>, Duration), String> {
        let api_version = format!("authentication.k8s.io/{}", self.options.version);
        let review = value!({"kind": "TokenReview", "apiVersion": api_version, "metadata": {}, "spec": (spec.clone()), "status": {"user": {}}});
        let status = self.endpoint.review(&review, MAX_TIMEOUT).await;
        let status = status.map_err(|why| format!("the token webhook failed: {why}"));
        let status = status.inspect_err(|why| tracing::warn!("{why}"))?;
        match (status.at("authenticated").as_bool(), status.at("error").as_str().unwrap_or_default()) {
            (Some(true), _) => {
                let holder =
                    holder(&Field::root(&status)).map_err(|why| format!("in the token webhook's answer, {why}"));
                Ok((Some(holder?), self.options.accepted_ttl))
            }
            (_, "") => Ok((None, self.options.refused_ttl)),
            (_, error) => Err(error.replace(token, "[token]")),
        }
    }
}

fn holder(status: &Field<'_>) -> Result<Recognised, String> {
    let texts = |list: Field<'_>| list.each(|item| item.text().map(Text::from));
    let (stated, audiences) = (status.at("user"), texts(status.at("audiences"))?);
    let mut user = User::new(stated.at("username").required_text()?, texts(stated.at("groups"))?);
    user.uid = stated.at("uid").text()?.into();
    for key in stated.value.at("extra").as_map().into_iter().flat_map(|extra| extra.keys()) {
        user.extra.insert(key.clone(), texts(stated.at("extra").at(key))?);
    }
    Ok(Recognised { audiences: (!audiences.is_empty()).then_some(audiences), ..Arc::new(user).into() })
}

impl TokenAuthenticator for TokenWebhook {
    fn authenticate<'a>(&'a self, token: &'a str, wanted: &'a [Text]) -> BoxFuture<'a, Recognition> {
        Box::pin(async move {
            let spec = match wanted {
                [] => value!({"token": token}),
                _ => value!({"token": token, "audiences": (wanted.to_vec())}),
            };
            self.answers.answer(&spec, self.ask(token, &spec)).await.map_err(|why| Unauthorized(why.into()))
        })
    }
}
