//! Chooses the overloads of functions and operators.

use super::Checker;
use super::names::dotted_name;
use crate::Type;
use crate::library::{self, Overload};
use crate::tree::{Access, Expr, Op};

impl Checker<'_> {
    /// Turns `sets.contains(a, b)` from a method of `sets` into the function that it is.
    pub(super) fn qualify_call(&self, expr: &mut Expr) {
        if let Op::Call(call) = &mut expr.op
            && call.has_receiver
            && let Some(name) = dotted_name(&expr.args[0]).map(|prefix| prefix + "." + &call.name)
            && library::overloads(&name, self.environment).next().is_some()
        {
            (call.name, call.has_receiver) = (name.into(), false);
            expr.args.remove(0);
        }
    }

    pub(super) fn call(&mut self, expr: &mut Expr) -> Type {
        let args: Vec<_> = expr.args.iter().map(|arg| arg.ty.clone()).collect();
        let (name, has_receiver) = match &expr.op {
            Op::Call(call) => (call.name.as_str(), call.has_receiver),
            Op::Index(Access::Optional) => ("_[?_]", false),
            Op::Index(_) => ("_[_]", false),
            _ => ("_?_:_", false),
        };
        let (ty, overloads) = self.resolve_call(name, has_receiver, &args, expr.at);
        match &mut expr.op {
            Op::Call(call) if matches!(call.name.as_str(), "or" | "orValue") => {
                expr.op = Op::Fallback { unwraps: call.name == "orValue" };
            }
            Op::Call(call) => call.overloads = overloads,
            _ => {}
        }
        ty
    }

    /// The type of a call, and every overload that may apply.
    pub(super) fn resolve_call(
        &mut self,
        name: &str,
        has_receiver: bool,
        args: &[Type],
        at: usize,
    ) -> (Type, Vec<&'static Overload>) {
        let (mut result, mut matches, mut is_declared) = (None, Vec::new(), false);
        for overload in library::overloads(name, self.environment) {
            is_declared = true;
            if overload.has_receiver != has_receiver || overload.parameters.len() != args.len() {
                continue;
            }
            let mut fresh = [None, None];
            let parameters: Vec<_> = overload.parameters.iter().map(|ty| self.instantiate(ty, &mut fresh)).collect();
            if self.types.unify_all(args, &parameters) {
                let ty = self.instantiate(&overload.result, &mut fresh);
                let ty = self.types.resolve(&ty);
                result = Some(if result.is_none_or(|earlier| earlier == ty) { ty } else { Type::Dyn });
                matches.push(overload);
            }
        }
        let ty = match result {
            Some(ty) => ty,
            None if is_declared => self.no_overload(name, has_receiver, args, at),
            None => self.undeclared(at, name),
        };
        (ty, matches)
    }

    /// Replaces the placeholders of a signature with new variables.
    fn instantiate(&mut self, ty: &Type, fresh: &mut [Option<Type>; 2]) -> Type {
        match ty {
            Type::Var(placeholder) => fresh[*placeholder].get_or_insert_with(|| self.types.fresh()).clone(),
            _ => ty.map_parameters(|parameter| self.instantiate(parameter, fresh)),
        }
    }

    fn no_overload(&mut self, name: &str, has_receiver: bool, args: &[Type], at: usize) -> Type {
        let mut shown: Vec<_> = args.iter().map(|ty| self.types.finish(ty).to_string()).collect();
        let receiver = if has_receiver { shown.remove(0) + "." } else { String::new() };
        self.fail(at, format!("found no matching overload for '{name}' applied to '{receiver}({})'", shown.join(", ")))
    }
}
