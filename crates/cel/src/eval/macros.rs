//! Evaluates the macros. Each charge is what the reference spends on the accumulator of its expansion.

use std::sync::Arc;

use super::{Evaluator, caught, settles, truth};
use crate::Type;
use crate::cost::{LIST, Price};
use crate::library::lists;
use crate::tree::{Expr, Let, Loop, Op};
use crate::val::{Entries, Fault, Outcome, Val};

/// What a comprehension has gathered so far.
#[derive(Default)]
struct Gathered {
    /// How many items passed the test of a quantifier; for `all`, how many failed it.
    hits: usize,
    items: Vec<Val>,
    entries: Entries,
    fault: Option<Fault>,
}

/// The index or key, and the value, of each element.
fn elements(range: &Val) -> Result<Box<dyn Iterator<Item = (Val, Outcome)> + '_>, Fault> {
    match range {
        Val::List(list) => Ok(Box::new((0..).map(Val::Int).zip(list.iter()))),
        Val::Map(map) => Ok(map.iter()),
        _ => Err(format!("got '{}', expected iterable type", range.go_type()).into()),
    }
}

impl Evaluator<'_> {
    pub(super) fn comprehension(&mut self, kind: Loop, variables: usize, args: &[Expr]) -> Outcome {
        let (range, outer) = (self.eval(&args[0])?, self.locals.len());
        let mut gathered = Gathered::default();
        for (key, value) in elements(&range)? {
            let value = caught(self.budget.work.decoded(value))?;
            if matches!(kind, Loop::All | Loop::Exists) {
                self.charge(if kind == Loop::All { 2 } else { 3 })?;
                if gathered.hits > 0 {
                    break;
                }
            }
            if variables == 2 || matches!(range, Val::Map(_)) {
                self.locals.push(Ok(key));
            }
            if self.locals.len() < outer + variables {
                self.locals.push(value);
            }
            let step = self.gather(kind, &args[1..], outer, &mut gathered);
            self.locals.truncate(outer);
            step?;
        }
        self.conclude(kind, &range, &args[args.len() - 1].ty, gathered)
    }

    fn gather(&mut self, kind: Loop, parts: &[Expr], key_slot: usize, gathered: &mut Gathered) -> Result<(), Fault> {
        if parts.len() == 2 && !truth(self.eval(&parts[0])?)? {
            return Ok(());
        }
        let outcome = self.eval(&parts[parts.len() - 1]);
        self.add(kind, outcome, key_slot, gathered)
    }

    fn add(&mut self, kind: Loop, outcome: Outcome, key_slot: usize, gathered: &mut Gathered) -> Result<(), Fault> {
        let work = &self.budget.work;
        let mut insert = |key: Val, value| match gathered.entries.insert(key.clone(), value, work)? {
            true => Ok(()),
            false => Err(Fault::from(format!("insert failed: key {key} already exists"))),
        };
        let cost = match kind {
            Loop::All | Loop::Exists => {
                gathered.hits += usize::from(settles(outcome, kind == Loop::Exists, &mut gathered.fault)?);
                1
            }
            Loop::ExistsOne => {
                let passes = truth(outcome?)?;
                gathered.hits += usize::from(passes);
                2 * u64::from(passes)
            }
            Loop::List | Loop::SortBy => {
                gathered.items.push(outcome?);
                LIST + 2
            }
            Loop::MapValues => insert(self.locals[key_slot].clone()?, outcome?).map(|()| 3)?,
            Loop::MapEntries => match outcome? {
                Val::Map(map) => map.iter().try_for_each(|(key, value)| insert(key, value?)).map(|()| 2)?,
                _ => return Err(Fault::no_overload()),
            },
        };
        self.charge(cost)
    }

    fn conclude(&mut self, kind: Loop, range: &Val, body: &Type, gathered: Gathered) -> Outcome {
        self.charge(if kind == Loop::ExistsOne { 2 } else { 1 })?;
        match kind {
            Loop::All | Loop::Exists if gathered.hits > 0 => Ok((kind == Loop::Exists).into()),
            Loop::All | Loop::Exists => gathered.fault.map_or(Ok((kind == Loop::All).into()), Err),
            Loop::ExistsOne => Ok((gathered.hits == 1).into()),
            Loop::List => Ok(gathered.items.into()),
            Loop::MapValues | Loop::MapEntries => Ok(gathered.entries.into()),
            Loop::SortBy => {
                let keys = [Val::from(gathered.items)];
                let cost =
                    if *body == Type::Dyn { 1 } else { Price::Sort.actual(&keys, &Val::Null, &self.budget.work)? };
                self.charge(cost.saturating_add(2))?;
                lists::sort_by(range, &keys[0], &self.budget.work)
            }
        }
    }

    pub(super) fn binding(&mut self, kind: Let, args: &[Expr]) -> Outcome {
        let (before, slot) = (self.cost, self.locals.len());
        let mut value = caught(self.eval(&args[0]))?;
        if kind != Let::Bind {
            self.charge(1)?;
            value = match value? {
                Val::Optional(Some(inner)) => Ok(Arc::unwrap_or_clone(inner)),
                none @ Val::Optional(None) => return self.charge(1).map(|()| none),
                _ => return Err(Fault::no_overload()),
            };
            // The expansion evaluates the optional again once the variable is needed.
            let is_used =
                args[1].any(&|op| self.budget.work.spend(1).is_err() || matches!(op, Op::Local(used) if *used == slot));
            self.charge(if is_used { self.cost - before } else { 0 } + u64::from(kind == Let::OptMap))?;
        }
        self.locals.push(value);
        let result = self.eval(&args[1]);
        self.locals.pop();
        if kind == Let::OptMap { result.map(|value| Val::optional(Some(value))) } else { result }
    }
}
