//! The other end of a connection.

use std::net::SocketAddr;

use http::Extensions;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;

/// What all requests on one connection share.
pub struct Peer {
    address: SocketAddr,
    chain: Vec<CertificateDer<'static>>,
    memo: Mutex<Extensions>,
}

impl Peer {
    /// A peer that has proved it holds the key of the first certificate in `chain`, if there is one.
    pub fn new(address: SocketAddr, chain: Vec<CertificateDer<'static>>) -> Self {
        Self { address, chain, memo: Mutex::default() }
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
