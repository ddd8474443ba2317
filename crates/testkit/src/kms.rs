//! A KMS v2 plugin on a Unix socket. It wraps a secret by flipping its bits, which will do for a test.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;

use anyhow::Result;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::UnixListener;
use tokio::task::JoinSet;

const ANNOTATION: &str = "kms.example.com";

/// Every request and reply of the API has this shape, but for what follows the first two fields.
#[derive(Message)]
struct Fields {
    #[prost(bytes = "vec", tag = 1)]
    first: Vec<u8>,
    #[prost(string, tag = 2)]
    second: String,
    #[prost(bytes = "vec", tag = 3)]
    third: Vec<u8>,
    #[prost(btree_map = "string, string", tag = 4)]
    annotations: BTreeMap<String, String>,
}

/// A running plugin. Dropping this stops it.
pub struct Kms {
    _task: JoinSet<()>,
}

impl Kms {
    /// Serves on a socket with the key of this name. It unwraps what any key has wrapped.
    pub fn start(socket: &Path, key_id: &'static str) -> Result<Self> {
        // An earlier plugin leaves its socket behind.
        let _ = std::fs::remove_file(socket);
        let (listener, mut task) = (UnixListener::bind(socket)?, JoinSet::new());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let service = hyper::service::service_fn(move |request| serve(request, key_id));
                connections
                    .spawn(http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Self { _task: task })
    }
}

async fn serve(
    request: http::Request<hyper::body::Incoming>,
    key_id: &str,
) -> Result<http::Response<impl hyper::body::Body<Data = Bytes, Error = Infallible> + use<>>> {
    let (head, body) = request.into_parts();
    let request = Fields::decode(body.collect().await?.to_bytes().get(5..).unwrap_or_default())?;
    let flipped = request.first.iter().map(|byte| !byte).collect();
    let reply = match head.uri.path().strip_prefix("/v2.KeyManagementService/") {
        Some("Status") => Fields { first: "v2".into(), second: "ok".into(), third: key_id.into(), ..Fields::default() },
        Some("Encrypt") => {
            let annotation = Fields { first: ANNOTATION.into(), second: key_id.into(), ..Fields::default() };
            Fields { first: flipped, second: key_id.into(), third: annotation.encode_to_vec(), ..Fields::default() }
        }
        Some("Decrypt") if request.annotations.get(ANNOTATION).is_some_and(|id| id.as_bytes() == request.third) => {
            Fields { first: flipped, ..Fields::default() }
        }
        _ => anyhow::bail!("no such method, or the annotation did not come back"),
    };
    let frame = [&[0][..], &(reply.encoded_len() as u32).to_be_bytes(), &reply.encode_to_vec()].concat();
    let trailers = http::HeaderMap::from_iter([(http::HeaderName::from_static("grpc-status"), 0.into())]);
    let body = Full::from(frame).with_trailers(std::future::ready(Some(Ok(trailers))));
    Ok(http::Response::builder().header("content-type", "application/grpc").body(body)?)
}
