//! The functions and operators. Each library is a table of signatures, prices and implementations.

pub(crate) mod authorizer;
mod convert;
pub(crate) mod format;
pub(crate) mod interpolate;
pub(crate) mod lists;
pub(crate) mod network;
mod operators;
mod optional;
pub(crate) mod quantity;
pub(crate) mod semver;
mod signature;
mod strings;
mod time;
pub(crate) mod url;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use crate::cost::Price;
use crate::eval::Work;
use crate::regex::Regex;
use crate::val::{Fault, List, Outcome, Val};
use crate::{Decision, Environment, Extension, Question, Type};

type Run = fn(&Args<'_>) -> Outcome;
/// A [signature], its price and its implementation.
type Table = &'static [(&'static str, Price, Run)];

/// Each library, with the minor version of Kubernetes that brought it.
const LIBRARIES: &[(u32, Table)] = &[
    (0, operators::FUNCTIONS),
    (0, convert::FUNCTIONS),
    (0, time::FUNCTIONS),
    (0, strings::FUNCTIONS),
    (0, strings::PATTERNS),
    (0, lists::AGGREGATES),
    (0, url::FUNCTIONS),
    (27, authorizer::FUNCTIONS),
    (28, optional::FUNCTIONS),
    (28, quantity::FUNCTIONS),
    (29, interpolate::FUNCTIONS),
    (29, lists::SETS),
    (30, network::FUNCTIONS),
    (31, format::FUNCTIONS),
    (31, authorizer::SELECTORS),
    (33, semver::FUNCTIONS),
    (34, lists::TRANSFORMS),
];

pub(crate) struct Overload {
    name: String,
    since_minor: u32,
    pub has_receiver: bool,
    /// The receiver comes first. `Var(0)` and `Var(1)` are placeholders.
    pub parameters: Vec<Type>,
    pub result: Type,
    pub price: Price,
    pub run: Run,
}

impl Overload {
    pub fn accepts(&self, values: &[Val]) -> bool {
        values.iter().zip(&self.parameters).all(|(value, ty)| value.is_a(ty))
    }
}

static BY_NAME: LazyLock<HashMap<String, Vec<Overload>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (since_minor, table) in LIBRARIES {
        for (signature, price, run) in *table {
            for overload in signature::overloads(signature, *since_minor, *price, *run) {
                by_name.entry(overload.name.clone()).or_default().push(overload);
            }
        }
    }
    by_name
});

/// The overloads of a function that an environment has.
pub(crate) fn overloads(name: &str, environment: &Environment) -> impl Iterator<Item = &'static Overload> + use<> {
    let is_enabled = !name.starts_with("jsonpatch.") || environment.has(Extension::Mutation);
    let minor = environment.minor;
    BY_NAME.get(name).into_iter().flatten().filter(move |overload| is_enabled && overload.since_minor <= minor)
}

/// The overload of an operator for these values. Inference can settle on another for a list that came from `dyn`, and
/// the reference's operators look at the values regardless.
pub(crate) fn operator(name: &str, values: &[Val]) -> Option<&'static Overload> {
    BY_NAME
        .get(name)
        .filter(|_| name.contains(['_', '@']) || name == "size")?
        .iter()
        .find(|overload| overload.accepts(values))
}

/// The error for values that no overload takes.
pub(crate) fn no_overload(name: &str, values: &[Val]) -> Fault {
    let knows_receiver = match (name, &values[0]) {
        ("_+_", Val::Str(_) | Val::Bytes(_) | Val::List(_)) => true,
        ("_+_" | "_-_", Val::Duration(_) | Val::Timestamp(_)) => true,
        ("_%_", Val::Double(_)) | ("-_", Val::Uint(_)) => false,
        ("_+_" | "_-_" | "_*_" | "_/_" | "_%_", number) => number.as_double().is_some(),
        ("_<_" | "_<=_" | "_>_" | "_>=_", value) => value.order(value).is_ok(),
        ("matches", Val::Str(_)) | ("@in" | "!_" | "contains" | "startsWith" | "endsWith", _) => true,
        ("-_" | "size" | "matches", _) => false,
        _ => {
            let types: Vec<_> = values.iter().map(Val::type_name).collect();
            return format!("no such overload: {name}({})", types.join(", ")).into();
        }
    };
    if knows_receiver { Fault::no_overload() } else { format!("no such overload: {name}").into() }
}

/// What an implementation is given. The values have the types of its signature.
pub(crate) struct Args<'a> {
    pub values: &'a [Val],
    pub work: &'a Work,
    /// The second argument, compiled, if that is a constant pattern.
    pub regex: Option<&'a Regex>,
    pub answers: &'a [(Question, Arc<Decision>)],
}

impl<'a> Args<'a> {
    /// A string; empty if this overload has no such parameter.
    fn text(&self, at: usize) -> &'a str {
        self.values.get(at).and_then(Val::as_str).unwrap_or_default()
    }

    /// An integer, if this overload has such a parameter.
    fn int(&self, at: usize) -> Option<i64> {
        self.values.get(at).and_then(Val::as_int)
    }

    fn list(&self, at: usize) -> Result<&'a List, Fault> {
        if let Val::List(list) = &self.values[at] { Ok(list) } else { Err(Fault::no_overload()) }
    }

    /// Pays for a new string, and gives it.
    fn string(&self, text: &str) -> Outcome {
        self.work.allocate(text.len() + size_of::<Val>()).map(|()| text.into())
    }
}

/// For the rows that only give types, since the evaluator has nodes of its own for them.
fn is_syntax(_: &Args<'_>) -> Outcome {
    Err(Fault::no_overload())
}
