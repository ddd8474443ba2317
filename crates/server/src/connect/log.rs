//! A container's log, streamed from its kubelet.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use keelson_api::Gate;
use keelson_object::time::Time;
use keelson_object::{FieldError, FieldErrorKind, Qualified, Status};

use super::{Visit, query_string, relay, target};
use crate::reply::{self, Body, Offer, Response, Style};
use crate::request::Query;

const STREAMS: [&str; 3] = ["All", "Stderr", "Stdout"];

pub(super) async fn serve(visit: Visit<'_>) -> Result<Response, Status> {
    let (query, name) = (&visit.request.info.query, &visit.call.name);
    // The reference wants a client that could read an object, although it answers with text.
    Style::negotiate(&visit.request.head.headers, query, Offer { protobuf: true, projections: true, streams: false })?;
    let options = options(query, name, visit.collection.profile().has(Gate::PodLogsQuerySplitStreams))?;
    let pod = visit.find("pods", name).await?;
    let container = target::container(&pod, query.text("container"))?;
    let Some(mut kubelet) = visit.kubelet_of(&pod).await? else {
        let mut response = Response::new(Body::Whole(Bytes::new()));
        *response.status_mut() = http::StatusCode::NO_CONTENT;
        return Ok(response);
    };
    if query.flag("insecureSkipTLSVerifyBackend") == Some(true) {
        kubelet.client = visit.state.backends.unverified_kubelet.clone();
    }
    let url = kubelet.url(&format!("/containerLogs/{}/{name}/{container}{options}", visit.call.namespace))?;
    let mut outbound = relay::bodiless();
    *outbound.uri_mut() = url.clone();
    let answer = kubelet
        .client
        .send(outbound)
        .await
        .map_err(|why| Status::unclassified(format_args!("Get \"{url}\": {why}")))?;
    match answer.status().as_u16() {
        200..=206 if query.flag("follow") == Some(true) => {
            let lines = answer.into_body().into_data_stream().map_err(Status::unavailable);
            let mut stopping = visit.state.backends.stopping.subscribe();
            let has_stopped = stopping.clone();
            let lines = lines.take_until(async move { drop(stopping.wait_for(|stopping| *stopping).await) });
            // A clean end would say that the container has ended.
            let cut = stream::once(async move {
                has_stopped.borrow().then(|| Err(Status::unavailable("the server is stopping")))
            });
            Ok(reply::respond(200, "text/plain", Body::Stream(lines.chain(cut.filter_map(std::future::ready)).boxed())))
        }
        200..=206 => Ok(reply::respond(200, "text/plain", relay::streamed(answer.into_body()))),
        300..=399 => Err(Status::unclassified(format_args!("Get \"{url}\": redirects forbidden"))),
        code => Err(refusal(code, &relay::text_of(answer.into_body()).await, name)),
    }
}

/// Checks the options, and returns them as the kubelet's query string.
fn options(query: &Query, pod: &str, splits_streams: bool) -> Result<String, Status> {
    let numbers = [("tailLines", 0), ("limitBytes", 1), ("sinceSeconds", 1)];
    let since_time = query.get("sinceTime").filter(|text| !text.is_empty());
    let since_time = since_time.map(Time::parse).transpose().map_err(Status::bad_request)?;
    let forbidden = |path, why| FieldError::new(FieldErrorKind::Forbidden, path, why);
    let (mut pairs, mut errors) = (Vec::new(), Vec::new());
    for (name, least) in numbers {
        match query.integer(name)? {
            Some(_) if name == "sinceSeconds" && since_time.is_some() => {
                errors.push(forbidden("[]", "at most one of `sinceTime` or `sinceSeconds` may be specified"));
            }
            Some(number) if number >= least => pairs.push((name, number.to_string())),
            Some(number) if least == 0 => {
                errors.push(FieldError::invalid(name, number, "must be greater than or equal to 0"));
            }
            Some(number) => errors.push(FieldError::invalid(name, number, "must be greater than 0")),
            None => {}
        }
    }
    match query.get("stream") {
        None => {}
        Some(_) if !splits_streams => errors.push(forbidden("stream", "may not be specified")),
        Some(stream) if !STREAMS.contains(&stream) => {
            errors.push(FieldError::not_supported("stream", stream, &STREAMS))
        }
        Some(stream) if stream != "All" && query.get("tailLines").is_some() => {
            errors.push(forbidden("[]", "`tailLines` and specific `stream` are mutually exclusive for now"));
        }
        Some(stream) => pairs.push(("stream", stream.into())),
    }
    if !errors.is_empty() {
        return Err(Status::invalid(Qualified { group: "", name: "PodLogOptions" }, pod, &errors));
    }
    let switches = ["follow", "previous", "timestamps"].into_iter().filter(|name| query.flag(name) == Some(true));
    pairs.extend(switches.map(|name| (name, "true".into())));
    pairs.extend(since_time.map(|time| ("sinceTime", time.to_string())));
    pairs.sort();
    Ok(query_string(pairs))
}

fn refusal(code: u16, text: &str, pod: &str) -> Status {
    let (reason, message) = match code {
        400 => return Status::bad_request(text),
        500 => return Status::internal(text),
        401 => ("Unauthorized", "the server has asked for the client to provide credentials"),
        403 => ("Forbidden", text),
        404 => ("NotFound", "the server could not find the requested resource"),
        429 => ("TooManyRequests", "the server has received too many requests and has asked us to try again later"),
        503 => ("ServiceUnavailable", "the server is currently unable to handle the request"),
        _ => ("", text),
    };
    let details = keelson_object::Details::naming(Qualified { group: "", name: "pods/log" }, pod);
    Status::new(code.max(400), reason, format_args!("{message} ( pods/log {pod})")).with_details(details)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_options_reach_the_kubelet() {
        let query = Query::parse("follow=1&previous=false&tailLines=0&sinceTime=2020-01-01T01:00:00%2B01:00&x=y");
        let expected = "?follow=true&sinceTime=2020-01-01T00%3A00%3A00Z&tailLines=0";
        assert_eq!(options(&query, "p", false).unwrap(), expected);
    }

    #[test]
    fn a_stream_can_be_chosen_only_under_its_gate() {
        let query = Query::parse("stream=Stderr");
        assert_eq!(options(&query, "p", true).unwrap(), "?stream=Stderr");
        assert_eq!(options(&query, "p", false).unwrap_err().code, 422);
    }
}
