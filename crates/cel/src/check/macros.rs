//! Types the macros. Their errors name the calls that the reference expands them to.

use keelson_object::Text;

use super::{Checker, Local};
use crate::Type;
use crate::tree::{Expr, Let, Loop, Op};

impl Checker<'_> {
    fn check_with(&mut self, names: &[Text], types: Vec<Type>, height: usize, bodies: &mut [Expr]) {
        let outer = self.locals.len();
        self.locals.extend(names.iter().zip(types).map(|(name, ty)| Local { name: name.clone(), ty, height }));
        for body in bodies {
            self.check(body);
        }
        self.locals.truncate(outer);
    }

    pub(super) fn comprehension(&mut self, expr: &mut Expr) -> Type {
        let (Op::Loop(kind, names), [range, bodies @ ..]) = (&expr.op, &mut expr.args[..]) else { return Type::Error };
        self.check(range);
        let variables = self.loop_variables(range, names.len());
        self.check_with(names, variables.clone(), range.height, bodies);
        self.loop_result(*kind, &variables[0], &expr.args, expr.at)
    }

    fn loop_variables(&mut self, range: &Expr, count: usize) -> Vec<Type> {
        match self.types.resolve(&range.ty) {
            Type::List(item) => [Type::Int, (*item).clone()][2 - count..].to_vec(),
            Type::Map(pair) => pair[..count].to_vec(),
            ty @ (Type::Dyn | Type::Error | Type::Var(_)) => {
                self.types.unify(&Type::Dyn, &ty);
                vec![Type::Dyn; count]
            }
            ty => {
                let rule = "cannot be range of a comprehension (must be list, map, or dynamic)";
                vec![self.fail(range.at, format!("expression of type '{ty}' {rule}")); count]
            }
        }
    }

    fn loop_result(&mut self, kind: Loop, key: &Type, args: &[Expr], at: usize) -> Type {
        let body = &args[args.len() - 1];
        let (result, condition) = match kind {
            Loop::All | Loop::Exists => {
                self.expect(body, &Type::Bool);
                return Type::Bool;
            }
            Loop::ExistsOne => (Type::Int, Some(body)),
            Loop::List => (Type::list(body.ty.clone()), None),
            Loop::MapValues => (Type::map(key.clone(), body.ty.clone()), None),
            Loop::MapEntries => {
                let map = Type::map(self.types.fresh(), self.types.fresh());
                self.resolve_call("cel.@mapInsert", false, &[map.clone(), body.ty.clone()], at);
                (map, None)
            }
            Loop::SortBy => {
                let lists = [args[0].ty.clone(), Type::list(body.ty.clone())];
                return self.resolve_call("@sortByAssociatedKeys", true, &lists, at).0;
            }
        };
        if let Some(condition) = condition.or(args.get(1).filter(|_| args.len() == 3)) {
            self.resolve_call("_?_:_", false, &[condition.ty.clone(), result.clone(), result.clone()], at);
        }
        if kind == Loop::ExistsOne { Type::Bool } else { self.types.resolve(&result) }
    }

    pub(super) fn binding(&mut self, expr: &mut Expr) -> Type {
        let (Op::Let(kind, name), [value, body]) = (&expr.op, &mut expr.args[..]) else { return Type::Error };
        self.check(value);
        let mut ty = value.ty.clone();
        if *kind != Let::Bind {
            self.resolve_call("hasValue", true, std::slice::from_ref(&ty), expr.at);
            ty = self.resolve_call("value", true, &[ty], expr.at).0;
        }
        self.check_with(std::slice::from_ref(name), vec![ty], value.height, std::slice::from_mut(body));
        let ty = self.types.resolve(&body.ty);
        match kind {
            Let::Bind => ty,
            Let::OptMap => Type::optional(ty),
            Let::OptFlatMap => {
                let none = Type::optional(self.types.fresh());
                self.resolve_call("_?_:_", false, &[Type::Bool, ty, none], expr.at).0
            }
        }
    }
}
