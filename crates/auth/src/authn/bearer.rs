//! Finds a bearer token in a request, and asks each kind of token in turn.

use std::borrow::Cow;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::future::BoxFuture;
use http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use http::{HeaderMap, HeaderValue};
use keelson_object::{Quoted, Status, Text};

use super::{Authenticator, Credentials, Outcome, Unauthorized};
use crate::User;

/// Browsers cannot set headers on a WebSocket, so they offer the token as a subprotocol.
const PROTOCOL_PREFIX: &[u8] = b"base64url.bearer.authorization.k8s.io.";

/// The holder of a token.
#[derive(Clone, Debug)]
pub struct Recognised {
    /// Who it is.
    pub user: Arc<User>,
    /// The audiences that the token is for; `None` if it names none, and so is for this server.
    pub audiences: Option<Vec<Text>>,
    /// Something that its user should be told.
    pub warning: Option<&'static str>,
}

impl From<Arc<User>> for Recognised {
    fn from(user: Arc<User>) -> Self {
        Self { user, audiences: None, warning: None }
    }
}

/// What one authenticator makes of a token: `None` if it is not of its kind.
pub type Recognition = Result<Option<Recognised>, Unauthorized>;

/// Recognises one kind of token.
pub trait TokenAuthenticator: Send + Sync {
    /// Judges `token`. The caller compares its audiences with `wanted`, which is given for those who must pass it on.
    fn authenticate<'a>(&'a self, token: &'a str, wanted: &'a [Text]) -> BoxFuture<'a, Recognition>;
}

/// Authenticates by bearer token. One that no member knows is a bad credential.
#[derive(Default)]
pub struct BearerTokens {
    /// The kinds of token, in the order in which they are asked.
    pub kinds: Vec<Arc<dyn TokenAuthenticator>>,
    /// The audiences that mean this server.
    pub audiences: Vec<Text>,
}

impl BearerTokens {
    /// The holder of a token that is for one of `wanted`, or for this server if that is empty, with those audiences.
    pub(super) async fn recognise(&self, token: &str, wanted: &[Text]) -> Result<Recognised, Unauthorized> {
        let wanted = if wanted.is_empty() { &self.audiences } else { wanted };
        let mut failures = Vec::new();
        for kind in &self.kinds {
            let found = match kind.authenticate(token, wanted).await {
                Ok(Some(found)) => found,
                Ok(None) => continue,
                Err(why) => {
                    failures.push(why);
                    continue;
                }
            };
            let own = found.audiences.as_ref().unwrap_or(&self.audiences);
            let shared: Vec<_> = wanted.iter().filter(|audience| own.contains(audience)).cloned().collect();
            if !shared.is_empty() || wanted.is_empty() {
                return Ok(Recognised { audiences: Some(shared), ..found });
            }
            if found.audiences.is_some() {
                let [own, wanted] = [own, wanted]
                    .map(|list| list.iter().map(|one| Quoted(one).to_string()).collect::<Vec<_>>().join(" "));
                failures.push(Unauthorized(
                    format!("token audiences [{own}] is invalid for the target audiences [{wanted}]").into(),
                ));
            }
        }
        Err(Unauthorized(Status::aggregate([invalid()].into_iter().chain(failures)).into()))
    }
}

impl Authenticator for BearerTokens {
    fn authenticate<'a>(&'a self, credentials: &'a Credentials<'a>) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let token = match header_token(credentials.headers) {
                Some(token) => Cow::Borrowed(str::from_utf8(token).map_err(|_| invalid())?),
                None => match protocol_token(credentials.headers)? {
                    Some(token) => Cow::Owned(token),
                    None => return Ok(None),
                },
            };
            let found = self.recognise(&token, &[]).await?;
            if let Some(warning) = found.warning {
                credentials.warning.get_or_init(|| warning);
            }
            Ok(Some(found.user))
        })
    }
}

fn invalid() -> Unauthorized {
    Unauthorized("invalid bearer token".into())
}

/// The reference splits at single spaces, so two of them after the scheme mean that there is no token.
fn header_token(headers: &HeaderMap) -> Option<&[u8]> {
    let mut words = headers.get(AUTHORIZATION)?.as_bytes().trim_ascii().split(|&byte| byte == b' ');
    let (scheme, token) = (words.next()?, words.next()?);
    (scheme.eq_ignore_ascii_case(b"bearer") && !token.is_empty()).then_some(token)
}

fn protocols(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let lists = headers.get_all(SEC_WEBSOCKET_PROTOCOL).into_iter();
    lists.flat_map(|list| list.as_bytes().split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}

fn protocol_token(headers: &HeaderMap) -> Result<Option<String>, Unauthorized> {
    if !headers.get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Ok(None);
    }
    let mut tokens = protocols(headers).filter_map(|protocol| protocol.strip_prefix(PROTOCOL_PREFIX));
    let Some(encoded) = tokens.next() else { return Ok(None) };
    // The server must echo a subprotocol, and it cannot be this one.
    if tokens.next().is_some() || protocols(headers).count() == 1 {
        return Err(Unauthorized("a WebSocket must offer one token and at least one other subprotocol".into()));
    }
    let token = URL_SAFE_NO_PAD.decode(encoded).ok().and_then(|token| String::from_utf8(token).ok());
    token.map(Some).ok_or_else(invalid)
}

pub fn remove_tokens(headers: &mut HeaderMap) {
    headers.remove(AUTHORIZATION);
    if protocols(headers).any(|protocol| protocol.starts_with(PROTOCOL_PREFIX)) {
        let others: Vec<_> = protocols(headers).filter(|protocol| !protocol.starts_with(PROTOCOL_PREFIX)).collect();
        match HeaderValue::from_bytes(&others.join(&b',')) {
            Ok(list) if !list.is_empty() => headers.insert(SEC_WEBSOCKET_PROTOCOL, list),
            _ => headers.remove(SEC_WEBSOCKET_PROTOCOL),
        };
    }
}
