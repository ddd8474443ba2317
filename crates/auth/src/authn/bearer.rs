//! Finds a bearer token in a request, and asks each kind of token in turn.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::future::BoxFuture;
use http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use http::{HeaderMap, HeaderValue};
use keelson_net::Peer;

use super::{Authenticator, Outcome, Unauthorized};

/// Browsers cannot set headers on a WebSocket, so they offer the token as a subprotocol.
const PROTOCOL_PREFIX: &[u8] = b"base64url.bearer.authorization.k8s.io.";

/// Recognises one kind of token.
pub trait TokenAuthenticator: Send + Sync {
    /// Judges `token`; `None` if it is not of this kind.
    fn authenticate<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Outcome>;
}

/// Authenticates by bearer token. One that no member knows is a bad credential.
pub struct BearerTokens(pub Vec<Box<dyn TokenAuthenticator>>);

impl Authenticator for BearerTokens {
    fn authenticate<'a>(&'a self, headers: &'a HeaderMap, _: &'a Peer) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let token = match header_token(headers) {
                Some(token) => Cow::Borrowed(str::from_utf8(token).map_err(|_| invalid())?),
                None => match protocol_token(headers)? {
                    Some(token) => Cow::Owned(token),
                    None => return Ok(None),
                },
            };
            let mut failure = invalid();
            for kind in &self.0 {
                match kind.authenticate(&token).await {
                    Ok(None) => {}
                    Ok(user) => return Ok(user),
                    Err(error) => failure = error,
                }
            }
            Err(failure)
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
