//! Exec and attach for a client that speaks `v5.channel.k8s.io` over a WebSocket, to a kubelet that speaks
//! `v4.channel.k8s.io` over SPDY. Both carry the same payloads: a channel of the one is a stream of the other.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use keelson_object::Status;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::spdy::{self, Event};
use super::websocket::{self, Accepted};
use super::{CHUNK_BYTES, LINGER, Outlet, Pace, both_ways};

pub(crate) const CLIENT_PROTOCOL: &str = "v5.channel.k8s.io";
pub(crate) const KUBELET_PROTOCOL: &str = "v4.channel.k8s.io";

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const OUTCOME: u8 = 3;
const RESIZE: u8 = 4;
/// Followed by a channel on which the client will send no more.
const CLOSE: u8 = 255;
/// By channel.
const STREAM_TYPES: [&str; 5] = ["stdin", "stdout", "stderr", "error", "resize"];

const OPEN_TIMEOUT: Duration = Duration::from_secs(60);
/// Keeps load balancers and tunnels from dropping a quiet session.
const PING_PERIOD: Duration = Duration::from_secs(5);
const MAX_OUTCOME_BYTES: usize = 1 << 20;

/// What a command is connected to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wiring {
    pub stdin: bool,
    pub stdout: bool,
    pub stderr: bool,
    pub tty: bool,
}

impl Wiring {
    /// A terminal has one output.
    fn channels(self) -> impl Iterator<Item = u8> {
        let used = [self.stdin, self.stdout, self.stderr && !self.tty, true, self.tty];
        (STDIN..=RESIZE).filter(move |channel| used[usize::from(*channel)])
    }
}

/// A client's streams are odd.
fn stream_of(channel: u8) -> u32 {
    u32::from(channel) * 2 + 1
}

fn message(channel: u8, bytes: &[u8]) -> Message {
    [&[channel], bytes].concat().into()
}

fn failure(why: impl std::fmt::Display) -> Vec<u8> {
    Status::internal(why).to_document().to_string().into_bytes()
}

/// Runs a session. The client is already accepted, so a kubelet that cannot be reached is an outcome like any other.
pub(crate) async fn translate(
    client: Accepted,
    kubelet: impl Future<Output = Result<Upgraded, String>>,
    wiring: Wiring,
    pace: Pace,
) -> io::Result<()> {
    let client = client.open(websocket::MAX_STREAM_MESSAGE_BYTES).await?;
    run(client, async { kubelet.await.map(TokioIo::new) }, wiring, pace).await.map_err(io::Error::other)
}

async fn run<K: AsyncRead + AsyncWrite>(
    client: impl Stream<Item = Result<Message, Error>> + Sink<Message, Error = Error>,
    kubelet: impl Future<Output = Result<K, String>>,
    wiring: Wiring,
    pace: Pace,
) -> Result<(), Error> {
    let (mut to_client, mut from_client) = client.split();
    // An empty message on the first output tells a client that the session is there.
    let first_output = if wiring.stdout {
        STDOUT
    } else if wiring.stderr {
        STDERR
    } else {
        OUTCOME
    };
    to_client.send(message(first_output, &[])).await?;

    let opening = async {
        let (from_kubelet, to_kubelet) = tokio::io::split(kubelet.await?);
        let (mut from_kubelet, mut to_kubelet) = (spdy::Reader::new(from_kubelet), Outlet(Some(to_kubelet)));
        let opened = open_streams(&mut from_kubelet, &mut to_kubelet, wiring).await;
        opened.map(|()| (from_kubelet, to_kubelet)).map_err(|why| format!("cannot open streams to the kubelet: {why}"))
    };
    let opened = timeout(OPEN_TIMEOUT, opening).await.unwrap_or_else(|_| Err("the kubelet did not answer".into()));
    let (from_kubelet, to_kubelet) = match opened {
        Ok(halves) => halves,
        Err(why) => {
            conclude(&mut to_client, &failure(why)).await?;
            let _ = timeout(LINGER, async { while websocket::next_data(&mut from_client).await.is_some() {} }).await;
            return Ok(());
        }
    };
    let (pings, to_return) = mpsc::channel(1);
    let input = pass_input(from_client, to_kubelet, to_return, wiring, pace);
    both_ways(input, pass_output(from_kubelet, to_client, pings, wiring, pace)).await;
    Ok(())
}

/// The kubelet drops data for a stream that it has yet to accept, and starts the command once it has accepted all.
async fn open_streams(
    from_kubelet: &mut spdy::Reader<impl AsyncRead + Unpin>,
    to_kubelet: &mut Outlet<impl AsyncWrite + Unpin>,
    wiring: Wiring,
) -> io::Result<()> {
    let streams = wiring.channels().map(|channel| (stream_of(channel), STREAM_TYPES[usize::from(channel)]));
    to_kubelet.send(&spdy::open(streams)).await;
    let mut waiting: Vec<_> = wiring.channels().map(stream_of).collect();
    while !waiting.is_empty() {
        match from_kubelet.next().await? {
            Event::Accepted(stream) => waiting.retain(|other| *other != stream),
            Event::Ping(id) => to_kubelet.send(&spdy::ping(id)).await,
            Event::Data(..) | Event::Ended(_) => return Err(io::Error::other("it refused one")),
        }
    }
    Ok(())
}

async fn pass_input(
    mut from_client: impl Stream<Item = Result<Message, Error>> + Unpin,
    mut to_kubelet: Outlet<impl AsyncWrite + Unpin>,
    mut pings: mpsc::Receiver<u32>,
    wiring: Wiring,
    pace: Pace,
) {
    let mut open: Vec<_> = wiring.channels().filter(|channel| matches!(*channel, STDIN | RESIZE)).collect();
    let mut ticks = interval(PING_PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks.reset();
    loop {
        let data: Option<Bytes> = tokio::select! {
            data = websocket::next_data(&mut from_client) => data,
            Some(id) = pings.recv() => { to_kubelet.send(&spdy::ping(id)).await; continue }
            _ = ticks.tick() => { to_kubelet.send(&spdy::ping(1)).await; continue }
        };
        match data.as_deref() {
            None => return to_kubelet.close().await,
            Some([CLOSE, channel]) if open.contains(channel) => {
                open.retain(|other| other != channel);
                to_kubelet.send(&spdy::finish(stream_of(*channel))).await;
            }
            Some([channel, bytes @ ..]) if open.contains(channel) => {
                for chunk in bytes.chunks(CHUNK_BYTES) {
                    to_kubelet.send(&spdy::data(stream_of(*channel), chunk)).await;
                    pace.after(chunk.len()).await;
                }
            }
            Some(_) => {}
        }
    }
}

/// The outcome is held back until all output is sent, because a client may leave as soon as it has it.
async fn pass_output(
    mut from_kubelet: spdy::Reader<impl AsyncRead + Unpin>,
    mut to_client: impl Sink<Message, Error = Error> + Unpin,
    pings: mpsc::Sender<u32>,
    wiring: Wiring,
    pace: Pace,
) -> Result<(), Error> {
    let mut open: Vec<_> = wiring.channels().filter(|channel| !matches!(*channel, STDIN | RESIZE)).collect();
    let mut outcome = Vec::new();
    while !open.is_empty()
        && outcome.len() < MAX_OUTCOME_BYTES
        && let Ok(event) = from_kubelet.next().await
    {
        match event {
            Event::Data(stream, bytes) => match open.iter().find(|channel| stream_of(**channel) == stream) {
                Some(&OUTCOME) => outcome.extend(bytes),
                Some(channel) => {
                    to_client.send(message(*channel, &bytes)).await?;
                    pace.after(bytes.len()).await;
                }
                None => {}
            },
            Event::Ended(stream) => open.retain(|channel| stream_of(*channel) != stream),
            // To wait here for the other direction, which may be waiting for the kubelet, could block both for good.
            Event::Ping(id) => drop(pings.try_send(id)),
            Event::Accepted(_) => {}
        }
    }
    if outcome.is_empty() {
        outcome = failure("the connection to the kubelet ended before the command did");
    }
    conclude(&mut to_client, &outcome).await
}

async fn conclude(to_client: &mut (impl Sink<Message, Error = Error> + Unpin), outcome: &[u8]) -> Result<(), Error> {
    to_client.send(message(OUTCOME, outcome)).await?;
    to_client.send(websocket::normal_close()).await
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, DuplexStream, duplex};
    use tokio_tungstenite::WebSocketStream;
    use tokio_tungstenite::tungstenite::protocol::Role;

    use super::*;

    /// A client, and a kubelet that has accepted the streams for all three standard files.
    async fn session() -> (WebSocketStream<DuplexStream>, DuplexStream) {
        let ((client, near), (far, mut kubelet)) = (duplex(1024), duplex(1024));
        let wiring = Wiring { stdin: true, stdout: true, stderr: true, tty: false };
        let near = WebSocketStream::from_raw_socket(near, Role::Server, None).await;
        tokio::spawn(run(near, async { Ok(far) }, wiring, Pace::default()));
        for stream in [1, 3, 5, 7] {
            kubelet.write_all(&[0x80, 3, 0, 2, 0, 0, 0, 4, 0, 0, 0, stream]).await.unwrap();
        }
        let mut client = WebSocketStream::from_raw_socket(client, Role::Client, None).await;
        assert_eq!(websocket::next_data(&mut client).await.unwrap(), [STDOUT][..]);
        (client, kubelet)
    }

    #[tokio::test(start_paused = true)]
    async fn input_goes_only_to_channels_that_are_open() {
        let (mut client, kubelet) = session().await;
        for bytes in [&b"\0in"[..], b"", b"\x01not input", b"\x04no terminal", b"\xff\0", b"\0late", b"\xff\0"] {
            client.send(bytes.to_vec().into()).await.unwrap();
        }
        drop(client);
        let mut kubelet = spdy::Reader::new(kubelet);
        assert_eq!(kubelet.next().await.unwrap(), Event::Data(1, b"in".into()));
        assert_eq!(kubelet.next().await.unwrap(), Event::Ended(1));
        assert!(kubelet.next().await.is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn the_outcome_comes_after_all_output() {
        let (mut client, mut kubelet) = session().await;
        kubelet.write_all(&[spdy::data(7, b"{}"), spdy::finish(7), spdy::data(5, b"last")].concat()).await.unwrap();
        drop(kubelet);
        assert_eq!(websocket::next_data(&mut client).await.unwrap(), "\x02last");
        assert_eq!(websocket::next_data(&mut client).await.unwrap(), "\x03{}");
        assert_eq!(websocket::next_data(&mut client).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_lost_kubelet_is_not_taken_for_success() {
        let (mut client, _) = session().await;
        let outcome = websocket::next_data(&mut client).await.unwrap();
        assert_eq!(outcome[0], OUTCOME);
        assert_eq!(keelson_object::json::parse(&outcome[1..]).unwrap().at("status").as_str(), Some("Failure"));
    }

    #[tokio::test(start_paused = true)]
    async fn output_flows_while_input_is_held_up() {
        let (client, mut kubelet) = session().await;
        let (mut input, mut output) = client.split();
        input.send(message(STDIN, &[0; 4 * CHUNK_BYTES])).await.unwrap();
        kubelet.write_all(&[spdy::ping(2), spdy::ping(4), spdy::data(3, b"out")].concat()).await.unwrap();
        assert_eq!(websocket::next_data(&mut output).await.unwrap(), "\x01out");
    }
}
