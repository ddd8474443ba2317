//! Reads a command line by pflag's habits, and reports every mistake in it at once.

mod access;
mod config;
mod extras;
mod housekeeping;
mod level;
mod operation;
mod recovery;
mod serving;
pub mod storage;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

pub use self::level::{VERSION_LINK, emulated_version};
pub use self::table::{FLAGS, Flag, Kind, Support, help};

/// The flags of one run. Each value has the form that the table asks for.
#[derive(Default)]
pub struct Flags {
    /// Whether the command is `keelson up`.
    pub up: bool,
    /// One line for each mistake so far, with its cure.
    pub mistakes: Vec<String>,
    given: BTreeMap<&'static str, Vec<String>>,
    /// Defaults that replace the table's.
    presets: BTreeMap<&'static str, String>,
}

impl Flags {
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Self {
        let mut flags = Self::default();
        let words = arguments.into_iter().map(|word| {
            word.into_string().unwrap_or_else(|word| {
                flags.mistakes.push(format!("{word:?} is not UTF-8; rename what it refers to"));
                word.to_string_lossy().into_owned()
            })
        });
        let mut words = words.collect::<Vec<_>>().into_iter().peekable();
        while let Some(word) = words.next() {
            let Some((name, attached)) = split(&word) else {
                match word.as_str() {
                    "up" => flags.up = true,
                    "help" | "version" => {
                        flags.given.extend(table::find(&word).map(|flag| (flag.name, vec!["true".into()])))
                    }
                    "" | "--" => {}
                    "true" | "false" => flags.mistakes.push(format!("stray {word:?}; write a switch as --name={word}")),
                    _ => flags.mistakes.push(format!("unknown command {word:?}; try keelson up, or keelson --help")),
                }
                continue;
            };
            let Some(flag) = table::find(&name) else {
                flags.mistakes.push(unknown(&word, &name));
                // The next word is most likely its value, and no mistake of its own.
                words.next_if(|next| attached.is_none() && !next.starts_with('-') && next != "up");
                continue;
            };
            let value = match attached {
                Some("raw") if flag.name == "version" => Some("true".into()),
                Some(value) => Some(value.into()),
                None if flag.kind == Kind::Bool => Some("true".into()),
                None => words.next_if(|next| !next.starts_with("--")),
            };
            match value {
                Some(value) => flags.add(flag, &value),
                None => flags.mistakes.push(format!("--{name} needs a value; write --{name}=VALUE")),
            }
        }
        flags.refuse_unsupported();
        flags
    }

    fn add(&mut self, flag: &'static Flag, value: &str) {
        match normalise(flag.kind, value) {
            Ok(values) if matches!(flag.kind, Kind::List | Kind::Repeated) => {
                self.given.entry(flag.name).or_default().extend(values);
            }
            Ok(values) => drop(self.given.insert(flag.name, values)),
            Err(cure) => self.reject(flag.name, value, cure),
        }
    }

    fn refuse_unsupported(&mut self) {
        for Flag { name, kind, support, .. } in FLAGS.iter() {
            let Some(values) = self.given.get(name).filter(|values| !values.is_empty()) else { continue };
            self.mistakes.push(match *support {
                Support::Up if !self.up => {
                    format!("--{name} belongs to keelson up; use that command, or remove the flag")
                }
                Support::Refused(Some(only)) if normalise(*kind, only).as_ref() != Ok(values) => {
                    format!("--{name} is supported only as --{name}={only}; set that, or remove the flag")
                }
                Support::Refused(None) => format!("--{name} is not supported by this keelson; remove the flag"),
                _ => continue,
            });
        }
    }

    /// Notes that `value` will not do for a flag.
    pub fn reject(&mut self, name: &str, value: &str, cure: &str) {
        self.mistakes.push(format!("--{name} cannot be {value:?}; {cure}"));
    }

    /// Replaces a flag's default.
    pub fn preset(&mut self, name: &'static str, value: impl ToString) {
        self.presets.insert(name, value.to_string());
    }

    /// The values given, or else the default ones. An empty string counts as none given.
    pub fn list(&self, name: &str) -> Vec<String> {
        let flag = table::find(name).unwrap_or_else(|| panic!("--{name} is not in the flag table"));
        let default = self.presets.get(name).map_or(flag.default, String::as_str);
        let given = self.given.get(name).filter(|values| !values.is_empty()).cloned();
        given.unwrap_or_else(|| normalise(flag.kind, default).unwrap_or_default())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.list(name).pop()
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(PathBuf::from)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name).is_some_and(|value| value == "true")
    }

    pub fn ip(&self, name: &str) -> Option<IpAddr> {
        self.text(name)?.parse().ok()
    }

    pub fn duration(&self, name: &str) -> Duration {
        Duration::from_nanos(self.text(name).and_then(|nanos| nanos.parse().ok()).unwrap_or(0))
    }

    /// A whole number, which is a mistake if it does not fit the type.
    pub fn number<T: TryFrom<i64> + Default>(&mut self, name: &str, cure: &str) -> T {
        let number: i64 = self.text(name).and_then(|text| text.parse().ok()).unwrap_or(0);
        number.try_into().unwrap_or_else(|_| {
            self.reject(name, &number.to_string(), cure);
            T::default()
        })
    }
}

/// A flag's name and the value attached to it; `None` for a word that is no flag.
fn split(word: &str) -> Option<(String, Option<&str>)> {
    let body = word.strip_prefix('-').filter(|body| !matches!(*body, "" | "-"))?;
    let (name, value) = body.split_once('=').map_or((body, None), |(name, value)| (name, Some(value)));
    Some(match (name.strip_prefix('-'), name.strip_prefix('v')) {
        (Some(long), _) => (long.replace('_', "-"), value),
        (_, Some("")) => ("v".into(), value),
        (_, Some(level)) if level.parse::<u32>().is_ok() => ("v".into(), Some(level)),
        _ if name == "h" => ("help".into(), value),
        _ => (format!("-{name}"), value),
    })
}

/// One spelling for each value: `true` and `false`, decimal numbers, durations in nanoseconds, lists taken apart.
fn normalise(kind: Kind, text: &str) -> Result<Vec<String>, &'static str> {
    let one = match kind {
        Kind::Bool => match text {
            "1" | "t" | "T" | "true" | "TRUE" | "True" => "true".into(),
            "0" | "f" | "F" | "false" | "FALSE" | "False" => "false".into(),
            _ => return Err("give true or false"),
        },
        Kind::Int => text.parse::<i64>().map_err(|_| "give a whole number")?.to_string(),
        Kind::Float => text.parse::<f64>().map_err(|_| "give a number")?.to_string(),
        Kind::Duration => match keelson_object::time::parse_duration(text) {
            Ok(nanos @ 0..) => nanos.to_string(),
            _ => return Err("give a duration such as 90s or 1h30m"),
        },
        _ if text.is_empty() => return Ok(Vec::new()),
        Kind::Ip => text.trim().parse::<IpAddr>().map_err(|_| "give an IP address such as 127.0.0.1")?.to_string(),
        Kind::Text | Kind::Repeated => text.into(),
        Kind::List => {
            let items = text.split(',').map(|item| item.trim().trim_matches('"'));
            return Ok(items.filter(|item| !item.is_empty()).map(String::from).collect());
        }
    };
    Ok(vec![one])
}

fn unknown(word: &str, name: &str) -> String {
    let nearest = FLAGS.iter().map(|flag| (distance(name, flag.name), flag.name)).min();
    let cure = match nearest {
        Some((edits, near)) if edits <= 2 && edits < near.len() => format!("did you mean --{near}?"),
        _ => "see keelson --help".into(),
    };
    // Without the value, which may be a secret.
    format!("unknown flag {}; {cure}", word.split('=').next().unwrap_or(word).escape_debug())
}

/// The number of one-byte edits between two names.
fn distance(a: &str, b: &str) -> usize {
    let mut row: Vec<_> = (0..=b.len()).collect();
    for (i, x) in a.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, y) in b.bytes().enumerate() {
            let best = (diagonal + usize::from(x != y)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}
