//! A proxy in front, known by its certificate, that names the user in headers.

use std::future::ready;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::HeaderMap;
use keelson_net::{Live, TrustStore};
use keelson_object::Text;

use super::certificate::Chains;
use super::{Authenticator, Credentials, Outcome, Unauthorized};
use crate::User;
use crate::impersonation::unescape_key;

/// The `--requestheader-*` flags, less the authorities.
#[derive(Clone, Debug, Default)]
pub struct ProxyHeaders {
    /// The common names that a proxy may have; any if this is empty.
    pub allowed_names: Vec<String>,
    /// The headers for the user's name. The first that is set counts.
    pub username: Vec<String>,
    /// The same for the UID.
    pub uid: Vec<String>,
    /// The headers for groups.
    pub group: Vec<String>,
    /// The prefixes of the headers for extra values.
    pub extra_prefixes: Vec<String>,
}

/// Authenticates requests that come through a trusted proxy.
pub struct FrontProxy {
    chains: Chains<Self>,
    headers: ProxyHeaders,
}

impl FrontProxy {
    /// Believes the headers of a client whose chain leads to `trust`.
    pub fn new(trust: Live<TrustStore>, headers: ProxyHeaders) -> Self {
        Self { chains: Chains::new(trust), headers }
    }

    fn judge(&self, credentials: &Credentials<'_>) -> Outcome {
        let Some(proxy) = self.chains.holder(credentials.peer)? else { return Ok(None) };
        if !self.headers.allowed_names.is_empty()
            && !self.headers.allowed_names.iter().any(|allowed| *allowed == proxy.name)
        {
            return Err(Unauthorized("the proxy's common name is not an allowed one".into()));
        }
        let (sent, names) = (credentials.headers, &self.headers);
        let Some(name) = values(sent, &names.username).next() else { return Ok(None) };
        let mut user = User {
            uid: values(sent, &names.uid).next().unwrap_or_default(),
            ..User::new(name, values(sent, &names.group))
        };
        for prefix in names.extra_prefixes.iter().map(|prefix| prefix.to_ascii_lowercase()) {
            for (key, value) in
                sent.iter().filter_map(|(name, value)| Some((name.as_str().strip_prefix(&prefix)?, value)))
            {
                user.extra.entry(unescape_key(key)).or_default().push(String::from_utf8_lossy(value.as_bytes()).into());
            }
        }
        Ok(Some(Arc::new(user)))
    }
}

fn values<'a>(sent: &'a HeaderMap, names: &'a [String]) -> impl Iterator<Item = Text> {
    let all = names.iter().flat_map(|name| sent.get_all(name.as_str()));
    all.filter(|value| !value.is_empty()).map(|value| String::from_utf8_lossy(value.as_bytes()).into())
}

impl Authenticator for FrontProxy {
    fn authenticate<'a>(&'a self, credentials: &'a Credentials<'a>) -> BoxFuture<'a, Outcome> {
        Box::pin(ready(self.judge(credentials)))
    }
}
