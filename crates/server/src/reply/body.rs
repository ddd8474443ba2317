//! The body of a response: whole or streamed, and compressed if it is large.

use std::io::Write;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, VARY};
use http::{HeaderMap, HeaderValue};
use hyper::body::{Frame, SizeHint};
use keelson_object::Status;

use super::Response;
use crate::request::header;

/// A smaller body is not worth compressing.
pub(super) const COMPRESS_FROM_BYTES: usize = 128 << 10;

pub(crate) enum Body {
    Whole(Bytes),
    /// An error breaks the response off, so that the client cannot take it for complete.
    Stream(BoxStream<'static, Result<Bytes, Status>>),
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self::Whole(bytes)
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Whole(bytes.into())
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        match self.get_mut() {
            Self::Whole(bytes) => Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes))))),
            Self::Stream(chunks) => chunks.poll_next_unpin(cx).map_ok(Frame::data),
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        if let Self::Whole(bytes) = self { SizeHint::with_exact(bytes.len() as u64) } else { SizeHint::default() }
    }
}

pub(crate) fn takes_gzip(request: &HeaderMap) -> bool {
    header(request, ACCEPT_ENCODING).split(',').any(|coding| coding.trim() == "gzip")
}

/// Compresses a large response, as it is sent, if the client takes gzip. Not for a watch, whose events must not wait.
pub(crate) fn compress(request: &HeaderMap, mut response: Response) -> Response {
    let is_small = matches!(response.body(), Body::Whole(bytes) if bytes.len() <= COMPRESS_FROM_BYTES);
    if is_small || !takes_gzip(request) {
        return response;
    }
    response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    response.headers_mut().append(VARY, HeaderValue::from_static("Accept-Encoding"));
    response.map(|body| {
        let plain = match body {
            Body::Stream(chunks) => chunks,
            Body::Whole(bytes) => {
                let starts = (0..bytes.len()).step_by(COMPRESS_FROM_BYTES);
                stream::iter(
                    starts.map(move |start| Ok(bytes.slice(start..bytes.len().min(start + COMPRESS_FROM_BYTES)))),
                )
                .boxed()
            }
        };
        let start = Some((plain, GzEncoder::new(Vec::new(), Compression::fast())));
        let compressed = stream::try_unfold(start, |state| async move {
            let Some((mut plain, mut encoder)) = state else { return Ok(None) };
            let Some(chunk) = plain.next().await else {
                return Ok(Some((encoder.finish().map_err(Status::internal)?.into(), None)));
            };
            encoder.write_all(&chunk?).map_err(Status::internal)?;
            Ok(Some((std::mem::take(encoder.get_mut()).into(), Some((plain, encoder)))))
        });
        Body::Stream(compressed.boxed())
    })
}
