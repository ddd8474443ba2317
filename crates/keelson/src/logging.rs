//! Writes `tracing` events to standard error, one line each, in klog's text or JSON form.

use std::fmt::{Debug, Write as _};
use std::io::Write as _;

use jiff::Timestamp;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use crate::flags::Flags;

pub struct Logger {
    level: LevelFilter,
    json: bool,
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
        Self { level, json: json == [true] }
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
            format!("{letter}{time} {:7} {caller}] {}", std::process::id(), escaped(message, &[]))
        };
        for (name, value) in others {
            let _ = if self.json {
                write!(line, ",\"{name}\":{}", quoted(value))
            } else {
                write!(line, " {name}={}", quoted(value))
            };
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
        // A closed or full log must not stop the server.
        let _ =
            std::io::stderr().write_all(self.line(Timestamp::now(), *metadata.level(), &caller, &fields).as_bytes());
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
        let line = |json| Logger { level: LevelFilter::INFO, json }.line(now, Level::WARN, "f.rs:1", &fields);
        let text = format!(r#"W0101 00:00:00.001500 {:7} f.rs:1] a\nb\u001b[0m user="\"x\"""#, std::process::id());
        assert_eq!(line(false), text + "\n");
        assert_eq!(line(true).trim_end(), r#"{"ts":1.5,"caller":"f.rs:1","msg":"a\nb\u001b[0m","v":0,"user":"\"x\""}"#);
    }
}
