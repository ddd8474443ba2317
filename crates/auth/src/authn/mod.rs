//! Authentication: one file per kind of credential, and the chain that tries them in turn.

mod bearer;
mod bootstrap_token;
mod certificate;
mod front_proxy;
mod oidc;
mod reviews;
mod service_account;
mod token_file;
mod token_webhook;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use http::HeaderMap;
use keelson_net::Peer;

pub use bearer::{BearerTokens, Recognised, Recognition, TokenAuthenticator};
pub use bootstrap_token::BootstrapTokens;
pub use certificate::ClientCertificates;
pub use front_proxy::{FrontProxy, ProxyHeaders};
pub use oidc::{Anonymous, AuthenticationConfig, OidcOptions};
pub use reviews::serve_reviews;
pub use service_account::{ServiceAccountOptions, ServiceAccounts};
pub use token_file::{TokenFile, TokenFileError};
pub use token_webhook::TokenWebhook;

use crate::{ANONYMOUS, UNAUTHENTICATED, User};

/// Why a request gets 401. The reason is for the log, not the client, and never holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unauthorized(pub Cow<'static, str>);

/// A user; `None` when there is no credential of this kind; an error when there is a bad one.
pub type Outcome = Result<Option<Arc<User>>, Unauthorized>;

/// Recognises one kind of credential.
pub trait Authenticator: Send + Sync {
    /// Judges the credential, if the request has one.
    fn authenticate<'a>(&'a self, credentials: &'a Credentials<'a>) -> BoxFuture<'a, Outcome>;
}

/// What a request brings to prove who it is from.
pub struct Credentials<'a> {
    /// Its headers.
    pub headers: &'a HeaderMap,
    /// Its connection.
    pub peer: &'a Peer,
    /// Where to leave a warning for the client.
    pub warning: &'a OnceLock<&'static str>,
}

/// The server's authenticators, in order.
pub struct Authentication {
    chain: Vec<Arc<dyn Authenticator>>,
    anonymous: Anonymous,
}

impl Authentication {
    /// A request without any credential is refused, except where `anonymous` says.
    pub fn new(chain: Vec<Arc<dyn Authenticator>>, anonymous: Anonymous) -> Self {
        Self { chain, anonymous }
    }

    /// The first user that an authenticator vouches for. A bad credential is passed over for a later good one, but
    /// never makes a request anonymous.
    ///
    /// Tokens are taken out of `headers`, so that nothing further on can log or forward them.
    pub async fn authenticate(
        &self,
        path: &str,
        headers: &mut HeaderMap,
        peer: &Peer,
        warning: &OnceLock<&'static str>,
    ) -> Result<Arc<User>, Unauthorized> {
        let outcome = self.first_user(&Credentials { headers, peer, warning }).await;
        bearer::remove_tokens(headers);
        match outcome? {
            Some(user) if user.lacks_authenticated_group() => Ok(Arc::new(Arc::unwrap_or_clone(user).authenticated())),
            Some(user) => Ok(user),
            None => match &self.anonymous {
                Anonymous::Only(paths) if !paths.iter().any(|open| open == path) => {
                    Err(Unauthorized("the request has no credentials".into()))
                }
                _ => Ok(Arc::new(User::new(ANONYMOUS, [UNAUTHENTICATED]))),
            },
        }
    }

    async fn first_user(&self, credentials: &Credentials<'_>) -> Outcome {
        let mut outcome = Ok(None);
        for authenticator in &self.chain {
            match authenticator.authenticate(credentials).await {
                Ok(Some(user)) => return Ok(Some(user)),
                other => outcome = outcome.and(other),
            }
        }
        outcome
    }
}
