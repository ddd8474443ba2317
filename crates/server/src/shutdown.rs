//! What is under way, and the order in which it ends when the server stops.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use crate::config;
use crate::request::RequestInfo;

/// However long the grace period, watches end at 200 a second or faster.
const LONGEST_GAP: Duration = Duration::from_millis(5);
const POLL: Duration = Duration::from_millis(2);

/// The kinds of request that are counted apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Load {
    Read,
    Write,
    Watch,
    Stream,
}

impl Load {
    pub fn of(info: &RequestInfo) -> Self {
        match (info.is_long_running(), info.is_mutating()) {
            (true, _) if info.verb == "watch" => Self::Watch,
            (true, _) => Self::Stream,
            (false, true) => Self::Write,
            (false, false) => Self::Read,
        }
    }

    pub fn is_long_running(self) -> bool {
        matches!(self, Self::Watch | Self::Stream)
    }
}

#[derive(Default)]
pub(crate) struct Shutdown {
    pub settings: config::Shutdown,
    under_way: [AtomicUsize; 4],
    is_unready: AtomicBool,
    is_refusing: AtomicBool,
    /// When watches began to end, and the time from one to the next.
    pace: OnceLock<(Instant, Duration)>,
    ended_watches: AtomicU32,
}

impl Shutdown {
    pub fn new(settings: config::Shutdown) -> Self {
        Self { settings, ..Self::default() }
    }

    pub fn enter(&self, load: Load) {
        self.under_way[load as usize].fetch_add(1, SeqCst);
    }

    pub fn leave(&self, load: Load) {
        self.under_way[load as usize].fetch_sub(1, SeqCst);
    }

    pub fn count(&self, load: Load) -> usize {
        self.under_way[load as usize].load(SeqCst)
    }

    pub fn is_unready(&self) -> bool {
        self.is_unready.load(SeqCst)
    }

    /// Whether new requests are told to try another server.
    pub fn is_refusing(&self) -> bool {
        self.is_refusing.load(SeqCst)
    }

    /// Turns unready, and serves on while load balancers notice.
    pub async fn announce(&self) {
        self.is_unready.store(true, SeqCst);
        sleep(self.settings.delay).await;
        self.is_refusing.store(self.settings.send_retry_after, SeqCst);
        let watches = u32::try_from(self.count(Load::Watch)).unwrap_or(u32::MAX).max(1);
        self.pace.get_or_init(|| (Instant::now(), LONGEST_GAP.min(self.settings.watch_grace / watches)));
    }

    /// Holds back the end of a watch, so that clients do not all come back to the other servers at once.
    pub async fn turn_to_end(&self) {
        if let Some((began, gap)) = self.pace.get() {
            Box::pin(sleep_until(
                *began + self.settings.watch_grace.min(*gap * self.ended_watches.fetch_add(1, SeqCst)),
            ))
            .await;
        }
    }

    /// Waits, for at most `limit`, until no request of these kinds is under way.
    pub async fn drain(&self, loads: &[Load], limit: Duration) {
        let deadline = Instant::now() + limit;
        while loads.iter().any(|load| self.count(*load) > 0) && Instant::now() < deadline {
            sleep(POLL).await;
        }
    }
}
