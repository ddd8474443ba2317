//! What happens on a connection once it is upgraded.
//!
//! Each stream is one task with two directions. A direction holds one chunk at a time, so a slow reader slows its
//! writer and nothing piles up here.

pub(crate) mod command;
mod spdy;
pub(crate) mod websocket;

use std::io;
use std::num::NonZeroU64;
use std::pin::pin;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use http::HeaderMap;
use http::header::{CONNECTION, UPGRADE};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use self::websocket::Accepted;

const CHUNK_BYTES: usize = 32 << 10;
/// How long one side gets to finish once the other has.
const LINGER: Duration = Duration::from_secs(5);

type Connection = TokioIo<Upgraded>;

/// The most bytes a second in each direction of a stream.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pace(pub Option<NonZeroU64>);

impl Pace {
    async fn after(self, bytes: usize) {
        if let Some(rate) = self.0 {
            tokio::time::sleep(Duration::from_secs_f64(bytes as f64 / rate.get() as f64)).await;
        }
    }
}

/// Whether a request asks to change protocol.
pub(crate) fn is_upgrade(headers: &HeaderMap) -> bool {
    headers.contains_key(UPGRADE) && listed(headers, CONNECTION).any(|option| option.eq_ignore_ascii_case("upgrade"))
}

/// The items of a header that is a comma-separated list, and may repeat.
pub(crate) fn listed(headers: &HeaderMap, name: http::HeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim).filter(|item| !item.is_empty())
}

/// Runs both directions until one ends, and the other a little longer: to close a socket that has unread input resets
/// it, and its peer may then lose the last of the output.
async fn both_ways(one: impl Future, other: impl Future) {
    let (mut one, mut other) = (pin!(one), pin!(other));
    tokio::select! {
        _ = &mut one => drop(timeout(LINGER, other).await),
        _ = &mut other => drop(timeout(LINGER, one).await),
    }
}

/// The sending half of a connection. Once that fails it drops what it is given, since its peer may have stopped
/// listening and still have output on the way.
struct Outlet<W>(Option<W>);

impl<W: AsyncWrite + Unpin> Outlet<W> {
    async fn send(&mut self, bytes: &[u8]) {
        if let Some(writer) = &mut self.0
            && (writer.write_all(bytes).await.is_err() || writer.flush().await.is_err())
        {
            self.0 = None;
        }
    }

    async fn close(self) {
        if let Some(mut writer) = self.0 {
            let _ = writer.shutdown().await;
        }
    }
}

/// Passes bytes between a client and a backend that have agreed on a protocol.
pub(crate) async fn splice(client: OnUpgrade, backend: OnUpgrade, pace: Pace) {
    if let Ok((client, backend)) = tokio::try_join!(client, backend) {
        join(TokioIo::new(client), TokioIo::new(backend), pace).await;
    }
}

async fn join(client: impl AsyncRead + AsyncWrite, backend: impl AsyncRead + AsyncWrite, pace: Pace) {
    let ((from_client, to_client), (from_backend, to_backend)) = (tokio::io::split(client), tokio::io::split(backend));
    both_ways(copy(from_client, to_backend, pace), copy(from_backend, to_client, pace)).await;
}

async fn copy(mut from: impl AsyncRead + Unpin, to: impl AsyncWrite + Unpin, pace: Pace) {
    let (mut chunk, mut to) = (vec![0; CHUNK_BYTES], Outlet(Some(to)));
    while let Ok(size @ 1..) = from.read(&mut chunk).await {
        to.send(&chunk[..size]).await;
        pace.after(size).await;
    }
    to.close().await;
}

/// Carries a backend's bytes in the messages of a WebSocket, which is how `kubectl port-forward` sends SPDY.
pub(crate) async fn tunnel(client: Accepted, backend: OnUpgrade, pace: Pace) -> io::Result<()> {
    let (mut to_client, mut from_client) = client.open(websocket::MAX_STREAM_MESSAGE_BYTES).await?.split();
    let (mut from_backend, to_backend) = tokio::io::split(TokioIo::new(backend.await.map_err(io::Error::other)?));
    let up = async {
        let mut to_backend = Outlet(Some(to_backend));
        while let Some(bytes) = websocket::next_data(&mut from_client).await {
            to_backend.send(&bytes).await;
            pace.after(bytes.len()).await;
        }
        to_backend.close().await;
    };
    let down = async {
        let mut chunk = vec![0; CHUNK_BYTES];
        while let Ok(size @ 1..) = from_backend.read(&mut chunk).await {
            to_client.send(chunk[..size].to_vec().into()).await?;
            pace.after(size).await;
        }
        to_client.send(websocket::normal_close()).await
    };
    both_ways(up, down).await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use tokio::io::duplex;
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_client_that_has_finished_sending_still_gets_its_answer() {
        let ((mut client, near), (far, mut backend)) = (duplex(64), duplex(64));
        let stream = tokio::spawn(join(near, far, Pace::default()));
        client.write_all(b"question").await.unwrap();
        client.shutdown().await.unwrap();
        let mut heard = String::new();
        backend.read_to_string(&mut heard).await.unwrap();
        backend.write_all(b"answer").await.unwrap();
        // The backend never closes, and the stream ends all the same.
        client.read_to_string(&mut heard).await.unwrap();
        assert_eq!(heard, "questionanswer");
        stream.await.unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_does_not_read_holds_up_the_backend() {
        let ((_client, near), (far, mut backend)) = (duplex(64), duplex(64));
        tokio::spawn(join(near, far, Pace::default()));
        assert!(timeout(Duration::from_secs(3600), backend.write_all(&[0; 2 * CHUNK_BYTES])).await.is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn the_pace_limits_the_rate() {
        let began = Instant::now();
        copy(&[0; 100_000][..], tokio::io::sink(), Pace(NonZeroU64::new(10_000))).await;
        assert_eq!(began.elapsed().as_secs(), 10);
    }
}
