//! Passes a request on to an aggregated API server, as the user who made it.

use futures_util::{StreamExt, TryStreamExt};
use http::header::{AUTHORIZATION, CONNECTION, CONTENT_LENGTH, HeaderName, UPGRADE};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use keelson_controllers::Remote;
use keelson_kinds::User;
use keelson_object::Status;

use crate::pipeline::State;
use crate::reply::{self, Body, Response};
use crate::request::{Request, read_body};
use crate::streams::{self, Pace};

/// These describe one connection, and do not travel further.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(crate) async fn forward(
    remote: &Remote,
    mut request: Request,
    body: &mut Incoming,
    state: &State,
) -> Result<Response, Status> {
    if !remote.available {
        return Ok(reply::text(503, "service unavailable\n"));
    }
    // The backend might resolve these, and so serve another path than the one that was authorized.
    if request.info.path.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(Status::bad_request("the path may not hold . or .. segments"));
    }
    let unreachable =
        |why: &dyn std::fmt::Display| Status::unavailable(format_args!("error trying to reach service: {why}"));
    let mut outbound = http::Request::new(Full::new(read_body(body).await?).map_err(Into::into).boxed());
    let client_upgrade = request.head.extensions.remove::<OnUpgrade>().zip(request.head.headers.get(UPGRADE).cloned());
    *outbound.method_mut() = request.head.method.clone();
    *outbound.headers_mut() = outbound_headers(&request.head.headers, &request.user, &state.identity_headers)?;
    if !state.registry.profile().has(keelson_api::Gate::RemoteRequestHeaderUID) {
        outbound.headers_mut().remove("x-remote-uid");
    }
    if let Some((_, protocol)) = &client_upgrade {
        outbound.headers_mut().extend([(UPGRADE, protocol.clone()), (CONNECTION, HeaderValue::from_static("Upgrade"))]);
    }
    let target = request.head.uri.path_and_query().map_or("/", |target| target.as_str());
    remote.backend.aim(&mut outbound, target).await.map_err(|why| unreachable(&why))?;
    let sent =
        tokio::time::timeout(request.timeout, remote.backend.client().map_err(|why| unreachable(&why))?.send(outbound))
            .await;
    let mut answer = sent
        .map_err(|_| Status::timeout("the aggregated API server did not answer"))?
        .map_err(|why| unreachable(&why))?;
    match (answer.status(), client_upgrade) {
        (StatusCode::SWITCHING_PROTOCOLS, Some((client, _))) => {
            request.exchange.spawn(streams::splice(client, hyper::upgrade::on(&mut answer), Pace::default()))
        }
        // A client would follow it with its credentials.
        (status, _)
            if !state.pass_redirects && status.is_redirection() && answer.headers().contains_key("location") =>
        {
            return Ok(reply::text(502, "the backend attempted to redirect this request, which is not permitted\n"));
        }
        _ => drop_hop_by_hop(answer.headers_mut()),
    }
    Ok(answer.map(|body| Body::Stream(body.into_data_stream().map_err(Status::unavailable).boxed())))
}

pub(crate) fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let listed =
        headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok()).flat_map(|names| names.split(','));
    let names: Vec<String> = listed.map(str::trim).chain(HOP_BY_HOP).map(String::from).collect();
    names.iter().for_each(|name| drop(headers.remove(name.as_str())));
}

/// The caller's headers, without those that prove or claim who it is. `identity_headers` are the names and prefixes
/// that a backend believes, in lower case.
pub(crate) fn anonymous_headers(sent: &HeaderMap, identity_headers: &[String]) -> HeaderMap {
    let is_identity = |name: &str| {
        ["x-remote-", "impersonate-"]
            .into_iter()
            .chain(identity_headers.iter().map(String::as_str))
            .any(|prefix| name.starts_with(prefix))
    };
    let kept =
        sent.iter().filter(|(name, _)| ![AUTHORIZATION, CONTENT_LENGTH].contains(name) && !is_identity(name.as_str()));
    let mut headers: HeaderMap = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    drop_hop_by_hop(&mut headers);
    headers
}

fn outbound_headers(sent: &HeaderMap, user: &User, identity_headers: &[String]) -> Result<HeaderMap, Status> {
    let mut headers = anonymous_headers(sent, identity_headers);
    let mut add = |name: &str, value: &str| {
        // Leaving out part of an identity could give it other rights.
        let unsendable = || Status::internal("the user's identity cannot be sent in headers");
        headers
            .try_append(
                HeaderName::try_from(name).map_err(|_| unsendable())?,
                HeaderValue::from_bytes(value.as_bytes()).map_err(|_| unsendable())?,
            )
            .map_err(|_| unsendable())
    };
    add("x-remote-user", &user.name)?;
    if !user.uid.is_empty() {
        add("x-remote-uid", &user.uid)?;
    }
    user.groups.iter().try_for_each(|group| add("x-remote-group", group).map(drop))?;
    for (key, values) in &user.extra {
        let name = format!("x-remote-extra-{}", keelson_net::escape_percent(key, b"!#$&'*+^`|"));
        values.iter().try_for_each(|value| add(&name, value).map(drop))?;
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_cannot_choose_its_identity() {
        let forged = [
            ("x-remote-user", "admin"),
            ("x-remote-extra-scope", "all"),
            ("x-who", "admin"),
            ("connection", "x-remote-group"),
            ("x-custom", "kept"),
        ];
        let sent: HeaderMap = forged
            .into_iter()
            .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)))
            .collect();
        let headers = outbound_headers(&sent, &User::new("bob", ["dev"]), &["x-who".into()]).unwrap();
        let mut lines: Vec<_> =
            headers.iter().map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())).collect();
        lines.sort();
        assert_eq!(lines, ["x-custom: kept", "x-remote-group: dev", "x-remote-user: bob"]);
    }
}
