//! Variables, fields and indexes.
//!
//! The reference prices a whole path: 1 for starting it and 1 for each step. A path that is a branch of `?:`, or an
//! index, is resolved as a part of the outer one and does not pay for its start.

use std::sync::Arc;

use super::{Evaluator, caught, evaluate, truth};
use crate::environment::{Definition, Variable};
use crate::tree::{Access, Expr, Op};
use crate::val::{Fault, Key, Outcome, Val};
use crate::{EvalError, Opaque, Type};

fn start_cost(path: &Expr) -> u64 {
    match path.op {
        Op::Choice | Op::Select(_, Access::Test) | Op::Defined(_, Access::Test) => 0,
        Op::Select(..) | Op::Index(_) => start_cost(&path.args[0]),
        _ => 1,
    }
}

impl Evaluator<'_> {
    pub(super) fn path(&mut self, expr: &Expr) -> Outcome {
        self.charge(start_cost(expr))?;
        self.resolve(expr)
    }

    /// Evaluates a part of a path.
    fn resolve(&mut self, expr: &Expr) -> Outcome {
        self.budget.work.spend(1)?;
        match &expr.op {
            Op::Input(variable) => self.budget.work.decoded(self.input(variable)),
            Op::Local(slot) => self.locals[*slot].clone(),
            Op::Name(name) => Err(unbound(name)),
            Op::Defined(definition, access) => self.defined(definition, *access),
            Op::Select(..) | Op::Index(_) => self.step(expr),
            Op::Choice => {
                let branch = if truth(self.eval(&expr.args[0])?)? { 1 } else { 2 };
                self.resolve(&expr.args[branch])
            }
            _ => self.eval(expr),
        }
    }

    fn input(&self, variable: &Variable) -> Outcome {
        let bound = self.inputs.values.iter().find(|(name, _)| variable.name == *name);
        let value = bound.map(|(_, value)| Val::read(value, Some(&variable.shape))).transpose()?;
        match (value, variable.shape.ty(), &self.inputs.request_resource) {
            (value, ..) if variable.is_optional => Ok(Val::optional(value)),
            (Some(value), ..) => Ok(value),
            (_, Type::Opaque(Opaque::Authorizer), Some(_)) => Ok(Val::Check(Opaque::Authorizer, Arc::default())),
            (_, Type::Opaque(Opaque::ResourceCheck), Some(check)) => {
                Ok(Val::Check(Opaque::ResourceCheck, check.clone()))
            }
            _ => Err(unbound(&variable.name)),
        }
    }

    /// A definition has a cost limit of its own, and shares the budget.
    fn defined(&mut self, definition: &Arc<Definition>, access: Access) -> Outcome {
        self.charge(1)?;
        let address = Arc::as_ptr(definition).addr();
        let outcome = match self.inputs.defined.get(&address) {
            Some((_, known)) => known.clone(),
            None => {
                let failure = |stage, why: &dyn std::fmt::Display| {
                    Fault::from(format!("composited variable \"{}\" fails to {stage}: {why}", definition.name))
                };
                let outcome = match &definition.program {
                    Ok(program) => evaluate(&program.0.expr, self.inputs, self.budget).map_err(|fault| match &fault {
                        Fault::Stop(reason) if **reason != EvalError::CostLimit => fault,
                        _ => failure("evaluate", &fault),
                    }),
                    Err(error) => Err(failure("compile", error)),
                };
                let outcome = caught(outcome)?;
                self.inputs.defined.insert(address, (definition.clone(), outcome.clone()));
                outcome
            }
        };
        outcome.map(|value| found(Some(value), access))
    }

    fn step(&mut self, expr: &Expr) -> Outcome {
        let (mut container, mut access) = (self.resolve(&expr.args[0])?, Access::Required);
        if let Op::Select(_, written) | Op::Index(written) = expr.op {
            access = written;
        }
        // Once a step is optional, so are all that follow.
        if let Val::Optional(inner) = container {
            access = if access == Access::Test { access } else { Access::Optional };
            let Some(inner) = inner else { return Ok(found(None, access)) };
            container = Arc::unwrap_or_clone(inner);
        }
        let key = match &expr.op {
            Op::Select(field, _) => Val::Str(field.clone()),
            _ => self.resolve(&expr.args[1])?,
        };
        self.look_up(&container, &key, access)
    }

    fn look_up(&mut self, container: &Val, key: &Val, access: Access) -> Outcome {
        self.budget.work.read(key)?;
        let value = match (container, key) {
            (Val::Map(map), _) => map.get(key),
            (Val::List(list), _) => match Key::of(key) {
                Some(Key::Whole(at)) => usize::try_from(at).ok().filter(|at| *at < list.len()).map(|at| list.get(at)),
                Some(Key::Double(_)) => Some(Err(format!("unsupported index value {key} in list").into())),
                _ => Some(Err(format!("unsupported index type '{}' in list", key.type_name()).into())),
            },
            _ => None,
        };
        self.charge(u64::from(value.is_some() || access != Access::Optional))?;
        let value = value.map(|value| self.budget.work.decoded(value)).transpose()?;
        match (value, access, container) {
            (None, Access::Required, Val::List(_)) => Err(format!("index out of bounds: {key}").into()),
            (None, Access::Required, _) => Err(format!("no such key: {key}").into()),
            (value, ..) => Ok(found(value, access)),
        }
    }
}

fn found(value: Option<Val>, access: Access) -> Val {
    match access {
        Access::Required => value.unwrap_or(Val::Null),
        Access::Optional if matches!(value, Some(Val::Optional(_))) => value.unwrap_or(Val::Null),
        Access::Optional => Val::optional(value),
        Access::Test => value.is_some().into(),
    }
}

fn unbound(name: &str) -> Fault {
    format!("no such attribute(s): {name}").into()
}
