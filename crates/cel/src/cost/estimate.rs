//! Estimates the most that an expression can cost, from the declared sizes of its variables.

use super::price::{Price, Size};
use super::{LIST, MAP, OBJECT};
use crate::tree::{Access, Call, Expr, Let, Loop, Op};
use crate::{Opaque, Shape, Type};

/// `root` is the shape of `self`, if that is declared.
pub(crate) fn estimate(expr: &Expr, root: Option<&Shape>) -> u64 {
    Estimator { root, locals: Vec::new() }.visit(expr).cost
}

/// Where a value lies within the declared shapes.
#[derive(Clone, Copy, Default)]
enum Place<'a> {
    /// It is computed.
    #[default]
    Nowhere,
    /// It was reached by a path, which may have left the shapes.
    At(Option<&'a Shape>),
}

/// The sizes of what a computed list or map holds.
#[derive(Clone, Copy)]
struct Contents {
    is_list: bool,
    keys: Size,
    values: Size,
}

impl Contents {
    fn list(values: Size) -> Self {
        Self { is_list: true, keys: Size::exactly(1), values }
    }

    fn either(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let (a, b) = a.zip(b)?;
        Some(Self { keys: a.keys.union(b.keys), values: a.values.union(b.values), ..a })
    }
}

/// What is known about a node before it runs.
#[derive(Clone, Copy, Default)]
pub(super) struct Known<'a> {
    cost: u64,
    pub size: Option<Size>,
    contents: Option<Contents>,
    place: Place<'a>,
}

impl Known<'_> {
    fn costing(cost: u64) -> Self {
        Self { cost, ..Self::default() }
    }

    pub fn size(&self) -> Size {
        self.size.unwrap_or(Size::UNKNOWN)
    }

    /// The declared size of a list's items.
    pub fn item_size(&self) -> Size {
        let item = if let Place::At(Some(list)) = self.place { list.element() } else { None };
        item.map_or(Size::UNKNOWN, |item| Size::up_to(item.0.max_size))
    }

    /// Fills in the size from the place or else the type, where nothing better is known.
    fn sized(self, ty: &Type) -> Self {
        let declared = if let Place::At(Some(shape)) = self.place { Some(Size::up_to(shape.0.max_size)) } else { None };
        Self { size: self.size.or(declared).or(is_scalar(ty).then_some(Size::exactly(1))), ..self }
    }
}

fn is_scalar(ty: &Type) -> bool {
    match ty {
        Type::Optional(inner) => is_scalar(inner),
        _ => matches!(ty, Type::Bool | Type::Int | Type::Uint | Type::Double | Type::Duration | Type::Timestamp),
    }
}

fn sum(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(0, u64::saturating_add)
}

fn span<'a>(parts: impl Iterator<Item = &'a Known<'a>>) -> Size {
    parts.map(Known::size).reduce(Size::union).unwrap_or(Size::exactly(0))
}

struct Estimator<'a> {
    root: Option<&'a Shape>,
    locals: Vec<Known<'a>>,
}

impl<'a> Estimator<'a> {
    /// The reference takes the first step of any path to be `self`, even if the path starts at a computed value.
    fn step(&self, from: Place<'a>, into: impl FnOnce(&'a Shape) -> Option<&'a Shape>) -> Place<'a> {
        Place::At(if let Place::At(shape) = from { shape.and_then(into) } else { self.root })
    }

    fn visit(&mut self, expr: &'a Expr) -> Known<'a> {
        let known = match &expr.op {
            Op::Loop(kind, names) => self.comprehension(*kind, names.len(), &expr.args),
            Op::Let(kind, _) => self.binding(*kind, expr),
            _ => {
                let mut args = Vec::with_capacity(expr.args.len());
                for arg in &expr.args {
                    args.push(self.visit(arg));
                }
                self.operation(expr, &args)
            }
        };
        known.sized(&expr.ty)
    }

    fn operation(&self, expr: &'a Expr, args: &[Known<'a>]) -> Known<'a> {
        let inner = sum(args.iter().map(|arg| arg.cost));
        let plus = |cost: u64| Known::costing(inner.saturating_add(cost));
        match &expr.op {
            Op::Literal(value) => Known { size: Some(Size::exactly(value.size())), ..plus(0) },
            Op::Constant(_) => Known { place: Place::At(self.root), ..plus(1) },
            Op::Input(variable) => Known { place: Place::At(Some(&variable.shape)), ..plus(1) },
            Op::Local(slot) => {
                let local = self.locals[*slot];
                let declared = Known { cost: 1, size: None, ..local }.sized(&expr.ty);
                Known { size: declared.size.or(local.size), ..declared }
            }
            Op::Select(_, Access::Test) | Op::Logic { .. } => plus(0),
            Op::Select(field, Access::Required) => {
                let is_free =
                    matches!(expr.args[0].ty, Type::Dyn | Type::Optional(_) | Type::Opaque(Opaque::Ip | Opaque::Cidr));
                let place = self.step(args[0].place, |shape| match shape.ty() {
                    Type::Object(object) => object.field(field).filter(|_| !object.reserves(field)),
                    // Only in a device selector is `map.name` as large as `map['name']`.
                    _ => shape.element().filter(|value| self.root.is_none() && *value.ty() == Type::Dyn),
                });
                Known { place, ..plus(u64::from(!is_free)) }
            }
            Op::Index(Access::Required) if !matches!(expr.args[0].ty, Type::Optional(_)) => {
                let size = args[0].contents.map(|contents| contents.values);
                Known { size, place: self.step(args[0].place, Shape::element), ..plus(1) }
            }
            Op::Choice => Known {
                size: Some(args[1].size().union(args[2].size())),
                contents: Contents::either(args[1].contents, args[2].contents),
                ..Known::costing(args[0].cost.saturating_add(args[1].cost.max(args[2].cost)))
            },
            Op::List(items) => {
                let contents = Some(Contents::list(span(args.iter())));
                Known { size: Some(Size::exactly(items.len() as u64)), contents, ..plus(LIST) }
            }
            Op::Map(entries) => {
                let (keys, values) = (span(args.iter().step_by(2)), span(args.iter().skip(1).step_by(2)));
                let contents = Some(Contents { is_list: false, keys, values });
                Known { size: Some(Size::exactly(entries.len() as u64)), contents, ..plus(MAP) }
            }
            Op::Struct(..) => plus(OBJECT),
            Op::Call(call) => Self::call(call, expr, args, inner),
            Op::Defined(_, access) => plus(if *access == Access::Test { 1 } else { 2 }),
            _ => plus(1),
        }
    }

    fn call(call: &Call, expr: &Expr, args: &[Known<'a>], inner: u64) -> Known<'a> {
        if call.name == "dyn" {
            return Known { cost: inner.saturating_add(1), place: Place::Nowhere, ..args[0] };
        }
        let mut known = Known::costing(0);
        for overload in &call.overloads {
            let (cost, size) = overload.price.estimate(&expr.args, args, &overload.parameters);
            known.cost = known.cost.max(inner.saturating_add(cost));
            known.size = known.size.into_iter().chain(size).reduce(Size::union);
            if matches!(overload.price, Price::Append | Price::Concatenate) {
                known.contents = Contents::either(args[0].contents, args[1].contents);
            }
        }
        known
    }

    fn loop_variables(&self, range: &Known<'a>, ty: &Type, count: usize) -> Vec<Known<'a>> {
        let is_list = range.contents.map_or(matches!(ty, Type::List(_)), |contents| contents.is_list);
        let variable = |size, place| Known { size, place, ..Known::default() };
        let key = variable(range.contents.map(|known| known.keys), self.step(range.place, |map| map.0.key.as_ref()));
        let value = variable(range.contents.map(|known| known.values), self.step(range.place, Shape::element));
        if is_list && count == 1 { vec![value] } else { [key, value][..count].to_vec() }
    }

    fn comprehension(&mut self, kind: Loop, variables: usize, args: &'a [Expr]) -> Known<'a> {
        let (mut parts, outer) = (vec![self.visit(&args[0])], self.locals.len());
        self.locals.extend(self.loop_variables(&parts[0], &args[0].ty, variables));
        for arg in &args[1..] {
            parts.push(self.visit(arg));
        }
        self.locals.truncate(outer);
        Self::loop_total(kind, args, &parts)
    }

    fn loop_total(kind: Loop, args: &[Expr], parts: &[Known<'a>]) -> Known<'a> {
        let (range, body) = (parts[0], parts[parts.len() - 1]);
        let (once, each) = match kind {
            Loop::All => (1, 3),
            Loop::Exists => (1, 4),
            Loop::ExistsOne => (2, 2),
            Loop::List | Loop::SortBy => (LIST + 1, LIST + 2),
            Loop::MapValues => (MAP + 1, 3),
            Loop::MapEntries => (MAP + 1, 2),
        };
        let each = sum(parts[1..].iter().map(|part| part.cost).chain([each]));
        let cost = sum([range.cost, once, each.saturating_mul(range.size().max)]);
        let collected = Known { size: Some(range.size()), ..Known::costing(cost) };
        match kind {
            Loop::All | Loop::Exists | Loop::ExistsOne => Known::costing(cost),
            Loop::List => Known { contents: Some(Contents::list(Size::up_to(body.size().max))), ..collected },
            Loop::MapValues | Loop::MapEntries => collected,
            Loop::SortBy => {
                let key = if args[1].ty == Type::Dyn { Type::String } else { args[1].ty.clone() };
                let (sorting, size) = Price::Sort.estimate(args, &[collected], &[Type::list(key)]);
                Known { size, ..Known::costing(sum([cost, sorting, LIST + 2])) }
            }
        }
    }

    fn binding(&mut self, kind: Let, expr: &'a Expr) -> Known<'a> {
        let value = self.visit(&expr.args[0]);
        self.locals.push(if kind == Let::Bind { value } else { Known::default() });
        let body = self.visit(&expr.args[1]);
        self.locals.pop();
        let cost = sum([LIST, value.cost, body.cost]);
        if kind == Let::Bind {
            return Known { cost, place: Place::Nowhere, ..body };
        }
        // The expansion names the optional twice: to test it and to unwrap it.
        let none = Known::default().sized(&expr.ty).size();
        let size = if kind == Let::OptMap { none } else { none.union(body.size()) };
        Known { size: Some(size), ..Known::costing(sum([cost, value.cost, if kind == Let::OptMap { 3 } else { 2 }])) }
    }
}
