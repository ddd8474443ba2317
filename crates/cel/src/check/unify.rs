//! Infers types by unification, with a bound on the work: a short expression can describe an enormous type.

use crate::Type;

const MAX_STEPS: usize = 5_000_000;
const MAX_DEPTH: usize = 256;

#[derive(Default)]
pub(super) struct Unifier {
    bindings: Vec<Option<Type>>,
    /// What the current attempt has overwritten.
    trail: Vec<(usize, Option<Type>)>,
    steps: usize,
}

impl Unifier {
    /// Whether inference was cut short, so that its results mean nothing.
    pub fn is_exhausted(&self) -> bool {
        self.steps > MAX_STEPS
    }

    fn step(&mut self, depth: usize) -> bool {
        self.steps += if depth > MAX_DEPTH { MAX_STEPS + 1 } else { 1 };
        !self.is_exhausted()
    }

    pub fn fresh(&mut self) -> Type {
        self.bindings.push(None);
        Type::Var(self.bindings.len() - 1)
    }

    /// The type with all that is known filled in.
    pub fn resolve(&mut self, ty: &Type) -> Type {
        self.substitute(ty, false, 0)
    }

    /// The type with `dyn` for all that is still unknown.
    pub fn finish(&mut self, ty: &Type) -> Type {
        self.substitute(ty, true, 0)
    }

    fn substitute(&mut self, ty: &Type, is_final: bool, depth: usize) -> Type {
        match ty {
            _ if !self.step(depth) => Type::Error,
            Type::Var(var) => match self.bindings[*var].clone() {
                Some(bound) => self.substitute(&bound, is_final, depth + 1),
                None if is_final => Type::Dyn,
                None => ty.clone(),
            },
            _ => ty.map_parameters(|parameter| self.substitute(parameter, is_final, depth + 1)),
        }
    }

    /// Makes each type agree with its counterpart, or changes nothing.
    pub fn unify_all(&mut self, found: &[Type], wanted: &[Type]) -> bool {
        let agree = self.agree_all(found, wanted, 0);
        while let Some((var, earlier)) = self.trail.pop() {
            if !agree {
                self.bindings[var] = earlier;
            }
        }
        agree
    }

    pub fn unify(&mut self, found: &Type, wanted: &Type) -> bool {
        self.unify_all(std::slice::from_ref(found), std::slice::from_ref(wanted))
    }

    /// A type for values of both types.
    pub fn join(&mut self, a: Type, b: Type) -> Type {
        match self.unify(&a, &b) {
            true if self.covers(&a, &b, 0) => a,
            true => b,
            false => Type::Dyn,
        }
    }

    fn agree_all(&mut self, a: &[Type], b: &[Type], depth: usize) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.agree(a, b, depth + 1))
    }

    fn agree(&mut self, a: &Type, b: &Type, depth: usize) -> bool {
        use Type::*;
        match (a, b) {
            _ if !self.step(depth) => false,
            (Var(a), Var(b)) if a == b => true,
            (Var(first), Var(second)) if self.bindings[*second].is_none() => {
                self.bind(*second, a, depth) || self.bind(*first, b, depth)
            }
            (other, Var(var)) | (Var(var), other) => self.bind(*var, other, depth),
            (Dyn | Error, _) | (_, Dyn | Error) | (Meta(_), Meta(_)) => true,
            (Null, other) | (other, Null) => {
                matches!(other, Null | Object(_) | Opaque(_) | Optional(_) | Duration | Timestamp)
            }
            _ => a.is_same_kind(b) && self.agree_all(a.parameters(), b.parameters(), depth),
        }
    }

    /// A variable that is bound already widens to the more general of the two types.
    fn bind(&mut self, var: usize, ty: &Type, depth: usize) -> bool {
        let earlier = self.bindings[var].clone();
        if let Some(bound) = &earlier {
            if !self.agree(ty, bound, depth + 1) {
                return false;
            }
            if !self.covers(ty, bound, depth) {
                return true;
            }
        }
        if self.occurs(var, ty, depth) {
            return earlier.is_some();
        }
        self.trail.push((var, earlier));
        self.bindings[var] = Some(ty.clone());
        true
    }

    /// Whether `a` is at least as general as `b`.
    fn covers(&mut self, a: &Type, b: &Type, depth: usize) -> bool {
        match (a, b) {
            _ if !self.step(depth) => false,
            (Type::Dyn | Type::Var(_), _) | (Type::Meta(_), Type::Meta(_)) => true,
            _ => {
                a.is_same_kind(b)
                    && a.parameters().iter().zip(b.parameters()).all(|(a, b)| self.covers(a, b, depth + 1))
            }
        }
    }

    fn occurs(&mut self, var: usize, ty: &Type, depth: usize) -> bool {
        match ty {
            _ if !self.step(depth) => true,
            Type::Var(other) => {
                *other == var || self.bindings[*other].clone().is_some_and(|bound| self.occurs(var, &bound, depth + 1))
            }
            _ => ty.parameters().iter().any(|parameter| self.occurs(var, parameter, depth + 1)),
        }
    }
}
