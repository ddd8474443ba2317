//! The other end of a connection.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use http::Extensions;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use tokio::sync::Notify;

/// What all requests on one connection share.
pub struct Peer {
    address: SocketAddr,
    chain: Vec<CertificateDer<'static>>,
    memo: Mutex<Extensions>,
    pub(crate) sent_away: Notify,
    is_cut: AtomicBool,
    on_cut: Notify,
}

impl Peer {
    /// A peer that has proved it holds the key of the first certificate in `chain`, if there is one.
    pub fn new(address: SocketAddr, chain: Vec<CertificateDer<'static>>) -> Self {
        Self {
            address,
            chain,
            memo: Mutex::default(),
            sent_away: Notify::new(),
            is_cut: AtomicBool::new(false),
            on_cut: Notify::new(),
        }
    }

    /// Asks the client to send later requests on a new connection. Those under way, even watches, carry on.
    pub fn send_away(&self) {
        self.sent_away.notify_one();
    }

    /// Closes the connection at once, with all that is under way on it.
    pub fn cut(&self) {
        self.is_cut.store(true, Ordering::SeqCst);
        self.on_cut.notify_waiters();
    }

    /// Completes once the connection is cut. Whoever takes over an upgraded connection must then drop it.
    pub async fn when_cut(&self) {
        let cut = self.on_cut.notified();
        if !self.is_cut.load(Ordering::SeqCst) {
            cut.await;
        }
    }

    /// Where the connection comes from.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The certificates that it presented, leaf first. Nothing has judged them yet.
    pub fn chain(&self) -> &[CertificateDer<'static>] {
        &self.chain
    }

    /// Runs `visit` on this connection's value of type `T`, which starts as the default. `visit` must not call this.
    pub fn memo<T: Clone + Default + Send + Sync + 'static, R>(&self, visit: impl FnOnce(&mut T) -> R) -> R {
        visit(self.memo.lock().get_or_insert_default())
    }
}
