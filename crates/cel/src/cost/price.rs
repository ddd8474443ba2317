//! What each kind of function costs: by estimate, and when it has run.

use super::LIST;
use super::estimate::Known;
use crate::eval::Work;
use crate::tree::Expr;
use crate::val::{Fault, Val};
use crate::{Opaque, Type};

/// The cost of reading one character of a string, and of one character of a pattern.
const PER_CHAR: f64 = 0.1;
const PER_PATTERN_CHAR: f64 = 0.25;

/// The bounds of a length.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub min: u64,
    pub max: u64,
}

impl Size {
    pub const UNKNOWN: Self = Self::up_to(u64::MAX);

    pub const fn up_to(max: u64) -> Self {
        Self { min: 0, max }
    }

    pub fn exactly(size: u64) -> Self {
        Self { min: size, max: size }
    }

    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn plus(self, other: Self) -> Self {
        Self { min: self.min.saturating_add(other.min), max: self.max.saturating_add(other.max) }
    }

    fn times(self, other: Self) -> Self {
        Self { min: self.min.saturating_mul(other.min), max: self.max.saturating_mul(other.max) }
    }

    fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self { min: change(self.min), max: change(self.max) }
    }
}

/// A way to price a call. "The string" and "the list" are the first argument, or the receiver.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Price {
    Unit,
    /// An authorization check.
    Check,
    /// A pass over the string.
    Scan,
    /// Two passes over the string.
    ScanTwice,
    /// A pass over the string, for a result that is no longer.
    Rewrite,
    ToBytes,
    FromBytes,
    Quote,
    /// `startsWith` and `endsWith`
    Affix,
    Contains,
    Matches,
    Find,
    Replace,
    Split,
    Join,
    /// `+` on strings and bytes
    Concatenate,
    /// `+` on lists
    Append,
    /// A pass over the shorter argument.
    Compare,
    /// As [`Price::Compare`], except for the types of libraries.
    Equal,
    /// `in` on lists
    Membership,
    /// A pass over the list and all within it.
    Traverse,
    /// Each item of one list against each of another, this many times.
    Pairs(u8),
    Slice,
    Range,
    Reverse,
    Flatten,
    Distinct,
    Sort,
    ContainsIp,
    ContainsCidr,
    Validate,
    Selector,
}

fn scaled(size: u64, factor: f64) -> u64 {
    (size as f64 * factor).ceil() as u64
}

fn scan(size: u64) -> u64 {
    scaled(size, PER_CHAR)
}

fn search(text: u64, pattern: u64) -> u64 {
    scan(text.saturating_add(1)).saturating_mul(scaled(pattern, PER_PATTERN_CHAR))
}

fn selector(length: u64) -> u64 {
    scaled(scaled(length, 0.5), 50.0).saturating_add(scan(length)).saturating_add(LIST)
}

fn is_text(ty: &Type) -> bool {
    matches!(ty, Type::String | Type::Bytes)
}

fn sorting_factor(item: &Type) -> f64 {
    if is_text(item) { 2.0 + PER_CHAR } else { 2.0 }
}

/// What a network costs to compare with an address or another network.
fn containment(price: Price, network_bytes: u64, parsed_chars: u64) -> u64 {
    let masking = if price == Price::ContainsCidr { scan(network_bytes) + 1 } else { 0 };
    scan(parsed_chars).saturating_add(scan(2 * network_bytes) + masking)
}

impl Price {
    /// The highest cost of a call without that of its arguments, and the size of its result.
    pub(super) fn estimate(self, exprs: &[Expr], args: &[Known<'_>], parameters: &[Type]) -> (u64, Option<Size>) {
        let size = |at: usize| args.get(at).map_or(Size::exactly(0), Known::size);
        let (first, second) = (size(0), size(1));
        let literal = |at: usize| exprs.get(at).and_then(Expr::literal).and_then(Val::as_int);
        let count = |at: usize, default: u64| literal(at).map_or(default, |count| count.max(0).unsigned_abs());
        let new_list = |factor: f64, size: Size| (scaled(size.max, factor).saturating_add(LIST + 1), Some(size));
        let item_type = exprs.first().and_then(|list| list.ty.parameters().first());
        let two_scans = scaled(first.max, 2.0 * PER_CHAR);
        match self {
            Self::Unit => (1, None),
            Self::Check => (350_000, None),
            Self::Scan => (scan(first.max), None),
            Self::ScanTwice => (two_scans, None),
            Self::Rewrite => (scan(first.max), Some(first)),
            Self::ToBytes => (scan(first.max), Some(Size { max: first.max.wrapping_mul(4), ..first })),
            Self::FromBytes => (scan(first.max), Some(Size { min: first.min / 4, ..first })),
            Self::Quote => (
                scan(first.max),
                Some(Size { max: first.max.wrapping_mul(2), ..first }.map(|size| size.wrapping_add(2))),
            ),
            Self::Affix => (scan(second.max), None),
            Self::Contains => (scan(first.max).saturating_mul(scan(second.max)), None),
            Self::Matches => (search(first.max, second.max), None),
            Self::Find => (search(first.max, second.max), Some(Size::up_to(first.max))),
            Self::Replace => (two_scans, Some(replaced(first, second, size(2)))),
            Self::Split => (two_scans, Some(Size::up_to(literal(2).map_or(first.max, i64::cast_unsigned)))),
            Self::Join => {
                let items = item_type.map_or(Size::exactly(0), |_| first.times(args[0].item_size()));
                let joined = items.plus(second.times(first.map(|count| count.saturating_sub(1))));
                (scan(joined.max), Some(joined))
            }
            Self::Concatenate => (scan(first.plus(second).max), Some(first.plus(second))),
            Self::Append => (1, Some(first.plus(second))),
            Self::Equal | Self::Compare => match &exprs[0].ty {
                ty @ Type::Opaque(opaque) if self == Self::Equal && *ty == exprs[1].ty => match opaque {
                    Opaque::Format => (scan(64), None),
                    Opaque::Url => (scan(args[1].size.map_or(1, |size| size.max)), None),
                    _ => (1, None),
                },
                _ => (scan(first.max.min(second.max)), None),
            },
            Self::Membership => (scaled(second.max, 1.0), None),
            Self::Traverse => match item_type {
                Some(item) if is_text(item) => (first.max.saturating_mul(1 + scan(args[0].item_size().max)), None),
                Some(_) => (first.max, None),
                None => (scan(first.max), None),
            },
            Self::Pairs(times) => (scaled(first.times(second).max, times.into()).saturating_add(1), None),
            Self::Slice => new_list(1.0, Size::exactly(count(2, first.max).wrapping_sub(count(1, 0)))),
            Self::Range => new_list(1.0, Size::exactly(count(0, u64::MAX))),
            Self::Reverse => new_list(1.0, first),
            Self::Flatten => new_list(if args.len() == 1 { 1.0 } else { count(1, u64::MAX) as f64 }, first),
            Self::Distinct => new_list(2.0, first.times(first)),
            Self::Sort => new_list(parameters[0].parameters().first().map_or(2.0, sorting_factor), first.times(first)),
            Self::ContainsIp | Self::ContainsCidr => {
                (containment(self, 16, if is_text(&parameters[1]) { second.max } else { 0 }), None)
            }
            Self::Validate => (scaled(scan(second.max), 128.0 * PER_PATTERN_CHAR), None),
            Self::Selector => (selector(second.max), None),
        }
    }

    /// Whether the reference finds this price by the overload, and so charges 1 where `dyn` left the overload open.
    pub fn needs_one_overload(self) -> bool {
        matches!(
            self,
            Self::ToBytes | Self::FromBytes | Self::Concatenate | Self::Compare | Self::Membership | Self::Sort
        )
    }

    /// The cost of a call that has run. An argument or a result that failed counts as null.
    pub fn actual(self, args: &[Val], result: &Val, work: &Work) -> Result<u64, Fault> {
        let size = |at: usize| args.get(at).map_or(1, Val::size);
        let new_list = |factor: f64, size: u64| ((size as f64 * factor) as u64).saturating_add(LIST + 1);
        Ok(match self {
            Self::Unit | Self::Append => 1,
            Self::Check => 350_000,
            Self::Scan | Self::Rewrite | Self::ToBytes | Self::FromBytes | Self::Quote | Self::Affix => scan(size(0)),
            Self::ScanTwice | Self::Replace | Self::Split => scan(size(0) * 2),
            Self::Join => scan(result.size() * 2),
            Self::Contains => scan(size(0)) * scan(size(1)),
            Self::Matches | Self::Find => search(size(0), size(1)),
            Self::Concatenate => scan(size(0) + size(1)),
            Self::Equal if matches!(args[0], Val::Ip(_) | Val::Cidr(_)) => 1,
            Self::Equal | Self::Compare => scan(size(0).min(size(1))),
            Self::Membership => size(1),
            Self::Traverse => traversal(&args[0], work)?,
            Self::Pairs(times) => 1 + size(0) * size(1) * u64::from(times),
            Self::Slice | Self::Range | Self::Reverse => new_list(1.0, result.size()),
            Self::Flatten => new_list(args.get(1).and_then(Val::as_int).unwrap_or(1) as f64, size(0)),
            Self::Distinct | Self::Sort => {
                let first = if let Val::List(list) = &args[0] { list.iter().next() } else { None };
                new_list(first.and_then(Result::ok).map_or(2.0, |item| sorting_factor(&item.ty())), size(0) * size(0))
            }
            Self::ContainsIp | Self::ContainsCidr => {
                containment(self, size(0), args[1].as_str().map_or(0, |_| size(1)))
            }
            Self::Validate => match &args[0] {
                Val::Format(format) => search(size(1), format.pattern_chars),
                _ => 1,
            },
            Self::Selector => selector(size(1)),
        })
    }
}

/// The size of a text after replacements.
fn replaced(text: Size, old: Size, new: Size) -> Size {
    let bound = |text: u64, old: u64, new: u64, keeps_length: bool| match old {
        0 => text.saturating_add(1).saturating_mul(new).saturating_add(text),
        _ if keeps_length => text,
        _ => ((text as f64 / old as f64).ceil() as u64).saturating_mul(new),
    };
    Size {
        min: bound(text.min, old.max, new.min, old.max <= new.min),
        max: bound(text.max, old.min, new.max, new.max <= old.min),
    }
}

fn traversal(value: &Val, work: &Work) -> Result<u64, Fault> {
    work.spend(1)?;
    let mut cost = 0;
    match value {
        Val::Str(text) => cost = (text.len() as f64 * PER_CHAR) as u64,
        Val::Bytes(bytes) => cost = (bytes.len() as f64 * PER_CHAR) as u64,
        Val::List(list) => {
            for item in list.iter() {
                cost += traversal(&item.unwrap_or(Val::Null), work)?;
            }
        }
        Val::Map(map) => {
            for (key, value) in map.iter() {
                cost += traversal(&key, work)? + traversal(&value.unwrap_or(Val::Null), work)?;
            }
        }
        _ => cost = 1,
    }
    Ok(cost)
}
