//! The body of a request.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use keelson_object::Status;

const MAX_BYTES: usize = 3 << 20;
/// Of a body that is too large, this much is read and dropped, so that a client that sends it all hears the 413.
const MAX_DISCARDED_BYTES: usize = 16 << 20;
/// How much of the body of a refused request is waited for, and for how long.
const MAX_DRAINED_BYTES: usize = 256 << 10;
const DRAIN_TIME: Duration = Duration::from_secs(1);

/// The media type of the body, without its parameters.
pub(crate) fn content_type(headers: &HeaderMap) -> &str {
    super::header(headers, CONTENT_TYPE).split(';').next().unwrap_or_default().trim()
}

/// Reads and drops what a handler left unread, so that an HTTP/1 connection can be used again. Tells whether it can.
pub(crate) async fn drain(body: &mut Incoming) -> bool {
    let read_all = async {
        let mut size = 0;
        while let Some(frame) = body.frame().await {
            size += frame.ok()?.data_ref().map_or(0, Bytes::len);
            if size > MAX_DRAINED_BYTES {
                return None;
            }
        }
        Some(())
    };
    tokio::time::timeout(DRAIN_TIME, read_all).await.is_ok_and(|ended| ended.is_some())
}

pub(crate) async fn read_body(body: &mut Incoming) -> Result<Bytes, Status> {
    let (mut first, mut joined, mut size) = (Bytes::new(), Vec::new(), 0);
    while size <= MAX_DISCARDED_BYTES
        && let Some(frame) = body.frame().await
    {
        let frame = frame.map_err(|error| Status::bad_request(format_args!("the body cannot be read: {error}")))?;
        let Ok(data) = frame.into_data() else { continue };
        size += data.len();
        if size > MAX_BYTES {
            joined = Vec::new();
        } else if size == data.len() {
            first = data;
        } else if !data.is_empty() {
            joined.extend_from_slice(&std::mem::take(&mut first));
            joined.extend_from_slice(&data);
        }
    }
    if size > MAX_BYTES {
        return Err(Status::too_large(format_args!("limit is {MAX_BYTES}")));
    }
    Ok(if joined.is_empty() { first } else { joined.into() })
}
