//! Works out constant parts while compiling. It folds what the reference folds and no more, since a folded part costs
//! nothing to evaluate.

use crate::cost::Price;
use crate::regex::Regex;
use crate::tree::{Expr, Op};
use crate::val::{Key, Outcome, Val};
use crate::{Budget, Inputs, eval};

/// What the patterns of one expression may take together.
const MAX_PATTERN_BYTES: usize = 32 << 20;
const CONVERSIONS: [&str; 9] = ["bool", "bytes", "double", "duration", "int", "string", "timestamp", "type", "uint"];

pub(crate) fn fold(expr: &mut Expr) -> Result<(), String> {
    visit(expr, &mut 0)
}

fn visit(expr: &mut Expr, pattern_bytes: &mut usize) -> Result<(), String> {
    for arg in &mut expr.args {
        visit(arg, pattern_bytes)?;
    }
    fold_node(expr, pattern_bytes)
}

fn fold_node(expr: &mut Expr, pattern_bytes: &mut usize) -> Result<(), String> {
    let is_constant = expr.args.iter().all(|arg| arg.constant().is_some());
    let evaluate = |expr: &Expr| eval::evaluate(expr, &mut Inputs::new(), &mut Budget::new(u64::MAX));
    let value = match (&mut expr.op, expr.args.get(1).and_then(Expr::constant)) {
        (Op::Index(_), Some(key)) if !matches!(key, Val::Bool(_) | Val::Str(_)) && key.as_double().is_none() => {
            return Err(format!("invalid qualifier type: {}", key.go_type()));
        }
        // A faulty literal fails when it is evaluated.
        (Op::List(_) | Op::Map(_), _) if is_constant => evaluate(expr).ok(),
        (Op::Call(call), _) if is_constant && (call.name == "dyn" || CONVERSIONS.contains(&call.name.as_str())) => {
            Some(evaluate(expr).map_err(|fault| fault.to_string())?)
        }
        (Op::Call(call), Some(Val::Str(pattern))) if matches!(call.name.as_str(), "matches" | "find" | "findAll") => {
            let regex = Regex::new(pattern).map_err(|error| error.to_string())?;
            *pattern_bytes += regex.memory_bytes();
            if *pattern_bytes > MAX_PATTERN_BYTES {
                return Err("the regular expressions are too large".into());
            }
            call.regex = Some(regex);
            None
        }
        (Op::Call(call), Some(Val::List(list))) if matches!(call.overloads[..], [only] if only.price == Price::Membership) => {
            match list.iter().map(simple_key).collect() {
                _ if list.len() == 0 => Some(Val::Bool(false)),
                Some(keys) => {
                    expr.op = Op::Among(keys);
                    expr.args.pop();
                    None
                }
                None => None,
            }
        }
        _ => None,
    };
    if let Some(value) = value {
        (expr.op, expr.args) = (Op::Constant(value), Vec::new());
    }
    Ok(())
}

fn simple_key(item: Outcome) -> Option<Key> {
    Key::of(&item.ok()?).filter(|key| matches!(key, Key::Bool(_) | Key::Whole(_) | Key::Double(_) | Key::Str(_)))
}
