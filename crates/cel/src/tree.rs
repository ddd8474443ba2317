//! The tree of an expression. The parser builds it, the checker resolves its names and types, and then it runs.
//!
//! Macros stay nodes of their own. The reference expands them, so their costs here are those of its expansions.

use std::collections::BTreeSet;
use std::sync::Arc;

use keelson_object::Text;

use crate::Type;
use crate::environment::{Definition, Variable};
use crate::library::Overload;
use crate::regex::Regex;
use crate::val::{Key, Val};

pub(crate) struct Expr {
    pub op: Op,
    pub args: Vec<Expr>,
    /// The offset in the source that messages point at.
    pub at: usize,
    /// After parsing, the height of the tree. After checking it counts what variables stand for too, and so bounds
    /// both the stack that evaluation needs and the nesting of the values that it builds.
    pub height: usize,
    pub ty: Type,
}

pub(crate) enum Op {
    Literal(Val),
    /// A name that the checker has yet to resolve.
    Name(Text),
    /// The name of a type, or a value that was worked out while compiling.
    Constant(Val),
    Input(Arc<Variable>),
    /// A variable of an enclosing macro, counted from the outermost.
    Local(usize),
    /// `variables.name`
    Defined(Arc<Definition>, Access),
    /// `[object]`
    Select(Text, Access),
    /// `[collection, key]`
    Index(Access),
    /// The receiver, if there is one, and the arguments.
    Call(Box<Call>),
    /// `[optional, fallback]`: `or` and `orValue`, which need their fallback only for a missing value.
    Fallback {
        unwraps: bool,
    },
    /// `[item]` is in a constant list.
    Among(BTreeSet<Key>),
    /// `&&` or `||` over any number of terms, with the value that settles it.
    Logic {
        decisive: bool,
    },
    /// `[condition, then, else]`
    Choice,
    /// The items, and which of them are marked `?`.
    List(Vec<bool>),
    /// Keys and values in turn, and which entries are marked `?`.
    Map(Vec<bool>),
    /// As a map whose keys are literal field names, with the name of the type.
    Struct(Text, Vec<bool>),
    /// `[range, body]` or `[range, filter, body]`, with one or two variables.
    Loop(Loop, Vec<Text>),
    /// `[value, body]`, with the variable.
    Let(Let, Text),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// `a.b`
    Required,
    /// `a.?b`
    Optional,
    /// `has(a.b)`
    Test,
}

pub(crate) struct Call {
    pub name: Text,
    pub has_receiver: bool,
    /// The overloads that the types of the arguments allow.
    pub overloads: Vec<&'static Overload>,
    /// The pattern, if the function takes one and it is constant.
    pub regex: Option<Regex>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loop {
    All,
    Exists,
    ExistsOne,
    /// `map`, `filter` and `transformList`
    List,
    /// `transformMap`
    MapValues,
    /// `transformMapEntry`
    MapEntries,
    SortBy,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Let {
    Bind,
    OptMap,
    OptFlatMap,
}

impl Expr {
    pub fn new(op: Op, args: Vec<Expr>, at: usize) -> Self {
        let height = 1 + args.iter().map(|arg| arg.height).max().unwrap_or(0);
        Self { op, args, at, height, ty: Type::Dyn }
    }

    pub fn call(name: &str, has_receiver: bool, args: Vec<Expr>, at: usize) -> Self {
        let call = Call { name: name.into(), has_receiver, overloads: Vec::new(), regex: None };
        Self::new(Op::Call(Box::new(call)), args, at)
    }

    pub fn literal(&self) -> Option<&Val> {
        if let Op::Literal(value) = &self.op { Some(value) } else { None }
    }

    pub fn constant(&self) -> Option<&Val> {
        if let Op::Literal(value) | Op::Constant(value) = &self.op { Some(value) } else { None }
    }

    /// Whether this node or one below it passes the test.
    pub fn any(&self, test: &dyn Fn(&Op) -> bool) -> bool {
        test(&self.op) || self.args.iter().any(|arg| arg.any(test))
    }
}
