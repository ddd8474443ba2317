//! Recognises the calls that are macros.

use keelson_object::Text;

use crate::tree::{Access, Expr, Let, Loop, Op};
use crate::{Environment, Extension};

/// An offset and what is wrong there.
type Misuse = (usize, String);

/// The node for a call. `args` starts with the receiver, if there is one.
pub(super) fn expand(
    environment: &Environment,
    name: &str,
    has_receiver: bool,
    mut args: Vec<Expr>,
    at: usize,
) -> Result<Expr, Misuse> {
    if !has_receiver {
        return if name == "has" && args.len() == 1 {
            has(args.remove(0), at)
        } else {
            Ok(Expr::call(name, false, args, at))
        };
    }
    let takes_pairs = environment.minor >= 32;
    let is_cel = matches!(&args[0].op, Op::Name(name) if name == "cel");
    let (kind, variables) = match (name, args.len() - 1) {
        ("all", 2) => (Loop::All, 1),
        ("exists", 2) => (Loop::Exists, 1),
        ("exists_one", 2) => (Loop::ExistsOne, 1),
        ("map", 2 | 3) | ("filter", 2) => (Loop::List, 1),
        ("all", 3) if takes_pairs => (Loop::All, 2),
        ("exists", 3) if takes_pairs => (Loop::Exists, 2),
        ("exists_one" | "existsOne", 3) if takes_pairs => (Loop::ExistsOne, 2),
        ("transformList", 3 | 4) if takes_pairs => (Loop::List, 2),
        ("transformMap", 3 | 4) if takes_pairs => (Loop::MapValues, 2),
        ("transformMapEntry", 3 | 4) if takes_pairs => (Loop::MapEntries, 2),
        ("sortBy", 2) if environment.minor >= 34 => (Loop::SortBy, 1),
        ("optMap" | "optFlatMap", 2) => {
            let variable = variable(&args.remove(1), &format!("{name}() variable name must be a simple identifier"))?;
            let kind = if name == "optMap" { Let::OptMap } else { Let::OptFlatMap };
            return Ok(Expr::new(Op::Let(kind, variable), args, at));
        }
        ("bind", 3) if is_cel && environment.has(Extension::Bindings) => {
            let variable = variable(&args[1], "cel.bind() variable names must be simple identifiers")?;
            return Ok(Expr::new(Op::Let(Let::Bind, variable), args.split_off(2), at));
        }
        _ => return Ok(Expr::call(name, true, args, at)),
    };
    if kind == Loop::SortBy && matches!(args[0].op, Op::Literal(_) | Op::Map(_) | Op::Struct(..)) {
        let message = "sortBy can only be applied to a list, identifier, comprehension, call or select expression";
        return Err((args[0].at, message.into()));
    }
    let is_transform = matches!(name, "map" | "filter" | "sortBy");
    let misuse = if is_transform { "argument is not an identifier" } else { "argument must be a simple name" };
    let mut names = Vec::new();
    for arg in args.drain(1..=variables) {
        match variable(&arg, misuse)? {
            name if name == "__result__" => {
                return Err((arg.at, "iteration variable overwrites accumulator variable".into()));
            }
            name if names.contains(&name) => return Err((arg.at, format!("duplicate variable name: {name}"))),
            name => names.push(name),
        }
    }
    if name == "filter" {
        args.push(Expr::new(Op::Name(names[0].clone()), Vec::new(), at));
    }
    Ok(Expr::new(Op::Loop(kind, names), args, at))
}

fn variable(expr: &Expr, misuse: &str) -> Result<Text, Misuse> {
    if let Op::Name(name) = &expr.op { Ok(name.clone()) } else { Err((expr.at, misuse.into())) }
}

fn has(selection: Expr, at: usize) -> Result<Expr, Misuse> {
    match selection.op {
        Op::Select(field, Access::Required | Access::Test) => {
            Ok(Expr::new(Op::Select(field, Access::Test), selection.args, at))
        }
        _ => Err((selection.at, "invalid argument to has() macro".into())),
    }
}
