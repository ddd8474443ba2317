//! Evaluates a checked tree, and counts its cost as the reference does.

mod access;
mod budget;
mod macros;

use std::sync::Arc;

use crate::library::{self, Args};
use crate::tree::{Call, Expr, Op};
use crate::val::{Entries, Fault, Key, Outcome, Val};
use crate::{EvalError, Inputs, cost};
pub use budget::Budget;
use budget::MAX_CALL_COST;
pub(crate) use budget::Work;

/// No function has more parameters.
const MAX_ARGS: usize = 4;

pub(crate) fn evaluate(expr: &Expr, inputs: &mut Inputs, budget: &mut Budget) -> Outcome {
    let mut evaluator = Evaluator { inputs, budget, cost: 0, locals: Vec::new() };
    let outcome = evaluator.eval(expr);
    let cost = evaluator.cost;
    // A run that waits for the authorizer is repeated, and is paid for then.
    if !matches!(&outcome, Err(Fault::Stop(reason)) if matches!(**reason, EvalError::NeedsDecision(_))) {
        budget.charge(cost)?;
    }
    outcome
}

struct Evaluator<'a> {
    inputs: &'a mut Inputs,
    budget: &'a mut Budget,
    cost: u64,
    locals: Vec<Outcome>,
}

/// Lets a stop pass, and hands an error of the language to the caller as a value.
fn caught(outcome: Outcome) -> Result<Outcome, Fault> {
    if let Err(stop @ Fault::Stop(_)) = outcome { Err(stop) } else { Ok(outcome) }
}

/// Whether a term of `&&` or `||` settles it. If it has no truth value, the first such fault is kept.
fn settles(term: Outcome, decisive: bool, fault: &mut Option<Fault>) -> Result<bool, Fault> {
    match caught(term)? {
        Ok(Val::Bool(flag)) => return Ok(flag == decisive),
        other => fault.get_or_insert_with(|| other.err().unwrap_or_else(Fault::no_overload)),
    };
    Ok(false)
}

fn truth(value: Val) -> Result<bool, Fault> {
    if let Val::Bool(flag) = value { Ok(flag) } else { Err(Fault::no_overload()) }
}

impl Evaluator<'_> {
    fn charge(&mut self, cost: u64) -> Result<(), Fault> {
        self.cost = self.cost.saturating_add(cost);
        if self.cost > MAX_CALL_COST { Err(Fault::stop(EvalError::CostLimit)) } else { Ok(()) }
    }

    fn eval(&mut self, expr: &Expr) -> Outcome {
        self.budget.work.spend(1)?;
        match &expr.op {
            Op::Literal(value) | Op::Constant(value) => Ok(value.clone()),
            Op::Call(call) => self.call(call, &expr.args),
            Op::Logic { decisive } => self.logic(&expr.args, *decisive),
            Op::Fallback { unwraps } => self.fallback(&expr.args, *unwraps),
            Op::Among(keys) => self.eval(&expr.args[0]).and_then(|item| {
                self.budget.work.read(&item)?;
                Ok(Key::of(&item).is_some_and(|key| keys.contains(&key)).into())
            }),
            Op::List(optional) => self.list(&expr.args, optional),
            Op::Map(optional) => self.map(&expr.args, optional, cost::MAP),
            Op::Struct(_, optional) => self.map(&expr.args, optional, cost::OBJECT),
            Op::Loop(kind, names) => self.comprehension(*kind, names.len(), &expr.args),
            Op::Let(kind, _) => self.binding(*kind, &expr.args),
            _ => self.path(expr),
        }
    }

    fn logic(&mut self, terms: &[Expr], decisive: bool) -> Outcome {
        let mut fault = None;
        for term in terms {
            if settles(self.eval(term), decisive, &mut fault)? {
                return Ok(decisive.into());
            }
        }
        fault.map_or(Ok((!decisive).into()), Err)
    }

    fn fallback(&mut self, args: &[Expr], unwraps: bool) -> Outcome {
        match self.eval(&args[0])? {
            Val::Optional(None) => self.eval(&args[1]),
            Val::Optional(Some(inner)) if unwraps => Ok(Arc::unwrap_or_clone(inner)),
            present @ Val::Optional(_) => Ok(present),
            _ => Err(Fault::no_overload()),
        }
    }

    /// The value of an item of a literal; none if it is marked `?` and missing.
    fn item(&mut self, expr: &Expr, is_optional: bool) -> Result<Option<Val>, Fault> {
        match self.eval(expr)? {
            Val::Optional(inner) if is_optional => Ok(inner.map(Arc::unwrap_or_clone)),
            other if is_optional => {
                Err(format!("cannot initialize an optional item from non-optional value {other}").into())
            }
            other => Ok(Some(other)),
        }
    }

    fn list(&mut self, items: &[Expr], optional: &[bool]) -> Outcome {
        self.charge(cost::LIST)?;
        self.budget.work.allocate_items(items.len())?;
        let mut values = Vec::with_capacity(items.len());
        for (item, is_optional) in items.iter().zip(optional) {
            values.extend(self.item(item, *is_optional)?);
        }
        Ok(values.into())
    }

    fn map(&mut self, parts: &[Expr], optional: &[bool], cost: u64) -> Outcome {
        self.charge(cost)?;
        let mut entries = Entries::default();
        for ([key, value], is_optional) in parts.as_chunks().0.iter().zip(optional) {
            if let (key, Some(value)) = (self.eval(key)?, self.item(value, *is_optional)?) {
                entries.insert(key, value, &self.budget.work)?;
            }
        }
        Ok(entries.into())
    }

    fn call(&mut self, call: &Call, exprs: &[Expr]) -> Outcome {
        let (mut args, mut fault) = ([const { Val::Null }; MAX_ARGS], None);
        for (at, expr) in exprs.iter().enumerate() {
            match caught(self.eval(expr))? {
                Ok(value) => args[at] = value,
                // Only a call of one or two arguments goes on after a failed one.
                Err(error) if at + 1 < exprs.len() && (exprs.len() > 2 || call.regex.is_some()) => return Err(error),
                Err(error) => fault = fault.or(Some(error)),
            }
        }
        self.apply(call, &args[..exprs.len()], fault)
    }

    fn apply(&mut self, call: &Call, values: &[Val], fault: Option<Fault>) -> Outcome {
        let work = &self.budget.work;
        values.iter().try_for_each(|value| work.read(value))?;
        let overload = call.overloads.iter().copied().find(|overload| overload.accepts(values));
        let result = caught(match (fault, overload.or_else(|| library::operator(&call.name, values))) {
            (Some(fault), _) => Err(fault),
            (None, Some(overload)) => {
                (overload.run)(&Args { values, work, regex: call.regex.as_ref(), answers: &self.inputs.answers })
            }
            (None, None) => Err(library::no_overload(&call.name, values)),
        })?;
        let price = overload.or(call.overloads.first().copied()).map(|overload| overload.price);
        let cost = match price.filter(|price| call.overloads.len() == 1 || !price.needs_one_overload()) {
            Some(price) => price.actual(values, result.as_ref().unwrap_or(&Val::Null), work)?,
            None => 1,
        };
        self.charge(cost)?;
        self.budget.work.decoded(result)
    }
}
