//! A webhook's recent answers. Questions are kept as digests, so the cache holds no token.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use keelson_object::{Value, json};
use parking_lot::Mutex;

const GENERATION_SIZE: usize = 8192;

type Generation<T> = HashMap<Box<[u8]>, (Instant, T)>;

/// When the newer generation is full, the older one is forgotten.
pub(crate) struct Cache<T>(Mutex<[Generation<T>; 2]>);

impl<T: Clone> Cache<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// The remembered answer, or else that of `ask`, which also says how long to keep it. Failures are not kept.
    pub async fn answer(
        &self,
        question: &Value,
        ask: impl Future<Output = Result<(T, Duration), String>>,
    ) -> Result<T, String> {
        let key: Box<[u8]> = digest(&SHA256, &json::to_vec(question)).as_ref().into();
        let known = self.0.lock().iter().find_map(|generation| generation.get(&key)).cloned();
        if let Some((_, answer)) = known.filter(|(until, _)| Instant::now() < *until) {
            return Ok(answer);
        }
        let (answer, ttl) = ask.await?;
        if !ttl.is_zero() {
            let [newer, older] = &mut *self.0.lock();
            if newer.len() >= GENERATION_SIZE {
                *older = std::mem::take(newer);
            }
            newer.insert(key, (Instant::now() + ttl, answer.clone()));
        }
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn answers_are_kept_within_a_bound_and_failures_are_not() {
        let (cache, hour) = (Cache::new(), Duration::from_hours(1));
        let ask = |question, fresh| cache.answer(&Value::Int(question), async { fresh }).now_or_never().unwrap();
        assert!(ask(0, Err("down".into())).is_err());
        assert_eq!([ask(0, Ok((1, Duration::ZERO))), ask(0, Ok((2, hour))), ask(0, Ok((3, hour)))], [1, 2, 2].map(Ok));
        (1..=2 * GENERATION_SIZE as i64).for_each(|question| drop(ask(question, Ok((0, hour)))));
        assert_eq!(ask(0, Ok((4, hour))), Ok(4));
    }
}
