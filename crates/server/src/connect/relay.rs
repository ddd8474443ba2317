//! Passes a caller's request to a kubelet or a workload, which must not learn the caller's credentials.

use futures_util::{StreamExt, TryStreamExt};
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, HeaderName, UPGRADE};
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use keelson_net::OutboundBody;
use keelson_object::Status;

use super::Visit;
use super::target::Target;
use crate::proxy::{anonymous_headers, drop_hop_by_hop};
use crate::reply::{Body, Response};
use crate::streams;

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
/// How much of a refusal is quoted.
const MAX_TEXT_BYTES: usize = 50_000;

pub(super) fn bodiless() -> http::Request<OutboundBody> {
    http::Request::new(Empty::new().map_err(Into::into).boxed())
}

pub(super) fn streamed(body: Incoming) -> Body {
    Body::Stream(body.into_data_stream().map_err(Status::unavailable).boxed())
}

/// The start of a body, as far as it can be read.
pub(super) async fn text_of(body: Incoming) -> String {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while bytes.len() < MAX_TEXT_BYTES
        && let Some(Ok(chunk)) = chunks.next().await
    {
        bytes.extend(chunk.iter().take(MAX_TEXT_BYTES - bytes.len()));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The caller's request, addressed to a target and still without a body.
pub(super) fn request(visit: &Visit<'_>, target: &Target, path: &str) -> Result<http::Request<OutboundBody>, Status> {
    let head = &visit.request.head;
    let mut outbound = bodiless();
    (*outbound.method_mut(), *outbound.uri_mut()) = (head.method.clone(), target.url(path)?);
    let headers = outbound.headers_mut();
    *headers = anonymous_headers(&head.headers, &visit.state.identity_headers);
    if let Some(host) = head.uri.authority().and_then(|host| host.as_str().try_into().ok()) {
        headers.insert(HOST, host);
    }
    let client = visit.request.exchange.peer().address().ip().to_string();
    let hops: Vec<_> = streams::listed(headers, FORWARDED_FOR).chain([client.as_str()]).collect();
    let hops = hops.join(", ").try_into().map_err(Status::bad_request)?;
    headers.insert(FORWARDED_FOR, hops);
    Ok(outbound)
}

/// A target's answer for the caller. Which origins may read it is for this server to say.
pub(super) fn answer(mut answer: http::Response<Incoming>) -> Response {
    let headers = answer.headers_mut();
    drop_hop_by_hop(headers);
    for name in ["credentials", "headers", "methods", "origin"] {
        headers.remove(format!("access-control-allow-{name}"));
    }
    *answer.version_mut() = http::Version::default();
    answer.map(streamed)
}

/// A 101, or else the target's refusal, to be passed on.
pub(super) async fn ask_to_upgrade(
    target: &Target,
    outbound: http::Request<OutboundBody>,
) -> Result<Result<http::Response<Incoming>, Response>, Status> {
    let sent = target.client.send(outbound).await;
    let sent = sent.map_err(|why| Status::unclassified(format_args!("error dialing backend: {why}")))?;
    match sent.status() {
        StatusCode::SWITCHING_PROTOCOLS => Ok(Ok(sent)),
        code if code.as_u16() >= 400 => Ok(Err(answer(sent))),
        code => Err(Status::unclassified(format_args!("invalid upgrade response: status code {}", code.as_u16()))),
    }
}

/// Joins the caller to a target, but only once that has answered 101: until then the connection still takes requests,
/// and would take them with this server's certificate.
pub(super) async fn upgrade(mut visit: Visit<'_>, target: &Target, path: &str) -> Result<Response, Status> {
    let client = visit.request.head.extensions.remove::<OnUpgrade>();
    let client = client.ok_or_else(|| Status::bad_request("an upgrade needs HTTP/1.1"))?;
    let mut outbound = request(&visit, target, path)?;
    outbound.headers_mut().insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    let protocols = visit.request.head.headers.get_all(UPGRADE).into_iter();
    outbound.headers_mut().extend(protocols.map(|protocol| (UPGRADE, protocol.clone())));
    Ok(match ask_to_upgrade(target, outbound).await? {
        Ok(mut agreed) => {
            visit.request.exchange.spawn(streams::splice(
                client,
                hyper::upgrade::on(&mut agreed),
                visit.state.backends.pace,
            ));
            agreed.headers_mut().remove(CONTENT_LENGTH);
            agreed.map(|_| Vec::new().into())
        }
        Err(refusal) => refusal,
    })
}
