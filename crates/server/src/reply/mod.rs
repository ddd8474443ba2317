//! Writing a response: its form, its body and its headers.

mod body;
mod list;
mod object;
mod style;
mod table;

use std::collections::HashSet;
use std::sync::Arc;

pub(crate) use body::{Body, compress, takes_gzip};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER, WARNING, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, StatusCode};
use keelson_object::Status;
use keelson_registry::Answer;
pub(crate) use list::list;
pub(crate) use object::{Shape, encode, encode_answer};
pub(crate) use style::{JSON, Offer, PROTOBUF, Projection, Style, YAML};

use crate::exchange::Terminated;

pub(crate) type Response = http::Response<Body>;

/// All warnings together are cut short at this many characters, and each then at [`MAX_WARNING`].
const MAX_WARNINGS: usize = 4096;
const MAX_WARNING: usize = 256;
/// What a response has by the time that it is sent.
const USUAL_HEADERS: usize = 7;

pub(crate) fn respond(code: u16, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().reserve(USUAL_HEADERS);
    *response.status_mut() = StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// A reply in plain text, which no browser may take for anything else.
pub(crate) fn text(code: u16, text: impl Into<String>) -> Response {
    let mut response = respond(code, "text/plain; charset=utf-8", Bytes::from(text.into()));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// The answer for a path outside every served group.
pub(crate) fn no_such_page() -> Response {
    text(404, "404 page not found\n")
}

/// Turns a request away, to be sent again shortly.
pub(crate) fn try_again(seconds: u32, why: &str) -> Response {
    let mut response = text(429, format!("{why}, please try again later.\n"));
    response.headers_mut().insert(RETRY_AFTER, seconds.into());
    response.extensions_mut().insert(Terminated);
    response
}

pub(crate) fn method_not_allowed() -> Status {
    Status::new(405, "MethodNotAllowed", "the server does not allow this method on the requested resource")
        .with_details(Default::default())
}

pub(crate) fn failure(style: Style, status: &Status) -> Response {
    if status.code >= 500 {
        tracing::debug!("a request failed: {status}");
    }
    let body = Answer::status(status).object().map(|object| encode(style, &object)).unwrap_or_default();
    let mut response = respond(status.code, style.content_type(), body);
    // For the audit log.
    response.extensions_mut().insert(Arc::new(status.clone()));
    if let Some(seconds) =
        status.details.as_ref().map(|details| details.retry_after_seconds).filter(|seconds| *seconds > 0)
    {
        response.headers_mut().insert(RETRY_AFTER, seconds.into());
    }
    response
}

/// Adds a Warning header for each distinct warning. One with a control character is left out.
pub(crate) fn add_warnings(response: &mut Response, warnings: &[String]) {
    let mut seen = HashSet::new();
    let distinct: Vec<_> = warnings
        .iter()
        .filter(|text| !text.is_empty() && !text.contains(char::is_control) && seen.insert(*text))
        .collect();
    let too_long = distinct.iter().map(|text| text.chars().count()).sum::<usize>() > MAX_WARNINGS;
    let mut written = 0;
    for text in distinct {
        if written >= MAX_WARNINGS {
            break;
        }
        let kept: String = text.chars().take(if too_long { MAX_WARNING } else { usize::MAX }).collect();
        written += kept.chars().count();
        let value = format!("299 - \"{}\"", kept.replace('\\', "\\\\").replace('"', "\\\""));
        if let Ok(value) = HeaderValue::from_bytes(value.as_bytes()) {
            response.headers_mut().append(WARNING, value);
        }
    }
}
