//! The limits on evaluation.

use std::cell::Cell;

use crate::EvalError;
use crate::val::{Fault, Outcome, Val};

/// The most that one expression may cost.
pub(super) const MAX_CALL_COST: u64 = 1_000_000;
/// Some seconds of computing, or 200 MB of values.
const MAX_WORK: usize = 100_000_000;

/// What the expressions of one request may spend together.
///
/// The reference grants 10,000,000 to the rules of an object or of a policy binding, and 2,500,000 to a set of match
/// conditions. Whatever the budget, one expression may cost at most 1,000,000.
#[derive(Debug)]
pub struct Budget {
    pub(super) cost_left: u64,
    pub(crate) work: Work,
}

impl Budget {
    /// A budget of this much cost.
    pub fn new(cost: u64) -> Self {
        Self { cost_left: cost, work: Work(Cell::new(MAX_WORK)) }
    }

    /// The cost that is left.
    pub fn remaining(&self) -> u64 {
        self.cost_left
    }

    pub(super) fn charge(&mut self, cost: u64) -> Result<(), Fault> {
        let left = self.cost_left.checked_sub(cost);
        self.cost_left = left.unwrap_or(0);
        left.map(drop).ok_or_else(|| Fault::stop(EvalError::OutOfBudget))
    }
}

/// A meter of real time and memory. The reference's costs do not bound those: comparing or joining huge lists is nearly
/// free there, and it relies on a deadline, which an evaluator without a clock does not have.
#[derive(Debug)]
pub(crate) struct Work(Cell<usize>);

impl Work {
    /// One unit is about one step of evaluation.
    pub fn spend(&self, units: usize) -> Result<(), Fault> {
        let left = self.0.get().checked_sub(units);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or_else(|| Fault::stop(EvalError::OutOfBudget))
    }

    /// For a pass over the text in a value.
    pub fn read(&self, value: &Val) -> Result<(), Fault> {
        self.spend(match value {
            Val::Optional(Some(inner)) => return self.read(inner),
            Val::Url(url) => url.text.len(),
            Val::Semver(version) => version.text.len(),
            _ => value.bytes().len() / 32,
        })
    }

    /// For what reading the input may have made: decoded bytes, or an error that quotes the text.
    pub fn decoded(&self, outcome: Outcome) -> Outcome {
        self.allocate(match &outcome {
            Ok(Val::Bytes(bytes)) => bytes.len(),
            Ok(Val::Optional(Some(inner))) if matches!(**inner, Val::Bytes(_)) => inner.bytes().len(),
            Err(Fault::Error(message)) => message.len() / 8,
            _ => 0,
        })?;
        outcome
    }

    /// Call this before taking the memory.
    pub fn allocate(&self, bytes: usize) -> Result<(), Fault> {
        self.spend(bytes / 2)
    }

    pub fn allocate_items(&self, count: usize) -> Result<(), Fault> {
        self.allocate(count.saturating_mul(size_of::<Val>()))
    }
}
