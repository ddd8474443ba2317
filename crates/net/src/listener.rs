//! Accepts connections and serves HTTP/2 or HTTP/1.1 on each.

use std::convert::Infallible;
use std::error::Error;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select;
use http::{Request, Response};
use hyper::body::{Body, Incoming};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use socket2::{Domain, Socket, TcpKeepalive, Type};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::backlog::Watched;
use crate::{Live, Peer, ServerTls};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(32);
/// How long a connection may go without a request. One on HTTP/2 is checked this often, so it may last twice as long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);
const TCP_KEEPALIVE: Duration = Duration::from_mins(3);
/// How long a client may leave what it was sent unread or unacknowledged.
#[cfg(target_os = "linux")]
const STALL_TIMEOUT: Duration = Duration::from_mins(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(50);
const BACKLOG: i32 = 4096;
const MAX_HEADER_BYTES: u32 = 1 << 20;
/// What a stream may buffer for a client that reads slowly. There is one per watch.
const STREAM_BUFFER_BYTES: usize = 32 << 10;
const STREAM_WINDOW_BYTES: u32 = 256 << 10;
/// Room for many streams, so that requests waiting in a queue do not stall the others on their connection.
const CONNECTION_WINDOW_BYTES: u32 = 64 * STREAM_WINDOW_BYTES;
const PLAIN_HTTP_REPLY: &[u8] = b"HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n";

/// Where and how to listen.
#[derive(Clone, Copy, Debug)]
pub struct ListenOptions {
    /// An unspecified address means every interface, IPv4 and IPv6. Port 0 picks a free one.
    pub address: SocketAddr,
    /// Lets other processes listen on the same port.
    pub share_port: bool,
    /// The most streams on one HTTP/2 connection.
    pub max_streams: u32,
}

impl ListenOptions {
    /// The defaults, on `address`.
    pub fn new(address: SocketAddr) -> Self {
        Self { address, share_port: false, max_streams: 1000 }
    }
}

/// The address could not be listened on.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {}", explain(.source))]
pub struct BindError {
    address: SocketAddr,
    source: io::Error,
}

fn explain(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::AddrInUse => "the port is in use; stop what holds it, or choose another --secure-port".into(),
        ErrorKind::PermissionDenied => "permission denied; choose a --secure-port above 1023".into(),
        ErrorKind::AddrNotAvailable => "this machine has no such address; choose another --bind-address".into(),
        _ => format!("{error}; check --bind-address and --secure-port"),
    }
}

/// A bound port. Clients that connect before [`Listener::serve`] runs wait in the kernel's queue.
pub struct Listener {
    socket: TcpListener,
    options: ListenOptions,
}

impl Listener {
    /// Binds the port. Must be called inside a tokio runtime.
    pub fn bind(mut options: ListenOptions) -> Result<Self, BindError> {
        let address = options.address;
        let failed = |source| BindError { address, source };
        let socket = listen(options).and_then(TcpListener::from_std).map_err(failed)?;
        options.address.set_port(socket.local_addr().map_err(failed)?.port());
        Ok(Self { socket, options })
    }

    /// The address, with the port that was bound.
    pub fn address(&self) -> SocketAddr {
        self.options.address
    }

    /// Passes every request to `handler` until `shutdown` completes, then gives those in flight `grace` to finish.
    ///
    /// A connection is not idle while a response holds its [`Peer`].
    pub async fn serve<H, F, B>(
        self,
        tls: Live<ServerTls>,
        handler: H,
        shutdown: impl Future<Output = ()>,
        grace: Duration,
    ) where
        H: Fn(Request<Incoming>, Arc<Peer>) -> F + Send + Sync + 'static,
        F: Future<Output = Response<B>> + Send + 'static,
        B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
    {
        let site = Arc::new(Site { tls, handler, max_streams: self.options.max_streams });
        // A value asks the connections to finish; dropping the sender ends them.
        let (stop, _) = watch::channel(());
        let mut shutdown = pin!(shutdown);
        loop {
            tokio::select! {
                (stream, address) = self.accept() => drop(tokio::spawn(site.clone().serve(stream, address, stop.subscribe()))),
                () = &mut shutdown => break,
            }
        }
        drop(self);
        stop.send_replace(());
        if timeout(grace, stop.closed()).await.is_err() {
            tracing::debug!("closing {} connections that are still busy", stop.receiver_count());
        }
    }

    async fn accept(&self) -> (TcpStream, SocketAddr) {
        let mut reported = false;
        loop {
            match self.socket.accept().await {
                Ok((stream, address)) => return (stream, SocketAddr::new(address.ip().to_canonical(), address.port())),
                Err(error) if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
                // Most likely out of file descriptors, which passes as connections close.
                Err(error) => {
                    if !std::mem::replace(&mut reported, true) {
                        tracing::warn!("cannot accept connections: {error}; raise the limit on open files");
                    }
                    sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }
}

fn listen(ListenOptions { mut address, share_port, .. }: ListenOptions) -> io::Result<std::net::TcpListener> {
    let open = |address| Socket::new(Domain::for_address(address), Type::STREAM, None);
    let socket = if address.ip().is_unspecified() {
        address.set_ip(Ipv6Addr::UNSPECIFIED.into());
        open(address).and_then(|socket| socket.set_only_v6(false).map(|()| socket)).or_else(|_| {
            address.set_ip(Ipv4Addr::UNSPECIFIED.into());
            open(address)
        })?
    } else {
        open(address)?
    };
    socket.set_reuse_address(true)?;
    if share_port {
        socket.set_reuse_port(true)?;
    }
    // Accepted connections inherit it.
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(TCP_KEEPALIVE))?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(STALL_TIMEOUT))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// What every connection needs.
struct Site<H> {
    tls: Live<ServerTls>,
    handler: H,
    max_streams: u32,
}

impl<H, F, B> Site<H>
where
    H: Fn(Request<Incoming>, Arc<Peer>) -> F + Send + Sync + 'static,
    F: Future<Output = Response<B>> + Send + 'static,
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    async fn serve(self: Arc<Self>, stream: TcpStream, address: SocketAddr, mut stop: watch::Receiver<()>) {
        let shaken = tokio::select! {
            shaken = timeout(HANDSHAKE_TIMEOUT, Box::pin(handshake(&self.tls, stream))) => shaken,
            _ = stop.changed() => return,
        };
        let stream = match shaken.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(stream) => stream,
            // Load balancers probe by connecting and leaving, so this is no warning.
            Err(error) => return tracing::debug!("no TLS handshake with {address}: {error}"),
        };
        let (Watched { stream: socket, is_backed_up }, session) = stream.get_ref();
        let (local, is_backed_up) = (socket.local_addr().unwrap_or(address), is_backed_up.clone());
        let is_http2 = session.alpn_protocol() == Some(b"h2");
        let peer = Arc::new(Peer::new(address, session.peer_certificates().unwrap_or_default().to_vec()));
        let (stream, max_streams) = (TokioIo::new(stream), self.max_streams);
        let used = AtomicBool::new(false);
        let service = service_fn(|request| {
            used.store(true, Ordering::Relaxed);
            (self.handler)(request, peer.clone()).map(Ok::<_, Infallible>)
        });
        let ended = if is_http2 {
            let connection = http2::Builder::new(TokioExecutor::new())
                .max_concurrent_streams(max_streams)
                .max_header_list_size(MAX_HEADER_BYTES)
                .max_send_buf_size(STREAM_BUFFER_BYTES)
                .initial_stream_window_size(STREAM_WINDOW_BYTES)
                .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
                // A client that stops its informers resets all its streams at once.
                .max_pending_accept_reset_streams(max_streams as usize)
                .serve_connection(stream, service);
            drive(Box::pin(connection), |connection| connection.graceful_shutdown(), &used, &peer, stop).await
        } else {
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(IDLE_TIMEOUT)
                .max_buf_size(MAX_HEADER_BYTES as usize)
                .title_case_headers(true)
                .serve_connection(stream, service)
                .with_upgrades();
            drive(Box::pin(connection), |connection| connection.graceful_shutdown(), &used, &peer, stop).await
        };
        match ended {
            Err(error) if is_backed_up.load(Ordering::Relaxed) => {
                let why = error.source().map_or_else(|| error.to_string(), ToString::to_string).to_lowercase();
                let local = SocketAddr::new(local.ip().to_canonical(), local.port());
                tracing::error!("a client left in the middle of a response: tcp {local}->{address}: write: {why}");
            }
            Err(error) => tracing::debug!("the connection from {address} failed: {error}"),
            Ok(()) => {}
        }
    }
}

async fn handshake(tls: &Live<ServerTls>, mut stream: TcpStream) -> io::Result<TlsStream<Watched>> {
    stream.set_nodelay(true)?;
    let mut first = [0];
    stream.peek(&mut first).await?;
    if first[0].is_ascii_uppercase() {
        stream.write_all(PLAIN_HTTP_REPLY).await?;
        stream.shutdown().await?;
        // Closing with the request unread would reset the connection, and the reply might be lost.
        tokio::io::copy(&mut stream.take(MAX_HEADER_BYTES.into()), &mut tokio::io::sink()).await?;
        return Err(io::Error::other("the client spoke plain HTTP"));
    }
    let config = tls.get().config(stream.local_addr()?.ip().to_canonical());
    TlsAcceptor::from(config).accept(Watched { stream, is_backed_up: Arc::default() }).await
}

/// Runs a connection until it ends, is idle, is cut, or is told to stop.
async fn drive<C: Future<Output = hyper::Result<()>>>(
    mut connection: Pin<Box<C>>,
    finish: impl FnOnce(Pin<&mut C>),
    used: &AtomicBool,
    peer: &Arc<Peer>,
    mut stop: watch::Receiver<()>,
) -> hyper::Result<()> {
    let idle = async {
        sleep(IDLE_TIMEOUT).await;
        while used.swap(false, Ordering::Relaxed) || Arc::strong_count(peer) > 1 {
            sleep(IDLE_TIMEOUT).await;
        }
    };
    tokio::select! {
        biased;
        ended = &mut connection => return ended,
        () = peer.when_cut() => return Ok(()),
        () = idle => {
            finish(connection.as_mut());
            // A request that crosses the GOAWAY is served. A client that does not even answer that is dropped.
            let mut end = select(connection, Box::pin(peer.when_cut()));
            while timeout(IDLE_TIMEOUT, &mut end).await.is_err() && Arc::strong_count(peer) > 1 {}
            return Ok(());
        }
        _ = stop.changed() => finish(connection.as_mut()),
        () = peer.sent_away.notified() => finish(connection.as_mut()),
    }
    tokio::select! {
        ended = &mut connection => ended,
        () = peer.when_cut() => Ok(()),
        () = async { while stop.changed().await.is_ok() {} } => Ok(()),
    }
}
