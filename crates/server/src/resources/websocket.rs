//! A watch over a WebSocket, for browsers.

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{SinkExt, StreamExt};
use keelson_object::Status;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::reply::Response;
use crate::request::Request;
pub(super) use crate::streams::websocket::is_requested;
use crate::streams::websocket::{self, Accepted};

/// A watcher has nothing to say, so what it sends is small and is dropped.
const MAX_INCOMING_BYTES: usize = 4 << 10;

/// Accepts the upgrade, and sends each frame as a message.
pub(super) fn serve(
    request: &mut Request,
    frames: BoxStream<'static, Bytes>,
    as_text: bool,
) -> Result<Response, Status> {
    let client = Accepted::new(&mut request.head)?;
    // A browser that sends its token as a subprotocol must name a second one, and expects that back.
    let response = client.response(websocket::protocols(&request.head.headers).next())?;
    request.exchange.spawn(async move {
        if let Err(error) = pump(client, frames, as_text).await {
            tracing::debug!("a WebSocket watch ended: {error}");
        }
    });
    Ok(response)
}

async fn pump(
    client: Accepted,
    mut frames: BoxStream<'static, Bytes>,
    as_text: bool,
) -> Result<(), tungstenite::Error> {
    let mut socket = client.open(MAX_INCOMING_BYTES).await?;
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
