//! ID tokens of OpenID providers, and the AuthenticationConfiguration that lists the providers.

mod claims;
mod config;
mod keys;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use keelson_net::{Live, unix_now};
use keelson_object::{Text, Value};

pub use config::{Anonymous, AuthenticationConfig, OidcOptions};

use super::{Recognition, TokenAuthenticator, Unauthorized};
use crate::User;
use crate::jwt::Jwt;

/// How far a provider's clock may be ahead.
const LEEWAY_SECONDS: f64 = 60.0;

struct Provider {
    keys: Arc<keys::Keys>,
    audiences: Vec<Text>,
    /// Any that the keys can verify, if this is empty.
    algorithms: Vec<String>,
    rules: claims::Rules,
}

impl Provider {
    async fn holder(&self, token: &Jwt<'_>) -> Result<User, String> {
        self.check_validity(token, unix_now())?;
        self.keys.verify(token).await?;
        self.rules.user(&token.claims)
    }

    fn check_validity(&self, token: &Jwt<'_>, now: i64) -> Result<(), &'static str> {
        let seconds = |time: &Value| time.as_int().map(|whole| whole as f64).or(time.as_float());
        let (now, not_before) = (now as f64, token.claims.at("nbf"));
        let algorithm = token.header.at("alg").as_str();
        if !self.algorithms.is_empty() && !self.algorithms.iter().any(|known| Some(known.as_str()) == algorithm) {
            Err("the token is signed with an algorithm that is not allowed")
        } else if !token.audiences().iter().any(|audience| self.audiences.contains(audience)) {
            Err("the token is for another audience")
        } else if seconds(token.claims.at("exp")).is_none_or(|expiry| expiry <= now) {
            Err("the token is expired")
        } else if !not_before.is_null() && seconds(not_before).is_none_or(|start| start > now + LEEWAY_SECONDS) {
            Err("the token is not valid yet")
        } else {
            Ok(())
        }
    }
}

impl TokenAuthenticator for Live<AuthenticationConfig> {
    fn authenticate<'a>(&'a self, token: &'a str, _: &'a [Text]) -> BoxFuture<'a, Recognition> {
        Box::pin(async move {
            let (config, Some(token)) = (self.get(), Jwt::parse(token)) else { return Ok(None) };
            // Google leaves the scheme out of some of its tokens.
            let issuer = match token.claims.at("iss").as_str().unwrap_or_default() {
                "accounts.google.com" => "https://accounts.google.com",
                issuer => issuer,
            };
            let Some(provider) = config.providers.iter().find(|provider| provider.keys.source.issuer == issuer) else {
                return Ok(None);
            };
            let user = provider.holder(&token).await.map_err(|why| Unauthorized(format!("oidc: {why}").into()))?;
            Ok(Some(Arc::new(user).into()))
        })
    }
}
