//! The `proxy` of a pod, a service or a node.

use std::pin::pin;

use futures_util::stream;
use http::header::{CONTENT_LENGTH, HOST, LOCATION};
use http::{Method, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Incoming};
use keelson_api::core::v1::PodProxyOptions;
use keelson_net::{CallError, Client, OutboundBody, escape_percent, resolve_dots};
use keelson_object::{Status, value};
use tokio::sync::mpsc;

use super::links::Links;
use super::{Visit, relay};
use crate::reply::Response;
use crate::request::header;
use crate::streams;

/// What a path may hold without escapes, besides letters and digits.
const IN_PATH: &[u8] = b"/!$&'()*+,;=:@";

pub(super) async fn serve(visit: Visit<'_>, body: &mut Incoming) -> Result<Response, Status> {
    // `api/v1`, perhaps `namespaces/NAME`, and `RESOURCE/NAME/proxy`.
    let depth = if visit.call.namespace.is_empty() { 5 } else { 7 };
    let whole = visit.request.info.path.trim_start_matches('/');
    let (prefix, tail) = whole.split_at(whole.match_indices('/').nth(depth - 1).map_or(whole.len(), |found| found.0));
    let prefix = format!("/{}", escape_percent(prefix, IN_PATH));
    // The options of all three proxies have the one field.
    let options = visit.admit(value!({"path": tail})).await?;
    let path = options.view::<PodProxyOptions<'_>>().path().to_string();
    let target = visit.proxied().await?;

    let head = &visit.request.head;
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let (is_bare, path) = (path.is_empty(), escape_percent(&resolve_dots(&path), IN_PATH));
    if streams::is_upgrade(&head.headers) {
        // With a query, a GET could run a command through the kubelet, which takes more than the right to get.
        let path = if target.is_kubelet { path } else { path + &query };
        return relay::upgrade(visit, &target, &path).await;
    }
    if is_bare && matches!(head.method, Method::GET | Method::HEAD) {
        // Relative links need the slash.
        let moved = http::Response::builder().status(StatusCode::MOVED_PERMANENTLY);
        return moved.header(LOCATION, format!("{prefix}/{query}")).body(Vec::new().into()).map_err(Status::internal);
    }

    let mut outbound = relay::request(&visit, &target, &format!("{path}{query}"))?;
    let headers = outbound.headers_mut();
    headers.insert("x-forwarded-uri", format!("{prefix}{path}").try_into().map_err(Status::bad_request)?);
    headers.extend(head.headers.get(CONTENT_LENGTH).map(|length| (CONTENT_LENGTH, length.clone())));
    let links = Links { prefix, own_host: header(headers, HOST).into(), target_host: target.authority() };
    let answer = send(&target.client, outbound, body).await;
    let answer = answer.map_err(|why| Status::unavailable(format_args!("error trying to reach service: {why}")))?;
    if answer.status() == StatusCode::SWITCHING_PROTOCOLS {
        return Err(Status::unavailable("error trying to reach service: it switched protocols unasked"));
    }
    links.redirect(relay::answer(answer)).await
}

/// Sends the caller's body as it arrives, of any size, until the target answers.
async fn send(
    client: &Client,
    mut outbound: http::Request<OutboundBody>,
    body: &mut Incoming,
) -> Result<http::Response<Incoming>, CallError> {
    if body.is_end_stream() {
        return client.send(outbound).await;
    }
    let (frames, mut queued) = mpsc::channel(1);
    // A queue that is dropped before its `None` was cut short, and the target must not take that for the whole body.
    let next = move |cx: &mut std::task::Context<'_>| {
        queued.poll_recv(cx).map(|frame| frame.unwrap_or_else(|| Some(Err("the request's body was cut short".into()))))
    };
    *outbound.body_mut() = BodyExt::boxed(StreamBody::new(stream::poll_fn(next)));
    let upload = async move {
        while let Some(frame) = body.frame().await {
            frames.send(Some(frame.map_err(Into::into))).await.ok()?;
        }
        frames.send(None).await.ok()
    };
    let mut answer = pin!(client.send(outbound));
    tokio::select! {
        answer = &mut answer => answer,
        _ = upload => answer.await,
    }
}
