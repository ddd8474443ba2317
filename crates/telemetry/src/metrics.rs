//! Families of Prometheus series. Each is a static beside the code that it measures, and costs nothing until it is used.

use std::hash::BuildHasher;
use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;
use foldhash::quality::RandomState;
use parking_lot::RwLock;
use prometheus::core::Collector;
pub use prometheus::{Counter, Gauge, Histogram};
use prometheus::{CounterVec, GaugeVec, HistogramOpts, HistogramVec, Opts, Registry, TextEncoder};

/// Definitions, webhooks and flow schemas come and go, so even their names need a bound.
const MAX_SERIES: usize = 10_000;
/// Every label of the series that takes what no longer fits.
const OVERFLOW: &str = "other";

/// The buckets, in seconds, of the latency of a request or of the store.
pub const LATENCY: &[f64] = &[
    0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0, 20.0, 30.0,
    45.0, 60.0,
];

static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);

/// A counter, a gauge or a histogram.
pub trait Series: Clone {
    /// All the series of one name.
    type Vector: Collector + Clone + 'static;

    /// A vector with no series yet.
    fn vector(options: HistogramOpts, labels: &[&str]) -> prometheus::Result<Self::Vector>;

    /// The series with these label values.
    fn of(vector: &Self::Vector, values: &[&str]) -> Self;

    /// Drops every series.
    fn clear(vector: &Self::Vector);
}

macro_rules! series {
    ($series:ty, $vector:ty, $options:expr) => {
        impl Series for $series {
            type Vector = $vector;

            fn vector(options: HistogramOpts, labels: &[&str]) -> prometheus::Result<$vector> {
                <$vector>::new($options(options), labels)
            }

            fn of(vector: &$vector, values: &[&str]) -> Self {
                vector.with_label_values(values)
            }

            fn clear(vector: &$vector) {
                vector.reset();
            }
        }
    };
}

series!(Counter, CounterVec, |options: HistogramOpts| options.common_opts);
series!(Gauge, GaugeVec, |options: HistogramOpts| options.common_opts);
series!(Histogram, HistogramVec, |options| options);

/// The series of one name, with `N` labels.
pub struct Family<S: Series, const N: usize> {
    name: &'static str,
    help: &'static str,
    labels: [&'static str; N],
    buckets: &'static [f64],
    used: OnceLock<Used<S>>,
}

struct Used<S: Series> {
    vector: S::Vector,
    hasher: RandomState,
    by_hash: RwLock<HashMap<u64, S>>,
}

impl<S: Series, const N: usize> Family<S, N> {
    /// A family of counters or gauges.
    pub const fn new(name: &'static str, labels: [&'static str; N], help: &'static str) -> Self {
        Self { name, help, labels, buckets: &[], used: OnceLock::new() }
    }

    fn used(&self) -> &Used<S> {
        self.used.get_or_init(|| {
            let options = HistogramOpts { common_opts: Opts::new(self.name, self.help), buckets: self.buckets.into() };
            let registered = S::vector(options, &self.labels)
                .and_then(|vector| REGISTRY.register(Box::new(vector.clone())).map(|()| vector));
            let vector = registered.unwrap_or_else(|why| panic!("the metric {} is declared wrongly: {why}", self.name));
            Used { vector, hasher: RandomState::default(), by_hash: RwLock::default() }
        })
    }

    /// The series with these values of the labels.
    pub fn with(&self, values: [&str; N]) -> S {
        let used = self.used();
        // The values are the server's own or an administrator's, so the hash need not stand up to an attack.
        let hash = used.hasher.hash_one(values);
        let by_hash = used.by_hash.read();
        match by_hash.get(&hash) {
            Some(series) => series.clone(),
            None if by_hash.len() >= MAX_SERIES => S::of(&used.vector, &[OVERFLOW; N]),
            None => {
                drop(by_hash);
                used.by_hash.write().entry(hash).or_insert_with(|| S::of(&used.vector, &values)).clone()
            }
        }
    }

    /// Drops every series. It is for a family that is filled anew for each scrape.
    pub fn clear(&self) {
        let mut by_hash = self.used().by_hash.write();
        by_hash.clear();
        S::clear(&self.used().vector);
    }
}

impl<const N: usize> Family<Histogram, N> {
    /// A family of histograms.
    pub const fn bucketed(
        name: &'static str,
        labels: [&'static str; N],
        buckets: &'static [f64],
        help: &'static str,
    ) -> Self {
        Self { name, help, labels, buckets, used: OnceLock::new() }
    }
}

/// The families with a wanted name, in Prometheus's text format.
pub fn render(wanted: impl Fn(&str) -> bool) -> String {
    let mut families = REGISTRY.gather();
    families.retain(|family| wanted(family.name()));
    // It fails only for a family without series, and gathering leaves those out.
    TextEncoder::new().encode_to_string(&families).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_stops_growing_and_loses_no_count() {
        static SEEN: Family<Counter, 1> = Family::new("bounded_total", ["name"], "Seen.");
        (0..MAX_SERIES + 7).for_each(|index| SEEN.with([&index.to_string()]).inc());
        let text = render(|name| name == "bounded_total");
        assert_eq!(text.lines().filter(|line| !line.starts_with('#')).count(), MAX_SERIES + 1);
        assert!(text.contains("bounded_total{name=\"other\"} 7\n"));
    }

    #[test]
    fn a_label_stays_on_its_line() {
        static SEEN: Family<Gauge, 1> = Family::new("escaped", ["name"], "Seen.");
        SEEN.with(["a\"} 1\nb"]).set(2.0);
        assert!(render(|name| name == "escaped").ends_with("\nescaped{name=\"a\\\"} 1\\nb\"} 2\n"));
    }
}
