//! A gRPC client for `prost` messages: single calls and two-way streams on one HTTP/2 connection.
//!
//! It never repeats a call, and sets no time limit on one: the caller does both.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Response, Uri};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use prost::Message;
use rustls::pki_types::ServerName;
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio_rustls::TlsConnector;

use crate::client::tls_config;
use crate::egress::Socket;
use crate::{CallError, ClientOptions, Dialer, Identity, Trust, unescape_percent};

/// Each message follows a byte that tells whether it is compressed, and its length.
const PREFIX_BYTES: usize = 5;
const MAX_QUEUED_MESSAGES: usize = 8;
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// Where a server listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// `host:port`, with an IPv6 address in brackets.
    Tcp(String),
    /// A Unix socket; on Linux, an abstract one if it starts with `@`.
    Unix(PathBuf),
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tcp(address) => f.write_str(address),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

/// How a [`Channel`] connects.
pub struct Options {
    /// With this the connection has TLS. Each new connection presents the identity as it is then.
    pub tls: Option<ClientOptions>,
    /// Sent with every call.
    pub metadata: HeaderMap,
    /// The largest message that is accepted.
    pub max_message_bytes: usize,
    /// The limit for connecting, TLS included.
    pub connect_timeout: Duration,
    /// Pings after so long a silence during a call. Servers hang up on clients that ping more often than they allow.
    pub ping_after: Option<Duration>,
}

impl Default for Options {
    fn default() -> Self {
        let connect_timeout = Duration::from_secs(20);
        Self { tls: None, metadata: HeaderMap::new(), max_message_bytes: 4 << 20, connect_timeout, ping_after: None }
    }
}

/// Why a call has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The server cannot have seen the call.
    #[error("{0}")]
    NotSent(String),
    /// The server may or may not have acted on it.
    #[error("{0}")]
    Interrupted(String),
    /// A message of this many bytes exceeds [`Options::max_message_bytes`].
    #[error("a message of {0} bytes is too large")]
    TooLarge(usize),
    /// The server answered with an error.
    #[error("{message} (gRPC status {code})")]
    Status {
        /// gRPC's status code.
        code: u32,
        /// The server's words.
        message: String,
    },
}

fn interrupted(error: &dyn std::error::Error) -> Error {
    Error::Interrupted(CallError::new(error).to_string())
}

fn not_sent(error: &dyn std::error::Error) -> Error {
    Error::NotSent(CallError::new(error).to_string())
}

/// A connection to one server, made on first use and again after it is lost. It ends when the channel and its
/// streams are dropped.
pub struct Channel {
    address: Address,
    tls: Option<(Arc<Trust>, Option<Identity>, ServerName<'static>)>,
    options: Options,
    dialer: Dialer,
    connection: parking_lot::Mutex<Option<SendRequest<Outbox>>>,
    /// Held while connecting, with the last failure and its time, which those who waited meanwhile share.
    dialing: tokio::sync::Mutex<Option<(tokio::time::Instant, Error)>>,
}

impl Channel {
    /// A channel that is not yet connected. It fails if TLS is asked for and the host is no valid name.
    pub fn new(address: Address, mut options: Options) -> Result<Self, Error> {
        let host = match &address {
            Address::Tcp(address) => address.rsplit_once(':').map_or(&**address, |(host, _)| host),
            Address::Unix(_) => "localhost",
        };
        let tls = options.tls.take().map(|tls| {
            let name = tls.server_name.unwrap_or_else(|| host.trim_matches(['[', ']']).to_owned());
            Ok((Arc::new(tls.trust), tls.identity, name.try_into().map_err(|error| not_sent(&error))?))
        });
        Ok(Self {
            tls: tls.transpose()?,
            address,
            options,
            dialer: Dialer::default(),
            connection: None.into(),
            dialing: None.into(),
        })
    }

    /// Has `dialer` make its TCP connections.
    pub fn through(self, dialer: &Dialer) -> Self {
        Self { dialer: dialer.clone(), ..self }
    }

    /// Where it connects to.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Connects unless that is done, so that a caller can limit the time for this and for its call apart.
    pub async fn connect(&self) -> Result<(), Error> {
        self.connection().await.map(drop)
    }

    /// Makes later calls use a new connection. Those in progress carry on.
    pub fn disconnect(&self) {
        self.connection.lock().take();
    }

    /// Sends one message to a method, such as `/etcdserverpb.KV/Range`, and returns the one that answers it.
    pub async fn call<R: Message + Default>(&self, method: &str, request: &impl Message) -> Result<R, Error> {
        let mut replies = self.start(method, Outbox::One(Some(framed(request)))).await?;
        let reply = replies.next().await?;
        match (reply, replies.next().await?) {
            (Some(reply), None) => Ok(reply),
            _ => Err(Error::Interrupted("the server did not answer with exactly one message".into())),
        }
    }

    /// Opens a two-way stream, without waiting for the server. Dropping the sender ends this side's half of it, and
    /// dropping both halves cancels it.
    pub async fn stream<Q: Message, R: Message + Default>(
        &self,
        method: &str,
    ) -> Result<(Sender<Q>, Receiver<R>), Error> {
        let (queue, queued) = mpsc::channel(MAX_QUEUED_MESSAGES);
        Ok((Sender(queue, PhantomData), self.start(method, Outbox::Many(queued)).await?))
    }

    async fn start<R>(&self, method: &str, body: Outbox) -> Result<Receiver<R>, Error> {
        let authority = match &self.address {
            Address::Tcp(address) => address,
            Address::Unix(_) => "localhost",
        };
        let uri = Uri::builder().scheme(if self.tls.is_some() { "https" } else { "http" }).authority(authority);
        let request = Request::post(uri.path_and_query(method).build().map_err(|error| not_sent(&error))?);
        let request = request.header("content-type", "application/grpc").header("te", "trailers");
        let mut request = request.body(body).map_err(|error| not_sent(&error))?;
        request.headers_mut().extend(self.options.metadata.clone());
        let sent = self.connection().await?.try_send_request(request);
        let head = Box::pin(async move {
            sent.await.map_err(|error| {
                if error.message().is_some() { not_sent(error.error()) } else { interrupted(error.error()) }
            })
        });
        let max_bytes = self.options.max_message_bytes;
        Ok(Receiver { phase: Phase::Head(head), buffer: BytesMut::new(), max_bytes, message: PhantomData })
    }

    async fn connection(&self) -> Result<SendRequest<Outbox>, Error> {
        let open = || self.connection.lock().clone().filter(|connection| !connection.is_closed());
        if let Some(connection) = open() {
            return Ok(connection);
        }
        let asked = tokio::time::Instant::now();
        let mut failure = self.dialing.lock().await;
        if let Some(connection) = open() {
            return Ok(connection);
        }
        if let Some((_, error)) = failure.as_ref().filter(|(at, _)| *at > asked) {
            return Err(error.clone());
        }
        let dialed = tokio::time::timeout(self.options.connect_timeout, Box::pin(self.dial())).await;
        match dialed.unwrap_or_else(|late| Err(late.into())) {
            Ok(connection) => Ok(self.connection.lock().insert(connection).clone()),
            Err(error) => {
                let error = Error::NotSent(format!("cannot connect to {}: {}", self.address, CallError::new(&*error)));
                *failure = Some((tokio::time::Instant::now(), error.clone()));
                Err(error)
            }
        }
    }

    async fn dial(&self) -> Result<SendRequest<Outbox>, Box<dyn std::error::Error + Send + Sync>> {
        let mut socket: Box<dyn Socket> = match &self.address {
            Address::Tcp(address) => self.dialer.dial(address.clone()).await?,
            Address::Unix(path) => match path.to_str().and_then(|path| path.strip_prefix('@')) {
                Some(name) => Box::new(UnixStream::connect(format!("\0{name}")).await?),
                None => Box::new(UnixStream::connect(path).await?),
            },
        };
        if let Some((trust, identity, name)) = &self.tls {
            let mut config = tls_config(trust.clone(), identity.as_ref().map(|identity| identity.0.get()))?;
            config.alpn_protocols = vec![b"h2".to_vec()];
            socket = Box::new(TlsConnector::from(Arc::new(config)).connect(name.clone(), socket).await?);
        }
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.timer(TokioTimer::new()).keep_alive_interval(self.options.ping_after).keep_alive_timeout(PING_TIMEOUT);
        let (connection, driver) = builder.handshake(TokioIo::new(socket)).await?;
        tokio::spawn(driver);
        Ok(connection)
    }
}

fn framed(message: &impl Message) -> Bytes {
    let length = message.encoded_len();
    let mut frame = Vec::with_capacity(PREFIX_BYTES + length);
    frame.put_u8(0);
    frame.put_u32(length as u32);
    // Only a buffer that cannot grow fails.
    let _ = message.encode(&mut frame);
    frame.into()
}

/// The body of a request.
enum Outbox {
    One(Option<Bytes>),
    Many(mpsc::Receiver<Bytes>),
}

impl Body for Outbox {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let next = match self.get_mut() {
            Self::One(frame) => Poll::Ready(frame.take()),
            Self::Many(frames) => frames.poll_recv(context),
        };
        next.map(|frame| frame.map(|frame| Ok(Frame::data(frame))))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::One(None))
    }
}

/// This side's half of a stream. Clones share it.
pub struct Sender<Q>(mpsc::Sender<Bytes>, PhantomData<fn(Q)>);

impl<Q> Clone for Sender<Q> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<Q: Message> Sender<Q> {
    /// Queues a message, waiting while the server is behind. If the stream has ended, the [`Receiver`] tells why.
    pub async fn send(&self, message: &Q) -> Result<(), Error> {
        self.0.send(framed(message)).await.map_err(|_| Error::NotSent("the stream has ended".into()))
    }
}

/// The server's half of a stream.
pub struct Receiver<R> {
    phase: Phase,
    buffer: BytesMut,
    max_bytes: usize,
    message: PhantomData<fn() -> R>,
}

enum Phase {
    Head(BoxFuture<'static, Result<Response<Incoming>, Error>>),
    Body(Incoming),
    Ended(Result<(), Error>),
}

impl<R: Message + Default> Receiver<R> {
    /// The next message, or `None` once the server has ended the stream with success. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<R>, Error> {
        loop {
            if let Some(message) = self.take_message()? {
                return R::decode(message).map(Some).map_err(|error| interrupted(&error));
            }
            self.phase = match &mut self.phase {
                Phase::Head(head) => head.await.map_or_else(|error| Phase::Ended(Err(error)), after_head),
                Phase::Body(body) => match body.frame().await.map(|frame| frame.map(Frame::into_data)) {
                    Some(Ok(Ok(data))) => {
                        self.buffer.extend_from_slice(&data);
                        continue;
                    }
                    Some(Ok(Err(last))) => {
                        Phase::Ended(last.trailers_ref().and_then(outcome).unwrap_or_else(cut_short))
                    }
                    Some(Err(error)) => Phase::Ended(Err(interrupted(&error))),
                    None => Phase::Ended(cut_short()),
                },
                Phase::Ended(Ok(())) if !self.buffer.is_empty() => return cut_short(),
                Phase::Ended(outcome) => return outcome.clone().map(|()| None),
            };
        }
    }

    fn take_message(&mut self) -> Result<Option<Bytes>, Error> {
        let Some(mut prefix) = self.buffer.get(..PREFIX_BYTES) else { return Ok(None) };
        let (compressed, length) = (prefix.get_u8() != 0, prefix.get_u32() as usize);
        if compressed {
            return Err(Error::Interrupted("the server compressed a message, which was not offered".into()));
        }
        if length > self.max_bytes {
            return Err(Error::TooLarge(length));
        }
        if let Some(missing @ 1..) = (PREFIX_BYTES + length).checked_sub(self.buffer.len()) {
            self.buffer.reserve(missing);
            return Ok(None);
        }
        // A new buffer for the rest, so that a quiet stream does not hold on to the room for its largest message.
        let mut message = std::mem::take(&mut self.buffer);
        let rest = message.split_off(PREFIX_BYTES + length);
        if !rest.is_empty() {
            self.buffer = rest;
        }
        Ok(Some(message.freeze().slice(PREFIX_BYTES..)))
    }
}

fn cut_short<T>() -> Result<T, Error> {
    Err(Error::Interrupted("the server's answer was cut short".into()))
}

/// A call that fails at once has its status in the head.
fn after_head(response: Response<Incoming>) -> Phase {
    match outcome(response.headers()) {
        Some(outcome) => Phase::Ended(outcome),
        None if response.status().is_success() => Phase::Body(response.into_body()),
        None => Phase::Ended(Err(Error::Interrupted(format!("the server answered {}, not gRPC", response.status())))),
    }
}

fn outcome(headers: &HeaderMap) -> Option<Result<(), Error>> {
    let code = headers.get("grpc-status")?.to_str().ok()?.parse().ok()?;
    if code == 0 {
        return Some(Ok(()));
    }
    let escaped = headers.get("grpc-message").and_then(|message| message.to_str().ok()).unwrap_or_default();
    let message = unescape_percent(escaped).unwrap_or_else(|| escaped.into());
    Some(Err(Error::Status { code, message: message.replace(char::is_control, " ") }))
}
