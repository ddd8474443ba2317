//! The stages that every request passes, in the order in which they run.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use http::header::{CACHE_CONTROL, CONNECTION, HeaderName};
use http::{HeaderValue, Version};
use hyper::body::{Body, Incoming};
use keelson_auth::authn::{Authentication, ServiceAccounts};
use keelson_auth::authz::Authorization;
use keelson_controllers::Remotes;
use keelson_net::Peer;
use keelson_object::Status;
use keelson_registry::Registry;

use crate::config::Timeouts;
use crate::connect::Backends;
use crate::endpoints::{self, Documents};
use crate::reply::{self, Response, Style};
use crate::request::{Request, RequestInfo, drain};
use crate::{proxy, resources};

const AUDIT_ID: HeaderName = HeaderName::from_static("audit-id");

/// What all requests share.
pub(crate) struct State {
    pub registry: Registry,
    pub authentication: Authentication,
    pub authorization: Arc<Authorization>,
    pub service_accounts: Arc<ServiceAccounts>,
    pub documents: Documents,
    pub remotes: Remotes,
    pub backends: Backends,
    /// The names and prefixes of the headers by which a front proxy names a user, in lower case.
    pub identity_headers: Vec<String>,
    pub timeouts: Timeouts,
    pub stopping: AtomicBool,
}

pub(crate) async fn handle(state: Arc<State>, request: http::Request<Incoming>, peer: Arc<Peer>) -> Response {
    let (head, mut body) = request.into_parts();
    let is_http1 = head.version < Version::HTTP_2;
    let audit_id = head.headers.get(AUDIT_ID).cloned().or_else(|| keelson_registry::new_uid().try_into().ok());
    let info = RequestInfo::parse(&head.method, &head.uri);
    let error_style = Style::for_errors(&head.headers, &info.query);
    let warning = OnceLock::new();
    // A fault in one request ends that request alone.
    let outcome = AssertUnwindSafe(stages(state, head, &mut body, info, &peer, &warning)).catch_unwind().await;
    let outcome = outcome.unwrap_or_else(|_| Err(Status::internal("the request caused a panic; see the server's log")));
    let mut response = outcome.unwrap_or_else(|status| reply::failure(error_style, &status));
    if let Some(warning) = warning.get() {
        reply::add_warnings(&mut response, &[(*warning).to_owned()]);
    }
    let headers = response.headers_mut();
    if is_http1 && !body.is_end_stream() && !Box::pin(drain(&mut body)).await {
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-cache, private"));
    headers.extend(audit_id.map(|id| (AUDIT_ID, id)));
    response
}

async fn stages(
    state: Arc<State>,
    mut head: http::request::Parts,
    body: &mut Incoming,
    info: RequestInfo,
    peer: &Peer,
    warning: &OnceLock<&'static str>,
) -> Result<Response, Status> {
    let timeout = info.timeout(state.timeouts.request)?;

    let user =
        state.authentication.authenticate(&info.path, &mut head.headers, peer, warning).await.map_err(|why| {
            tracing::debug!("unable to authenticate the request: {why}");
            Status::unauthorized()
        })?;

    let user = keelson_auth::impersonate(&mut head.headers, user, &state.authorization).await?;

    state.authorization.require(&info.attributes(&user)).await?;

    let request = Request { head, info, user, timeout, client: peer.address().ip() };
    if let Some(remote) = request.info.group_version().and_then(|(group, version)| state.remotes.find(group, version)) {
        return Box::pin(proxy::forward(&remote, request, body, &state.identity_headers)).await;
    }
    if request.info.resource.is_some() {
        resources::serve(state, request, body).await
    } else {
        Box::pin(endpoints::serve(&state, &request)).await
    }
}
