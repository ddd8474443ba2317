//! A watch over a WebSocket, for browsers.

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{SinkExt, StreamExt};
use http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use http::{HeaderMap, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use keelson_object::Status;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};

use crate::reply::{Body, Response};
use crate::request::header;

/// A watcher has nothing to say, so what it sends is small and is dropped.
const MAX_INCOMING_BYTES: usize = 4 << 10;

pub(super) fn is_requested(headers: &HeaderMap) -> bool {
    header(headers, UPGRADE).eq_ignore_ascii_case("websocket")
        && header(headers, CONNECTION).split(',').any(|option| option.trim().eq_ignore_ascii_case("upgrade"))
}

/// Accepts the upgrade, and sends each frame as a message.
pub(super) fn serve(
    head: &mut http::request::Parts,
    frames: BoxStream<'static, Bytes>,
    as_text: bool,
) -> Result<Response, Status> {
    let (Some(key), Some(upgrade)) = (head.headers.get(SEC_WEBSOCKET_KEY), head.extensions.remove::<OnUpgrade>())
    else {
        return Err(Status::bad_request("a WebSocket needs HTTP/1.1 and a Sec-WebSocket-Key"));
    };
    let mut response = http::Response::builder()
        .status(StatusCode::SWITCHING_PROTOCOLS)
        .header(UPGRADE, "websocket")
        .header(CONNECTION, "Upgrade")
        .header(SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes()));
    // A browser that sends its token as a subprotocol must name a second one, and expects that back.
    if let Some(protocol) =
        header(&head.headers, SEC_WEBSOCKET_PROTOCOL).split(',').map(str::trim).find(|name| !name.is_empty())
    {
        response = response.header(SEC_WEBSOCKET_PROTOCOL, protocol);
    }
    tokio::spawn(async move {
        if let Err(error) = pump(upgrade, frames, as_text).await {
            tracing::debug!("a WebSocket watch ended: {error}");
        }
    });
    response.body(Body::Whole(Bytes::new())).map_err(Status::internal)
}

async fn pump(
    upgrade: OnUpgrade,
    mut frames: BoxStream<'static, Bytes>,
    as_text: bool,
) -> Result<(), tungstenite::Error> {
    let connection = TokioIo::new(upgrade.await.map_err(std::io::Error::other)?);
    let limit = Some(MAX_INCOMING_BYTES);
    let config =
        WebSocketConfig::default().read_buffer_size(MAX_INCOMING_BYTES).max_message_size(limit).max_frame_size(limit);
    let mut socket = WebSocketStream::from_raw_socket(connection, Role::Server, Some(config)).await;
    loop {
        tokio::select! {
            frame = frames.next() => match frame {
                Some(frame) if as_text => socket.send(Message::Text(frame.try_into()?)).await?,
                Some(frame) => socket.send(Message::Binary(frame)).await?,
                None => return socket.close(None).await,
            },
            incoming = socket.next() => if incoming.transpose()?.is_none() {
                return Ok(());
            },
        }
    }
}
