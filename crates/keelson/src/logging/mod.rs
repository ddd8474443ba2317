//! Writes `tracing` events to standard error, one line each, in klog's text or JSON form.
//!
//! A field whose name ends in `.json` holds JSON, and is written as that and not as a string.

mod bursts;

use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use jiff::Timestamp;
use parking_lot::Mutex;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use self::bursts::{Bursts, PERIOD};
use crate::flags::Flags;

#[derive(Clone)]
pub struct Logger {
    level: LevelFilter,
    json: bool,
    /// With the start of the period.
    bursts: Arc<Mutex<(Instant, Bursts)>>,
    /// Whether a thread waits to report what was left out.
    is_owing: Arc<AtomicBool>,
}

impl Logger {
    pub fn from_flags(flags: &mut Flags) -> Self {
        let level = match flags.number::<u32>("v", "give a level, from 0") {
            0 if flags.up => LevelFilter::WARN,
            0..3 => LevelFilter::INFO,
            _ => LevelFilter::DEBUG,
        };
        let json = flags.each("logging-format", |format| match format {
            "text" | "json" => Ok(format == "json"),
            _ => Err("give text or json"),
        });
        Self::new(level, json == [true])
    }

    fn new(level: LevelFilter, json: bool) -> Self {
        Self {
            level,
            json,
            bursts: Arc::new(Mutex::new((Instant::now(), Bursts::default()))),
            is_owing: Arc::default(),
        }
    }

    /// Reports the records that were left out, and starts a new period.
    pub fn settle(&self) {
        let (_, mut ended) = std::mem::replace(&mut *self.bursts.lock(), (Instant::now(), Bursts::default()));
        for (caller, message) in ended.settle() {
            self.write(Level::WARN, &caller, &Fields { message, others: Vec::new() });
        }
    }

    /// Whether a record is no part of a burst. Debug records are all written, since someone has asked for them.
    fn admits(&self, level: Level, caller: &str, fields: &Fields) -> bool {
        if level > Level::INFO {
            return true;
        } else if self.bursts.lock().0.elapsed() > PERIOD {
            self.settle();
        }
        let record = fields
            .others
            .iter()
            .fold(fields.message.clone(), |record, (name, value)| format!("{record} {name}={value}"));
        let is_admitted = self.bursts.lock().1.admit(caller, &record);
        if !is_admitted && !self.is_owing.swap(true, Ordering::Relaxed) {
            let logger = self.clone();
            // Without the thread, the count comes with the next record.
            let _ = std::thread::Builder::new().spawn(move || {
                let age = logger.bursts.lock().0.elapsed();
                std::thread::sleep(PERIOD.saturating_sub(age));
                logger.is_owing.store(false, Ordering::Relaxed);
                logger.settle();
            });
        }
        is_admitted
    }

    fn write(&self, level: Level, caller: &str, fields: &Fields) {
        // A closed or full log must not stop the server.
        let _ = std::io::stderr().write_all(self.line(Timestamp::now(), level, caller, fields).as_bytes());
    }

    fn line(&self, now: Timestamp, level: Level, caller: &str, Fields { message, others }: &Fields) -> String {
        let mut line = if self.json {
            let verbosity = match level {
                Level::ERROR => "",
                Level::WARN | Level::INFO => ",\"v\":0",
                _ => ",\"v\":3",
            };
            let millis = now.as_microsecond() as f64 / 1000.0;
            format!("{{\"ts\":{millis},\"caller\":{},\"msg\":{}{verbosity}", quoted(caller), quoted(message))
        } else {
            let letter = match level {
                Level::ERROR => 'E',
                Level::WARN => 'W',
                _ => 'I',
            };
            let time = now.strftime("%m%d %H:%M:%S%.6f");
            let message = if others.is_empty() { escaped(message, &[]) } else { quoted(message) };
            format!("{letter}{time} {:7} {caller}] {message}", std::process::id())
        };
        for (name, value) in others {
            let (name, value) =
                name.strip_suffix(".json").map_or((*name, quoted(value)), |name| (name, escaped(value, &[])));
            let _ = if self.json { write!(line, ",\"{name}\":{value}") } else { write!(line, " {name}={value}") };
        }
        line + if self.json { "}\n" } else { "\n" }
    }
}

/// Keeps text from starting a line of its own or steering a terminal.
fn escaped(text: &str, also: &[char]) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => out.push_str("\\n"),
            _ if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') => {
                let _ = write!(out, "\\u{:04x}", u32::from(c));
            }
            _ if also.contains(&c) => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(text, &['"', '\\']))
}

#[derive(Default)]
struct Fields {
    message: String,
    others: Vec<(&'static str, String)>,
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            name => self.others.push((name, format!("{value:?}"))),
        }
    }
}

impl Subscriber for Logger {
    /// Libraries stay silent: their debug events can hold request headers.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= self.level && metadata.target().starts_with("keelson")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level)
    }

    fn event(&self, event: &Event<'_>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let metadata = event.metadata();
        let file = metadata.file().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let caller = format!("{file}:{}", metadata.line().unwrap_or(0));
        if self.admits(*metadata.level(), &caller, &fields) {
            self.write(*metadata.level(), &caller, &fields);
        }
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_on_one_line_in_both_formats() {
        let fields = Fields { message: "a\nb\u{1b}[0m".into(), others: vec![("user", "\"x\"".into())] };
        let now = Timestamp::from_microsecond(1_500).unwrap();
        let line = |json| Logger::new(LevelFilter::INFO, json).line(now, Level::WARN, "f.rs:1", &fields);
        let text = format!(r#"W0101 00:00:00.001500 {:7} f.rs:1] "a\nb\u001b[0m" user="\"x\"""#, std::process::id());
        assert_eq!(line(false), text + "\n");
        assert_eq!(line(true).trim_end(), r#"{"ts":1.5,"caller":"f.rs:1","msg":"a\nb\u001b[0m","v":0,"user":"\"x\""}"#);
    }
}
