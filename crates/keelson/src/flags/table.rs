//! The flag table, read from `table.txt`, and the help that is printed from it.

use std::sync::LazyLock;

/// What keelson does with a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Built,
    /// Built, for `keelson up` only.
    Up,
    /// Tunes something that keelson does not have.
    Inert,
    /// Stops the start, unless it has the one value that describes what keelson does anyway.
    Refused(Option<&'static str>),
}

/// The form of a flag's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int,
    Float,
    Duration,
    Ip,
    Text,
    /// Repeats add up, and commas separate.
    List,
    /// Repeats add up, and commas are text.
    Repeated,
}

const KINDS: [(&str, Kind); 8] = [
    ("bool", Kind::Bool),
    ("int", Kind::Int),
    ("float", Kind::Float),
    ("duration", Kind::Duration),
    ("ip", Kind::Ip),
    ("string", Kind::Text),
    ("strings", Kind::List),
    ("repeated", Kind::Repeated),
];

pub struct Flag {
    pub group: &'static str,
    pub name: &'static str,
    pub kind: Kind,
    pub kind_name: &'static str,
    pub default: &'static str,
    pub support: Support,
    pub help: &'static str,
}

pub static FLAGS: LazyLock<Vec<Flag>> = LazyLock::new(|| {
    let mut group = "";
    let rows = include_str!("table.txt").lines().filter_map(|line| {
        group = line.strip_prefix("## ").unwrap_or(group);
        let is_row = !line.is_empty() && !line.starts_with('#');
        is_row.then(|| row(group, line).unwrap_or_else(|| panic!("bad row in the flag table: {line}")))
    });
    rows.collect()
});

fn row(group: &'static str, line: &'static str) -> Option<Flag> {
    let [name, kind, default, support, help] = line.split('|').map(str::trim).collect::<Vec<_>>().try_into().ok()?;
    let (kind_name, kind) = KINDS.into_iter().find(|(name, _)| *name == kind)?;
    let support = match support {
        "built" => Support::Built,
        "up" => Support::Up,
        "inert" => Support::Inert,
        "refused" => Support::Refused(None),
        other => Support::Refused(Some(other.strip_prefix("refused but ")?)),
    };
    Some(Flag { group, name, kind, kind_name, default, support, help })
}

pub fn find(name: &str) -> Option<&'static Flag> {
    FLAGS.iter().find(|flag| flag.name == name)
}

impl Support {
    pub fn describe(self) -> String {
        match self {
            Self::Built => "implemented".into(),
            Self::Up => "implemented, for keelson up".into(),
            Self::Inert => "no effect".into(),
            Self::Refused(None) => "refused".into(),
            Self::Refused(Some(value)) => format!("refused unless {value}"),
        }
    }
}

pub fn groups() -> impl Iterator<Item = &'static [Flag]> {
    FLAGS.chunk_by(|a, b| a.group == b.group)
}

pub fn help() -> String {
    let mut text = crate::commands::usage();
    for group in groups() {
        text += &format!("\n{} flags:\n", group[0].group);
        for Flag { name, kind, kind_name, default, support, help, .. } in group {
            let kind = if *kind == Kind::Bool { String::new() } else { format!(" {kind_name}") };
            let default = if default.is_empty() { String::new() } else { format!(" (default {default})") };
            let support = if *support == Support::Built { String::new() } else { format!(" [{}]", support.describe()) };
            text += &format!("  --{name}{kind}{default}{support}\n        {help}\n");
        }
    }
    text
}
