//! How outbound connections are made: directly, or through a proxy that can reach another network.

mod konnectivity;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tower_service::Service;

use crate::{CallError, Client};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);
const MAX_PROXY_ANSWER_BYTES: u64 = 16 << 10;

/// A connection of any kind.
pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

impl Connection for Box<dyn Socket> {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

/// The way to each of the networks that a server dials into. By default all are dialled directly.
#[derive(Clone, Debug, Default)]
pub struct Egress {
    /// Nodes, pods and Services.
    pub cluster: Dialer,
    /// Webhooks that are known by a URL.
    pub control_plane: Dialer,
    /// The external store.
    pub etcd: Dialer,
}

/// A server that makes connections on request.
#[non_exhaustive]
pub enum Proxy {
    /// Konnectivity's gRPC service on a Unix socket.
    Grpc(PathBuf),
    /// HTTP CONNECT on a Unix socket.
    ConnectUnix(PathBuf),
    /// HTTP CONNECT at a URL. The client supplies the TLS settings, and must not offer HTTP/2.
    ConnectTcp(Uri, Client),
}

impl std::fmt::Debug for Proxy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Grpc(path) | Self::ConnectUnix(path) => write!(f, "{}", path.display()),
            Self::ConnectTcp(url, _) => write!(f, "{url}"),
        }
    }
}

/// Makes connections. One with a proxy never falls back to dialling directly, and leaves names to the proxy to resolve.
#[derive(Clone, Debug, Default)]
pub struct Dialer {
    proxy: Option<Arc<Proxy>>,
    timeout: Option<Duration>,
}

impl Dialer {
    /// Connects through a proxy.
    pub fn through(proxy: Proxy) -> Self {
        Self { proxy: Some(proxy.into()), timeout: None }
    }

    /// The same, but it gives up after this long instead of 30 seconds.
    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Connects to `host:port`. The future is boxed since reaching a proxy is itself a dial.
    pub(crate) fn dial(&self, address: String) -> BoxFuture<'static, io::Result<Box<dyn Socket>>> {
        let (proxy, timeout) = (self.proxy.clone(), self.timeout.unwrap_or(CONNECT_TIMEOUT));
        Box::pin(async move {
            let dialing = async {
                match proxy.as_deref() {
                    None => direct(&address, timeout).await,
                    Some(Proxy::Grpc(socket)) => konnectivity::dial(socket, &address).await,
                    Some(Proxy::ConnectUnix(socket)) => connect(UnixStream::connect(socket).await?, &address).await,
                    Some(Proxy::ConnectTcp(url, client)) => connect(client.open(url.clone()).await?, &address).await,
                }
            };
            let dialed = tokio::time::timeout(timeout, dialing).await;
            dialed.unwrap_or_else(|_| Err(io::Error::other("i/o timeout"))).map_err(|why| {
                let through = proxy.map(|proxy| format!(" through {proxy:?}")).unwrap_or_default();
                io::Error::new(why.kind(), format!("dial tcp {address}{through}: {why}"))
            })
        })
    }
}

/// What the connection pool of a [`Client`] calls.
#[derive(Clone)]
pub(crate) struct Connector(pub Dialer);

impl Service<Uri> for Connector {
    type Response = TokioIo<Box<dyn Socket>>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let port = url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 });
        let dialing = self.0.dial(format!("{}:{port}", url.host().unwrap_or_default()));
        Box::pin(async { dialing.await.map(TokioIo::new) })
    }
}

async fn direct(address: &str, timeout: Duration) -> io::Result<Box<dyn Socket>> {
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    // It is shared out among the addresses of a name.
    tcp.set_connect_timeout(Some(timeout));
    tcp.set_keepalive(Some(TCP_KEEPALIVE));
    match tcp.call(format!("http://{address}").parse().map_err(io::Error::other)?).await {
        Ok(socket) => Ok(Box::new(socket.into_inner())),
        // Scripts and alerts look for Go's words.
        Err(error) => {
            Err(match std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<io::Error>()) {
                Some(cause) if cause.kind() == io::ErrorKind::TimedOut => io::Error::new(cause.kind(), "i/o timeout"),
                Some(cause) if cause.raw_os_error().is_some() => {
                    let words = cause.to_string().to_lowercase();
                    io::Error::new(cause.kind(), format!("connect: {}", words.split(" (os").next().unwrap_or_default()))
                }
                _ => io::Error::other(CallError::new(&error).to_string()),
            })
        }
    }
}

/// Asks for a tunnel by HTTP CONNECT. What the far end has already sent stays in the buffer.
async fn connect(proxy: impl Socket + 'static, address: &str) -> io::Result<Box<dyn Socket>> {
    let mut proxy = BufReader::new(proxy);
    proxy.write_all(format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n\r\n").as_bytes()).await?;
    proxy.flush().await?;
    let (mut answer, mut head) = ((&mut proxy).take(MAX_PROXY_ANSWER_BYTES), String::new());
    while !head.ends_with("\r\n\r\n") {
        if answer.read_line(&mut head).await? == 0 {
            return Err(io::Error::other("the proxy gave no whole answer"));
        }
    }
    let status = head.lines().next().and_then(|line| line.split_once(' ')).unwrap_or_default().1;
    if !status.starts_with("200") {
        return Err(io::Error::other(format!("the proxy answered {}", status.escape_debug())));
    }
    Ok(Box::new(proxy))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn through_a_proxy_that_says(answer: &[u8]) -> io::Result<String> {
        let (near, mut far) = tokio::io::duplex(1 << 16);
        far.write_all(answer).await?;
        far.shutdown().await?;
        let mut heard = String::new();
        connect(near, "[fd00::1]:80").await?.read_to_string(&mut heard).await?;
        far.read_to_string(&mut heard).await.map(|_| heard)
    }

    #[tokio::test]
    async fn bytes_that_come_with_the_proxys_answer_are_kept() {
        let heard = through_a_proxy_that_says(b"HTTP/1.1 200 OK\r\nVia: x\r\n\r\nhello;").await.unwrap();
        assert_eq!(heard, "hello;CONNECT [fd00::1]:80 HTTP/1.1\r\nHost: [fd00::1]:80\r\n\r\n");
    }

    #[tokio::test]
    async fn only_a_whole_200_opens_a_tunnel() {
        for answer in [&b"HTTP/1.1 503 No agent\r\n\r\n"[..], b"HTTP/1.1 200 OK\r\n", &[b'x'; 20_000]] {
            assert!(through_a_proxy_that_says(answer).await.is_err());
        }
    }
}
