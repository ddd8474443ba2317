//! Functions on lists, and on lists as sets.

use std::cmp::Ordering;

use super::operators::combine;
use super::{Args, Table, is_syntax};
use crate::cost::Price::*;
use crate::eval::Work;
use crate::val::{Fault, List, Outcome, Val};

pub(super) const AGGREGATES: Table = &[
    ("isSorted(self list(ORDERED)) bool", Traverse, is_sorted),
    ("sum(self list(int)) int", Traverse, |args| sum(args, Val::Int(0))),
    ("sum(self list(uint)) uint", Traverse, |args| sum(args, Val::Uint(0))),
    ("sum(self list(double)) double", Traverse, |args| sum(args, Val::Double(0.0))),
    ("sum(self list(duration)) duration", Traverse, |args| sum(args, Val::Duration(0))),
    ("min(self list(ORDERED)) ORDERED", Traverse, |args| extreme(args, "min", Ordering::Less)),
    ("max(self list(ORDERED)) ORDERED", Traverse, |args| extreme(args, "max", Ordering::Greater)),
    ("indexOf(self list(A), A) int", Traverse, |args| position(args, &mut (0..args.list(0)?.len()))),
    ("lastIndexOf(self list(A), A) int", Traverse, |args| position(args, &mut (0..args.list(0)?.len()).rev())),
];

pub(super) const SETS: Table = &[
    ("sets.contains(list(A), list(A)) bool", Pairs(1), |args| Ok((!has_item(args, 1, false)?).into())),
    ("sets.intersects(list(A), list(A)) bool", Pairs(1), |args| Ok(has_item(args, 0, true)?.into())),
    ("sets.equivalent(list(A), list(A)) bool", Pairs(2), |args| {
        Ok((!has_item(args, 1, false)? && !has_item(args, 0, false)?).into())
    }),
];

pub(super) const TRANSFORMS: Table = &[
    ("slice(self list(A), int, int) list(A)", Slice, slice),
    ("flatten(self list(list(A))) list(A)", Flatten, flatten),
    ("flatten(self list(dyn), int) list(dyn)", Flatten, flatten),
    ("sort(self list(ORDERED)) list(ORDERED)", Sort, |args| sort_by(&args.values[0], &args.values[0], args.work)),
    ("@sortByAssociatedKeys(self list(A), list(ORDERED)) list(A)", Sort, is_syntax),
    ("lists.range(int) list(int)", Range, range),
    ("reverse(self list(A)) list(A)", Reverse, |args| {
        Ok(Vec::from_iter(args.list(0)?.to_vec(args.work)?.into_iter().rev()).into())
    }),
    ("distinct(self list(A)) list(A)", Distinct, distinct),
];

fn is_sorted(args: &Args<'_>) -> Outcome {
    let list = args.list(0)?;
    for (a, b) in list.iter().zip(list.iter().skip(1)) {
        if a?.order(&b?).is_ok_and(Ordering::is_gt) {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

fn sum(args: &Args<'_>, zero: Val) -> Outcome {
    args.list(0)?.iter().try_fold(zero, |sum, item| combine(&sum, &item?, i128::checked_add, |a, b| a + b))
}

fn extreme(args: &Args<'_>, name: &str, better: Ordering) -> Outcome {
    let mut items = args.list(0)?.iter();
    let first = items.next().ok_or_else(|| format!("{name} called on empty list"))??;
    items
        .try_fold(first, |best, item| item.map(|item| if item.order(&best).ok() == Some(better) { item } else { best }))
}

fn position(args: &Args<'_>, positions: &mut dyn Iterator<Item = usize>) -> Outcome {
    for at in positions {
        if args.list(0)?.get(at)?.equals(&args.values[1], args.work)? {
            return Ok(Val::Int(at as i64));
        }
    }
    Ok(Val::Int(-1))
}

/// Whether one of the two lists has an item that the other has too, or lacks.
fn has_item(args: &Args<'_>, list: usize, is_shared: bool) -> Result<bool, Fault> {
    for item in args.list(list)?.iter() {
        args.work.spend(1)?;
        if args.list(1 - list)?.contains(&item?, args.work)? == is_shared {
            return Ok(true);
        }
    }
    Ok(false)
}

fn slice(args: &Args<'_>) -> Outcome {
    let (list, start, end) = (args.list(0)?, args.int(1).unwrap_or(0), args.int(2).unwrap_or(0));
    let why = match (usize::try_from(start), usize::try_from(end)) {
        (Ok(start), Ok(end)) if start > end => "start index must be less than or equal to end index".into(),
        (Ok(_), Ok(end)) if end > list.len() => format!("list is length {}", list.len()),
        (Ok(start), Ok(end)) => {
            return (start..end)
                .map(|at| args.work.decoded(list.get(at)))
                .collect::<Result<Vec<_>, _>>()
                .map(Val::from);
        }
        _ => "negative indexes not supported".into(),
    };
    Err(format!("cannot slice({start}, {end}), {why}").into())
}

fn flatten(args: &Args<'_>) -> Outcome {
    fn append(list: &List, levels: i64, out: &mut Vec<Val>, work: &Work) -> Result<(), Fault> {
        for item in list.to_vec(work)? {
            match item {
                Val::List(inner) if levels > 0 => append(&inner, levels - 1, out, work)?,
                item => out.push(item),
            }
        }
        Ok(())
    }
    let mut out = Vec::new();
    match args.int(1).unwrap_or(1) {
        ..0 => Err("level must be non-negative".into()),
        levels => append(args.list(0)?, levels, &mut out, args.work).map(|()| out.into()),
    }
}

/// The items in the order of their keys, of which there are as many.
pub(crate) fn sort_by(items: &Val, keys: &Val, work: &Work) -> Outcome {
    let (Val::List(items), Val::List(keys)) = (items, keys) else { return Err(Fault::no_overload()) };
    let mut pairs: Vec<_> = keys.to_vec(work)?.into_iter().zip(items.to_vec(work)?).collect();
    for (key, _) in &pairs {
        work.spend(16 + key.bytes().len() / 2)?;
        if key.ty() != pairs[0].0.ty() {
            return Err("list elements must have the same type".into());
        } else if key.as_double().is_none() && key.order(key).is_err() {
            return Err("list elements must be comparable".into());
        }
    }
    let is_nan = |key: &Val| key.as_double().is_some_and(f64::is_nan);
    pairs.sort_by(|(a, _), (b, _)| a.order(b).unwrap_or_else(|_| is_nan(a).cmp(&is_nan(b))));
    Ok(Vec::from_iter(pairs.into_iter().map(|(_, item)| item)).into())
}

fn range(args: &Args<'_>) -> Outcome {
    let count = args.int(0).unwrap_or(0);
    args.work.allocate_items(count.try_into().unwrap_or(0))?;
    Ok(Vec::from_iter((0..count).map(Val::Int)).into())
}

fn distinct(args: &Args<'_>) -> Outcome {
    let mut kept = Vec::new();
    'items: for item in args.list(0)?.to_vec(args.work)? {
        for earlier in &kept {
            if item.equals(earlier, args.work)? {
                continue 'items;
            }
        }
        kept.push(item);
    }
    Ok(kept.into())
}
