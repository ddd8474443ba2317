//! Reads configuration files strictly. An error names the field, and never quotes a value that could be a secret.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use keelson_object::{Quoted, Value, time, yaml};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The bytes of a file of bounded size.
pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 > MAX_FILE_BYTES => Err(format!("{path:?} is over 16 MiB; check the path")),
        Ok(_) => Ok(bytes),
        Err(error) => Err(format!("cannot read {path:?}: {error}; check the path and its permissions")),
    }
}

/// Gives a file in YAML or JSON to `interpret`.
pub fn load<T>(path: &Path, interpret: impl FnOnce(Field<'_>) -> Result<T, String>) -> Result<T, String> {
    parse(&read(path)?, interpret).map_err(|why| format!("{path:?}: {why}"))
}

/// The same for text that is already read.
pub fn parse<T>(text: &[u8], interpret: impl FnOnce(Field<'_>) -> Result<T, String>) -> Result<T, String> {
    let without_quotes = |error: String| {
        error.split(['`', '\'', '"']).next().unwrap_or_default().trim_end_matches([' ', ':']).to_owned()
    };
    let parsed = yaml::parse(text).map_err(|error| without_quotes(error.to_string()))?;
    match parsed.repeated.first() {
        Some(key) => Err(key.to_string()),
        None if parsed.document.as_str().is_some() => {
            Err("the document must be a mapping; put a plain space after each key's colon".into())
        }
        None => interpret(Field::root(&parsed.document)),
    }
}

/// A place in a document. An absent field reads as empty.
#[derive(Clone)]
pub struct Field<'a> {
    /// What is there.
    pub value: &'a Value,
    path: String,
}

impl<'a> Field<'a> {
    /// The top of a document.
    pub fn root(value: &'a Value) -> Self {
        Self { value, path: String::new() }
    }

    /// The error for something that is wrong here.
    pub fn fault(&self, what: impl Display) -> String {
        format!("{} {what}", if self.path.is_empty() { "the document" } else { &self.path })
    }

    /// Fails with `otherwise` unless the condition holds.
    pub fn require(&self, holds: bool, otherwise: &str) -> Result<(), String> {
        if holds { Ok(()) } else { Err(self.fault(otherwise)) }
    }

    /// Whether it is there, and no empty string.
    pub fn is_set(&self) -> bool {
        !self.value.is_null() && self.value.as_str() != Some("")
    }

    /// A field of this one.
    pub fn at(&self, name: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { value: self.value.at(name), path: format!("{}{dot}{name}", self.path) }
    }

    /// The named fields of a mapping that has no others.
    pub fn fields<const N: usize>(&self, names: [&str; N]) -> Result<[Self; N], String> {
        self.require(self.value.is_null() || self.value.as_map().is_some(), "must be a mapping")?;
        match self.value.as_map().and_then(|map| map.keys().find(|key| !names.contains(&key.as_str()))) {
            Some(key) => Err(self.fault(format_args!(
                "has the unknown or unsupported field {}; it takes {}",
                // A forgotten space makes the value a part of the key.
                Quoted(key.split([':', ' ']).next().unwrap_or_default()),
                names.join(", ")
            ))),
            None => Ok(names.map(|name| self.at(name))),
        }
    }

    /// Checks the `apiVersion` and `kind` of one of the API server's own configuration files.
    pub fn expect_kind(&self, kind: &str) -> Result<(), String> {
        self.at("kind").one_of(&[kind])?;
        let versions =
            ["apiserver.config.k8s.io/v1", "apiserver.config.k8s.io/v1beta1", "apiserver.config.k8s.io/v1alpha1"];
        self.at("apiVersion").one_of(&versions).map(drop)
    }

    /// The items of a list.
    pub fn items(&self, at_most: usize) -> Result<Vec<Self>, String> {
        self.require(self.value.is_null() || self.value.as_list().is_some(), "must be a list")?;
        self.require(self.value.items().len() <= at_most, &format!("may have at most {at_most} items"))?;
        let item = |(index, value)| Self { value, path: format!("{}[{index}]", self.path) };
        Ok(self.value.items().iter().enumerate().map(item).collect())
    }

    /// Reads each item of a list.
    pub fn each<T>(&self, read: impl FnMut(&Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        self.items(usize::MAX)?.iter().map(read).collect()
    }

    /// A string.
    pub fn text(&self) -> Result<&'a str, String> {
        self.value.as_str().or(self.value.is_null().then_some("")).ok_or_else(|| self.fault("must be a string"))
    }

    /// A string that is not empty.
    pub fn required_text(&self) -> Result<&'a str, String> {
        self.require(self.is_set(), "is required")?;
        self.text()
    }

    /// One of some strings.
    pub fn one_of(&self, choices: &[&str]) -> Result<&'a str, String> {
        self.require(choices.contains(&self.text()?), &format!("must be {}", choices.join(" or ")))?;
        self.text()
    }

    /// True or false.
    pub fn switch(&self, default: bool) -> Result<bool, String> {
        let switch = self.value.as_bool().or(self.value.is_null().then_some(default));
        switch.ok_or_else(|| self.fault("must be true or false"))
    }

    /// `None` if it is absent or zero.
    pub fn duration(&self) -> Result<Option<Duration>, String> {
        match if self.is_set() { time::parse_duration(self.text()?) } else { Ok(0) } {
            Ok(nanos @ 0..) => Ok((nanos > 0).then(|| Duration::from_nanos(nanos.unsigned_abs()))),
            _ => Err(self.fault("must be a duration such as 30s")),
        }
    }
}
