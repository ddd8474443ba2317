//! The stages that every request passes, in the order in which they run.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use futures_util::FutureExt;
use http::header::{CACHE_CONTROL, CONNECTION, HeaderName};
use http::{HeaderValue, Version};
use hyper::body::{Body, Incoming};
use keelson_auth::authn::{Authentication, ServiceAccounts};
use keelson_auth::authz::{Attributes, Authorization};
use keelson_controllers::Remotes;
use keelson_net::Peer;
use keelson_object::Status;
use keelson_object::time::Time;
use keelson_registry::Registry;
use keelson_telemetry::Trail;

use crate::audit::Audit;
use crate::config::Timeouts;
use crate::connect::Backends;
use crate::edge::Edge;
use crate::endpoints::{self, Documents};
use crate::exchange::{self, Exchange, Panicked, Tracer};
use crate::fairness::Limiter;
use crate::reply::{self, Response, Style};
use crate::request::{Request, RequestInfo, drain};
use crate::revocation::Revocation;
use crate::shutdown::Shutdown;
use crate::{history, proxy, resources};

const AUDIT_ID: HeaderName = HeaderName::from_static("audit-id");
const CLASS: [HeaderName; 2] = [
    HeaderName::from_static("x-kubernetes-pf-flowschema-uid"),
    HeaderName::from_static("x-kubernetes-pf-prioritylevel-uid"),
];

/// What all requests share.
pub(crate) struct State {
    pub registry: Registry,
    pub authentication: Authentication,
    pub revocation: Option<Revocation>,
    pub authorization: Arc<Authorization>,
    pub serves_history: bool,
    pub service_accounts: Arc<ServiceAccounts>,
    pub documents: Documents,
    pub remotes: Remotes,
    pub backends: Backends,
    pub edge: Edge,
    /// Whether a redirect from an aggregated API server reaches the client.
    pub pass_redirects: bool,
    /// The names and prefixes of the headers by which a front proxy names a user, in lower case.
    pub identity_headers: Vec<String>,
    pub timeouts: Timeouts,
    pub limiter: Limiter,
    pub audit: Option<Audit>,
    pub tracer: Option<Tracer>,
    pub hidden_metrics: Vec<String>,
    pub started: Time,
    pub shutdown: Shutdown,
}

pub(crate) async fn handle(state: Arc<State>, request: http::Request<Incoming>, peer: Arc<Peer>) -> Response {
    state.edge.answer(state.edge.receive(&request, &peer), || respond(state.clone(), request, peer)).await
}

async fn respond(state: Arc<State>, request: http::Request<Incoming>, peer: Arc<Peer>) -> Response {
    let (head, mut body) = request.into_parts();
    let is_http1 = head.version < Version::HTTP_2;
    let audit_id = head.headers.get(AUDIT_ID).cloned().or_else(|| keelson_registry::new_uid().try_into().ok());
    let mut audit_id = audit_id.unwrap_or(HeaderValue::from_static(""));
    // It never repeats, so this keeps it from crowding the other headers out of HTTP/2's table.
    audit_id.set_sensitive(true);
    let info = RequestInfo::parse(&head.method, &head.uri);
    let error_style = Style::for_errors(&head.headers, &info.query);
    let exchange = Exchange::begin(&state, &head, &info, &audit_id, peer);
    let mut notes = Notes::default();
    // A fault in one request ends that request alone.
    let work = stages(state, head, &mut body, info, &exchange, &audit_id, &mut notes);
    let mut response = match AssertUnwindSafe(work).catch_unwind().await {
        Ok(outcome) => outcome.unwrap_or_else(|status| reply::failure(error_style, &status)),
        Err(_) => {
            let mut response =
                reply::failure(error_style, &Status::internal("the request caused a panic; see the server's log"));
            response.extensions_mut().insert(Panicked);
            response
        }
    };
    if let Some(warning) = notes.warning.get() {
        reply::add_warnings(&mut response, &[(*warning).to_owned()]);
    }
    let headers = response.headers_mut();
    if is_http1 && !body.is_end_stream() && !Box::pin(drain(&mut body)).await {
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-cache, private"));
    headers.insert(AUDIT_ID, audit_id);
    headers.extend(CLASS.into_iter().zip(notes.class.into_iter().flatten()));
    exchange.end(response).await
}

/// What the stages add to the response, whichever of them makes it.
#[derive(Default)]
struct Notes {
    warning: OnceLock<&'static str>,
    class: Option<[HeaderValue; 2]>,
}

async fn stages(
    state: Arc<State>,
    mut head: http::request::Parts,
    body: &mut Incoming,
    info: RequestInfo,
    exchange: &Arc<Exchange>,
    audit_id: &HeaderValue,
    notes: &mut Notes,
) -> Result<Response, Status> {
    let (peer, trail) = (exchange.peer(), &exchange.trail);
    if state.shutdown.is_refusing() && !endpoints::is_probe(&info.path) {
        let mut response = reply::try_again(5, "The apiserver is shutting down");
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        return Ok(response);
    }
    let timeout = exchange.timeout.clone().map_err(|status| *status)?;

    let began = Instant::now();
    let caller = state.authentication.authenticate(&info.path, &mut head.headers, peer, &notes.warning).await;
    let caller = state.revocation.as_ref().map_or(Ok(()), |revocation| revocation.check(peer)).and(caller);
    exchange::count_authentication(caller.is_ok());
    exchange.identify(&head, &info, audit_id, caller.as_deref().ok()).await?;
    trail.step("Authenticate", began, &[]);
    let caller = caller.map_err(|why| {
        tracing::debug!("unable to authenticate the request: {why}");
        Status::unauthorized()
    })?;

    let user = keelson_auth::impersonate(&mut head.headers, caller.clone(), &state.authorization).await?;
    exchange.audit().filter(|_| !Arc::ptr_eq(&user, &caller)).inspect(|record| record.impersonated(&user));

    // Before authorization, which may call a webhook, and so is work that needs a limit too.
    let began = Instant::now();
    let admitted = state.limiter.admit(&info, &user, timeout).await;
    notes.class = admitted.class;
    trail.step("Wait for a seat", began, &[]);
    trail.excuse(began);
    let Some(seat) = admitted.seat else { return Ok(reply::try_again(1, "Too many requests")) };
    exchange.sit(seat);

    let with_selectors = state.registry.profile().has(keelson_api::Gate::AuthorizeWithSelectors);
    authorize(&state, &info.attributes(&user, with_selectors), trail).await?;

    let request = Request { head, info, user, exchange: exchange.clone(), timeout };
    if let Some(path) =
        request.info.resource.as_ref().filter(|path| state.serves_history && path.group == history::GROUP)
    {
        return Box::pin(history::serve(&state, &request, path)).await;
    }
    if let Some(remote) = request.info.group_version().and_then(|(group, version)| state.remotes.find(group, version)) {
        return Box::pin(proxy::forward(&remote, request, body, &state)).await;
    }
    if request.info.resource.is_some() {
        resources::serve(state, request, body).await
    } else {
        Box::pin(endpoints::serve(&state, &request)).await
    }
}

async fn authorize(state: &State, attributes: &Attributes<'_>, trail: &Trail) -> Result<(), Status> {
    let began = Instant::now();
    let verdict = state.authorization.authorize(attributes).await;
    trail.step("Authorize", began, &[]);
    exchange::count_authorization(&verdict);
    if verdict.is_allowed() || verdict.error.is_none() {
        let decision = if verdict.is_allowed() { "allow" } else { "forbid" };
        trail.annotate("authorization.k8s.io/decision", || decision.into());
        trail.annotate("authorization.k8s.io/reason", || verdict.reason.to_string());
    } else {
        trail.annotate("authorization.k8s.io/reason", || "internal error".into());
    }
    verdict.enforce(attributes)
}
