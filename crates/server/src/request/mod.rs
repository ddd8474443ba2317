//! Reading a request: what it is about, what it accepts and what it sends.

mod accept;
mod body;
mod info;
mod query;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use accept::{MediaRange, media_ranges};
pub(crate) use body::{content_type, drain, read_body};
use http::header::AsHeaderName;
pub(crate) use info::{RequestInfo, ResourcePath};
use keelson_kinds::User;
pub(crate) use query::Query;

use crate::exchange::Exchange;

/// A request that is authenticated and authorized, without its body.
pub(crate) struct Request {
    pub head: http::request::Parts,
    pub info: RequestInfo,
    pub user: Arc<User>,
    pub exchange: Arc<Exchange>,
    /// How long it may take, unless it is a watch.
    pub timeout: Duration,
}

/// The first value of a header; empty if there is none or it is not text.
pub(crate) fn header(headers: &http::HeaderMap, name: impl AsHeaderName) -> &str {
    headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or_default()
}
