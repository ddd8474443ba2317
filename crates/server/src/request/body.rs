//! The body of a request.

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use keelson_object::Status;

const MAX_BYTES: usize = 3 << 20;
/// Of a body that is too large, this much is read and dropped, so that a client that sends it all hears the 413.
const MAX_DISCARDED_BYTES: usize = 16 << 20;

/// The media type of the body, without its parameters.
pub(crate) fn content_type(headers: &HeaderMap) -> &str {
    super::header(headers, CONTENT_TYPE).split(';').next().unwrap_or_default().trim()
}

pub(crate) async fn read_body(mut body: Incoming) -> Result<Bytes, Status> {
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
