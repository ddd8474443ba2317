//! Resolves the names in a tree and gives each node its type.

mod calls;
mod literals;
mod macros;
mod names;
mod unify;

use keelson_object::Text;

use crate::issues::Issues;
use crate::tree::{Expr, Op};
use crate::{Environment, Type};
use unify::Unifier;

/// The bound on [`Expr::height`] once variables count.
const MAX_HEIGHT: usize = 400;

/// The checked tree, unless an issue was reported.
pub(crate) fn check(mut expr: Expr, environment: &Environment, issues: &mut Issues) -> Option<Expr> {
    let mut checker = Checker { environment, issues, types: Unifier::default(), locals: Vec::new() };
    checker.check(&mut expr);
    checker.finish(&mut expr);
    if checker.types.is_exhausted() || expr.height > MAX_HEIGHT {
        *issues = Issues::default();
        issues.report(None, "expression is too complex: its types or values nest too deeply");
    }
    if issues.is_empty() {
        literals::validate(&expr, environment.minor, false, issues);
    }
    issues.is_empty().then_some(expr)
}

/// A variable of a macro.
struct Local {
    name: Text,
    ty: Type,
    height: usize,
}

struct Checker<'a> {
    environment: &'a Environment,
    issues: &'a mut Issues,
    types: Unifier,
    locals: Vec<Local>,
}

impl Checker<'_> {
    fn check(&mut self, expr: &mut Expr) {
        if self.resolve_name(expr) {
            return;
        }
        self.qualify_call(expr);
        expr.ty = match expr.op {
            Op::Loop(..) => self.comprehension(expr),
            Op::Let(..) => self.binding(expr),
            _ => {
                for arg in &mut expr.args {
                    self.check(arg);
                }
                self.operation(expr)
            }
        };
        expr.height = 1 + expr.args.iter().map(|arg| arg.height).max().unwrap_or(0);
    }

    /// The type of a node whose arguments are checked.
    fn operation(&mut self, expr: &mut Expr) -> Type {
        match &expr.op {
            Op::Literal(value) => value.ty(),
            Op::Name(name) => self.undeclared(expr.at, name),
            Op::Select(field, access) => self.select(&expr.args[0].ty, field, *access, expr.at),
            Op::Logic { .. } => {
                let faults = expr.args.iter().filter(|term| !self.expect(term, &Type::Bool)).count();
                if faults == 0 { Type::Bool } else { Type::Error }
            }
            Op::List(optional) => Type::list(self.common_type(expr.args.iter().zip(optional.iter().copied()))),
            Op::Map(optional) => Type::map(
                self.common_type(expr.args.iter().step_by(2).map(|key| (key, false))),
                self.common_type(expr.args.iter().skip(1).step_by(2).zip(optional.iter().copied())),
            ),
            Op::Struct(name, optional) => self.construction(name, optional, expr),
            _ => self.call(expr),
        }
    }

    fn finish(&mut self, expr: &mut Expr) {
        expr.ty = self.types.finish(&expr.ty);
        for arg in &mut expr.args {
            self.finish(arg);
        }
    }

    fn fail(&mut self, at: usize, message: String) -> Type {
        self.issues.report(at, message);
        Type::Error
    }

    fn undeclared(&mut self, at: usize, name: &str) -> Type {
        self.fail(at, format!("undeclared reference to '{name}' (in container '')"))
    }

    fn expect(&mut self, expr: &Expr, wanted: &Type) -> bool {
        let agrees = self.types.unify(&expr.ty, wanted);
        if !agrees {
            let found = self.types.resolve(&expr.ty);
            self.fail(expr.at, mismatch(wanted, &found));
        }
        agrees
    }

    /// What an item adds to a literal: its own type, or the one inside if it is marked `?`.
    fn item_type(&mut self, item: &Expr, is_optional: bool) -> Type {
        match self.types.resolve(&item.ty) {
            Type::Optional(inner) if is_optional => (*inner).clone(),
            ty if is_optional && ty != Type::Dyn => {
                self.fail(item.at, mismatch(&Type::optional(ty.clone()), &ty));
                ty
            }
            ty => ty,
        }
    }

    fn common_type<'e>(&mut self, items: impl Iterator<Item = (&'e Expr, bool)>) -> Type {
        let mut common = None;
        for (item, is_optional) in items {
            let ty = self.item_type(item, is_optional);
            common = Some(match common {
                Some(common) => self.types.join(common, ty),
                None => ty,
            });
        }
        common.unwrap_or_else(|| self.types.fresh())
    }
}

fn mismatch(wanted: &Type, found: &Type) -> String {
    format!("expected type '{wanted}' but found '{found}'")
}
