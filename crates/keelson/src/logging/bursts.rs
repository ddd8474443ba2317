//! Cuts a burst of records short, and counts what it leaves out.

use std::collections::BTreeMap;
use std::time::Duration;

/// The counts start again after this long.
pub const PERIOD: Duration = Duration::from_secs(10);
const MAX_REPEATS: usize = 5;
/// From one line of code, so that varying a name does not get around the limit.
const MAX_DISTINCT: usize = 500;

/// The records of the present period, by the line of code that they come from.
#[derive(Default)]
pub struct Bursts(BTreeMap<String, Source>);

#[derive(Default)]
struct Source {
    times: BTreeMap<String, usize>,
    others: usize,
}

impl Bursts {
    /// Whether a record is to be written.
    pub fn admit(&mut self, caller: &str, record: &str) -> bool {
        let source = self.0.entry(caller.into()).or_default();
        let record = &record[..record.floor_char_boundary(1024)];
        if source.times.len() >= MAX_DISTINCT && !source.times.contains_key(record) {
            source.others += 1;
            return false;
        }
        let times = source.times.entry(record.into()).or_default();
        *times += 1;
        *times <= MAX_REPEATS
    }

    /// Ends the period. Returns a line of code and a message for each thing that was left out.
    pub fn settle(&mut self) -> Vec<(String, String)> {
        let mut owed = Vec::new();
        for (caller, Source { times, others }) in std::mem::take(&mut self.0) {
            let repeats = times.into_iter().filter(|(_, times)| *times > MAX_REPEATS);
            let repeats =
                repeats.map(|(record, times)| format!("repeated {} more times: {record}", times - MAX_REPEATS));
            let others = (others > 0).then(|| format!("left out {others} more records from this line"));
            owed.extend(repeats.chain(others).map(|message| (caller.clone(), message)));
        }
        owed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_and_floods_are_counted_and_the_next_period_starts_afresh() {
        let mut bursts = Bursts::default();
        assert_eq!((0..183).filter(|_| bursts.admit("a.rs:1", "refused")).count(), 5);
        assert_eq!((0..600).filter(|n| bursts.admit("b.rs:2", &n.to_string())).count(), 500);
        let messages: Vec<_> = bursts.settle().into_iter().map(|owed| owed.1).collect();
        assert_eq!(messages, ["repeated 178 more times: refused", "left out 100 more records from this line"]);
        assert!(bursts.admit("a.rs:1", "refused") && bursts.settle().is_empty());
    }
}
