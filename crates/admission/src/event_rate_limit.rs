//! EventRateLimit: token buckets keep a flood of events from swamping the store.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use keelson_api::core::v1::Event;
use parking_lot::Mutex;

use crate::configuration::{self, Section};
use crate::prelude::*;

const DEFAULT_CACHE_SIZE: u32 = 4096;

/// Tells which bucket an event draws from.
type Key = fn(&Review<'_>, Event<'_>) -> String;

const TYPES: [(&str, Key); 4] = [
    ("Server", |_, _| String::new()),
    ("Namespace", |review, _| review.call.namespace.to_string()),
    ("User", |review, _| review.call.user.name.to_string()),
    ("SourceAndObject", |_, event| {
        let (source, about) = (event.source(), event.involved_object());
        let parts = [
            source.component(),
            source.host(),
            about.kind(),
            about.namespace(),
            about.name(),
            about.uid(),
            about.api_version(),
        ];
        parts.map(|part| part.get()).concat()
    }),
];

struct Bucket {
    tokens: f64,
    counted: Instant,
    turn: u64,
}

/// The buckets that were used last, by the hash of their key, since a client chooses a key's length.
#[derive(Default)]
struct Buckets {
    by_key: HashMap<u64, Bucket>,
    by_turn: BTreeMap<u64, u64>,
    hasher: RandomState,
}

struct Limit {
    per_second: f64,
    burst: f64,
    most_buckets: usize,
    buckets: Mutex<Buckets>,
}

impl Limit {
    fn take(&self, key: &str, now: Instant) -> bool {
        let Buckets { by_key, by_turn, hasher } = &mut *self.buckets.lock();
        let (key, turn) = (hasher.hash_one(key), by_turn.last_key_value().map_or(1, |(last, _)| last + 1));
        let bucket = by_key.entry(key).or_insert(Bucket { tokens: self.burst, counted: now, turn });
        by_turn.remove(&bucket.turn);
        by_turn.insert(turn, key);
        let tokens = self.burst.min(bucket.tokens + now.duration_since(bucket.counted).as_secs_f64() * self.per_second);
        *bucket =
            Bucket { tokens: if tokens < 1.0 { tokens } else { tokens - 1.0 }, counted: now.max(bucket.counted), turn };
        if by_key.len() > self.most_buckets
            && let Some((_, oldest)) = by_turn.pop_first()
        {
            by_key.remove(&oldest);
        }
        tokens >= 1.0
    }
}

struct EventRateLimit(Vec<(&'static str, Key, Limit)>);

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    let root = configuration::of("EventRateLimit", &surroundings.options)?;
    root.document(&[("eventratelimit.admission.k8s.io/v1alpha1", "Configuration")], &["limits"])?;
    let limits = root.at("limits").items()?.iter().map(read_limit).collect::<Result<Vec<_>, _>>()?;
    if limits.is_empty() {
        return Err(root.at("limits").fault("must not be empty; give a limit, or leave the plugin off"));
    }
    Ok(Box::new(EventRateLimit(limits)))
}

fn read_limit(section: &Section) -> Result<(&'static str, Key, Limit), Status> {
    section.only(&["type", "qps", "burst", "cacheSize"])?;
    let known = TYPES.iter().find(|(name, _)| section.value.at("type").as_str() == Some(name));
    let (name, key) =
        known.ok_or_else(|| section.at("type").fault("must be Server, Namespace, User or SourceAndObject"))?;
    let positive = |field: &str| {
        let number = section.value.at(field).as_int().and_then(|number| u32::try_from(number).ok());
        number.filter(|number| *number > 0).ok_or_else(|| section.at(field).fault("must be a positive whole number"))
    };
    let unsized_cache = matches!(section.value.at("cacheSize"), Value::Null | Value::Int(0));
    let most_buckets = if unsized_cache { DEFAULT_CACHE_SIZE } else { positive("cacheSize")? } as usize;
    let (per_second, burst) = (positive("qps")?.into(), positive("burst")?.into());
    Ok((name, *key, Limit { per_second, burst, most_buckets, buckets: Mutex::default() }))
}

impl Plugin for EventRateLimit {
    fn handles(&self, review: &Review<'_>) -> bool {
        writes(review, "events") && !review.call.dry_run
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        let Some(event) = object else { return ready(Ok(())) };
        let (now, mut reached) = (Instant::now(), Vec::new());
        for (name, key, limit) in &self.0 {
            let key = key(&review, event.view());
            reached.extend((!limit.take(&key, now)).then(|| format!("limit reached on type {name} for key {key}")));
        }
        ready(match reached.is_empty() {
            true => Ok(()),
            false => Err(Status::new(
                429,
                "TooManyRequests",
                format_args!("Too many requests: {}", Status::aggregate(reached)),
            )),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn limit() -> Limit {
        Limit { per_second: 2.0, burst: 2.0, most_buckets: 2, buckets: Mutex::default() }
    }

    #[test]
    fn a_bucket_refills_at_its_rate_up_to_its_burst() {
        let (limit, start) = (limit(), Instant::now());
        let taken = [0, 0, 0, 500, 500, 9000, 9000, 9000].map(|ms| limit.take("a", start + Duration::from_millis(ms)));
        assert_eq!(taken, [true, true, false, true, false, true, true, false]);
    }

    #[test]
    fn the_bucket_that_was_used_longest_ago_is_forgotten() {
        let (limit, now) = (limit(), Instant::now());
        let taken = ["a", "a", "b", "b", "a", "c", "a", "b"].map(|key| limit.take(key, now));
        assert_eq!(taken, [true, true, true, true, false, true, false, true]);
    }
}
