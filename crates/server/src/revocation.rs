//! Refuses the holders of revoked certificates, and cuts the connections that they already have.

use std::path::Path;
use std::sync::{Arc, Weak};

use keelson_auth::authn::Unauthorized;
use keelson_auth::config_file;
use keelson_net::{Live, Peer, Reloader, Revocations};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::StartError;

/// The connections that have presented a certificate.
type Holders = Mutex<Vec<Weak<Peer>>>;

pub(crate) struct Revocation {
    list: Live<Revocations>,
    holders: Arc<Holders>,
    _sweeper: JoinSet<()>,
}

/// What a connection remembers: the list that it was last held against, and its serial number there.
#[derive(Clone, Default)]
struct Memo(Option<(Weak<Revocations>, Option<String>)>);

impl Revocation {
    pub fn follow(file: &Path, reloader: &Reloader) -> Result<Self, StartError> {
        let path = file.to_owned();
        let load = move |_: Option<&_>| {
            Revocations::parse(&config_file::read(&path)?).map_err(|why| format!("{path:?}: {why}"))
        };
        let list = reloader.follow(vec![file.into()], load);
        let list = list.map_err(|why| StartError::new(format_args!("--client-revocation-file: {why}")))?;
        let (holders, mut sweeper) = (Arc::<Holders>::default(), JoinSet::new());
        sweeper.spawn(sweep(list.clone(), holders.clone()));
        Ok(Self { list, holders, _sweeper: sweeper })
    }

    /// No other credential makes up for a revoked certificate, so a connection is either served or cut as a whole.
    pub fn check(&self, peer: &Arc<Peer>) -> Result<(), Unauthorized> {
        if peer.chain().is_empty() {
            return Ok(());
        }
        peer.memo(|Memo(memo)| {
            // Before the list is read, so that either this check or the next sweep sees a newer one.
            if memo.is_none() {
                self.enrol(peer);
            }
            let list = self.list.get();
            memo.take_if(|(judged_by, _)| judged_by.as_ptr() != Arc::as_ptr(&list));
            match &memo.get_or_insert_with(|| (Arc::downgrade(&list), list.first_in(peer.chain()))).1 {
                Some(serial) => Err(Unauthorized(format!("the certificate {serial} is revoked").into())),
                None => Ok(()),
            }
        })
    }

    fn enrol(&self, peer: &Arc<Peer>) {
        let mut holders = self.holders.lock();
        if holders.len() == holders.capacity() {
            holders.retain(|holder| holder.strong_count() > 0);
            let open = holders.len();
            holders.reserve(open);
        }
        holders.push(Arc::downgrade(peer));
    }
}

async fn sweep(list: Live<Revocations>, holders: Arc<Holders>) {
    let replaced = list.replaced();
    loop {
        replaced.notified().await;
        let (list, holders) = (list.get(), holders.lock().clone());
        for peer in holders.iter().filter_map(Weak::upgrade) {
            if let Some(serial) = list.first_in(peer.chain()) {
                tracing::warn!("closing the connection from {}: the certificate {serial} is revoked", peer.address());
                peer.cut();
            }
            tokio::task::consume_budget().await;
        }
    }
}
