//! Semantic versions.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{Args, Table};
use crate::cost::Price::*;
use crate::val::{Fault, Outcome, Val, quoted};

pub(super) const FUNCTIONS: Table = &[
    ("semver(string, bool?) semver", Scan, |args| Ok(Val::Semver(Arc::new(parse(args)?)))),
    ("isSemver(string, bool?) bool", Scan, |args| Ok(parse(args).is_ok().into())),
    ("isGreaterThan(self semver, semver) bool", Unit, |args| Ok(order(args)?.is_gt().into())),
    ("isLessThan(self semver, semver) bool", Unit, |args| Ok(order(args)?.is_lt().into())),
    ("compareTo(self semver, semver) int", Unit, |args| Ok(Val::Int(order(args)? as i64))),
    ("major(self semver) int", Unit, |args| part(args, 0)),
    ("minor(self semver) int", Unit, |args| part(args, 1)),
    ("patch(self semver) int", Unit, |args| part(args, 2)),
];

pub(crate) struct Version {
    pub text: String,
    numbers: [u64; 3],
    prerelease: String,
}

impl Version {
    fn parse(text: &str) -> Result<Self, String> {
        let [major, minor, rest] = text.splitn(3, '.').collect::<Vec<_>>()[..] else {
            return Err(
                if text.is_empty() { "Version string empty" } else { "No Major.Minor.Patch elements found" }.into()
            );
        };
        let (rest, build) = rest.split_once('+').map_or((rest, None), |(rest, build)| (rest, Some(build)));
        let (patch, prerelease) = rest.split_once('-').map_or((rest, None), |(patch, rest)| (patch, Some(rest)));
        let numbers = [number("Major", major)?, number("Minor", minor)?, number("Patch", patch)?];
        for part in prerelease.into_iter().flat_map(|parts| parts.split('.')) {
            identifier("Prerelease", part)?;
            if is_numeric(part) && part.len() > 1 && part.starts_with('0') {
                return Err(format!("Numeric PreRelease version must not contain leading zeroes {}", quoted(part)));
            } else if is_numeric(part) {
                number("Prerelease", part)?;
            }
        }
        build
            .into_iter()
            .flat_map(|parts| parts.split('.'))
            .try_for_each(|part| identifier("Build meta data", part))?;
        Ok(Self { text: text.into(), numbers, prerelease: prerelease.unwrap_or_default().into() })
    }

    /// A release follows its prereleases, whose numbers come before words. Build data does not count.
    pub fn order(&self, other: &Self) -> Ordering {
        fn parts(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version.prerelease.split('.').map(|part| part.parse().map_err(|_| part))
        }
        let release = |version: &Self| (version.numbers, version.prerelease.is_empty());
        release(self).cmp(&release(other)).then_with(|| parts(self).cmp(parts(other)))
    }
}

fn is_numeric(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn number(name: &str, text: &str) -> Result<u64, String> {
    if !is_numeric(text) {
        return Err(format!("Invalid character(s) found in {} number {}", name.to_lowercase(), quoted(text)));
    } else if text.len() > 1 && text.starts_with('0') {
        return Err(format!("{name} number must not contain leading zeroes {}", quoted(text)));
    }
    let why = if text.is_empty() { "invalid syntax" } else { "value out of range" };
    text.parse().map_err(|_| format!("strconv.ParseUint: parsing {}: {why}", quoted(text)))
}

fn identifier(name: &str, text: &str) -> Result<(), String> {
    match text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        true if text.is_empty() => Err(format!("{name} is empty")),
        true => Ok(()),
        false => Err(format!("Invalid character(s) found in {} {}", name.to_lowercase(), quoted(text))),
    }
}

/// Drops a `v` and leading zeros, and adds the numbers that are missing.
fn normalize(text: &str) -> Result<String, String> {
    let trim = |part: &str| match part.trim_start_matches('0') {
        _ if part.len() <= 1 => part.to_owned(),
        rest if rest.starts_with(|c: char| c.is_ascii_digit()) => rest.to_owned(),
        rest => format!("0{rest}"),
    };
    let mut parts: Vec<_> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(trim).collect();
    if parts.len() < 3 && parts.last().is_some_and(|last| last.contains(['+', '-'])) {
        return Err("short version cannot contain PreRelease/Build meta data".into());
    }
    parts.resize(3, "0".into());
    Ok(parts.join("."))
}

fn parse(args: &Args<'_>) -> Result<Version, String> {
    match args.values.get(1) {
        Some(Val::Bool(true)) => Version::parse(&normalize(args.text(0))?),
        _ => Version::parse(args.text(0)),
    }
}

fn order(args: &Args<'_>) -> Result<Ordering, Fault> {
    if let [Val::Semver(a), Val::Semver(b)] = args.values { Ok(a.order(b)) } else { Err(Fault::no_overload()) }
}

fn part(args: &Args<'_>, at: usize) -> Outcome {
    let Val::Semver(version) = &args.values[0] else { return Err(Fault::no_overload()) };
    Ok(Val::Int(version.numbers[at].cast_signed()))
}
