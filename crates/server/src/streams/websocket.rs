//! The server's side of a WebSocket handshake.

use std::io;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use http::{HeaderMap, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use keelson_object::Status;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::{CHUNK_BYTES, Connection};
use crate::reply::{Body, Response};
use crate::request::header;

/// Some clients send a whole file as one message of standard input.
pub(super) const MAX_STREAM_MESSAGE_BYTES: usize = 32 << 20;

pub(crate) fn is_requested(headers: &HeaderMap) -> bool {
    super::is_upgrade(headers) && header(headers, UPGRADE).eq_ignore_ascii_case("websocket")
}

/// The subprotocols that a client offers for a WebSocket, best first.
pub(crate) fn protocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    super::listed(headers, SEC_WEBSOCKET_PROTOCOL).filter(|_| is_requested(headers))
}

/// A WebSocket that can be opened once the response to its handshake is sent.
pub(crate) struct Accepted {
    upgrade: OnUpgrade,
    proof: String,
}

impl Accepted {
    pub fn new(head: &mut http::request::Parts) -> Result<Self, Status> {
        match (head.headers.get(SEC_WEBSOCKET_KEY), head.extensions.remove::<OnUpgrade>()) {
            (Some(key), Some(upgrade)) => Ok(Self { upgrade, proof: derive_accept_key(key.as_bytes()) }),
            _ => Err(Status::bad_request("a WebSocket needs HTTP/1.1 and a Sec-WebSocket-Key")),
        }
    }

    pub fn response(&self, protocol: Option<&str>) -> Result<Response, Status> {
        let mut response = http::Response::builder()
            .status(StatusCode::SWITCHING_PROTOCOLS)
            .header(UPGRADE, "websocket")
            .header(CONNECTION, "Upgrade")
            .header(SEC_WEBSOCKET_ACCEPT, &self.proof);
        if let Some(protocol) = protocol {
            response = response.header(SEC_WEBSOCKET_PROTOCOL, protocol);
        }
        response.body(Body::Whole(Bytes::new())).map_err(Status::internal)
    }

    pub async fn open(self, max_message_bytes: usize) -> io::Result<WebSocketStream<Connection>> {
        let connection = TokioIo::new(self.upgrade.await.map_err(io::Error::other)?);
        let config = WebSocketConfig::default()
            .read_buffer_size(max_message_bytes.min(CHUNK_BYTES))
            .max_message_size(Some(max_message_bytes))
            .max_frame_size(Some(max_message_bytes));
        Ok(WebSocketStream::from_raw_socket(connection, Role::Server, Some(config)).await)
    }
}

/// The content of the next message, or `None` once the client has gone. Reading also answers its pings.
pub(super) async fn next_data(messages: &mut (impl Stream<Item = Result<Message, Error>> + Unpin)) -> Option<Bytes> {
    loop {
        if let message @ (Message::Binary(_) | Message::Text(_)) = messages.next().await?.ok()? {
            return Some(message.into_data());
        }
    }
}

/// kubectl takes a close without this code for a failure.
pub(super) fn normal_close() -> Message {
    Message::Close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() }))
}
