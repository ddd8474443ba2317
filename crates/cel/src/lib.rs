//! The Common Expression Language as Kubernetes has it: the same types, libraries, costs and messages.
//!
//! Declare variables in an [`Environment`], compile an expression to a [`Program`], and evaluate that on [`Inputs`]
//! within a [`Budget`]:
//!
//! ```
//! use keelson_cel::{Budget, Environment, Inputs, Shape, Type};
//! use keelson_object::value;
//!
//! let schema = value!({"type": "array", "maxItems": 10, "items": {"type": "integer"}});
//! let shape = Shape::from_schema("selfType", &schema, false).ok_or("the schema has no type")?;
//! let program = Environment::new(34).variable("self", shape).compile("self.all(n, n > 0)")?;
//! assert_eq!((program.output_type(), program.estimated_cost()), (&Type::Bool, 52));
//!
//! let mut inputs = Inputs::new().bind("self", value!([1, 2]));
//! assert_eq!(program.evaluate(&mut inputs, &mut Budget::new(10_000_000))?, value!(true));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The crate does no I/O and reads no clock. An expression that asks the authorizer stops with
//! [`EvalError::NeedsDecision`], and is run again once the caller has the answer.
//!
//! [`regex`] and [`formats`] are public because the keywords `pattern` and `format` of a schema need them too.

mod check;
mod cost;
mod environment;
mod escape;
mod eval;
mod fold;
pub mod formats;
mod issues;
mod library;
mod program;
pub mod regex;
mod schema;
mod shape;
mod syntax;
mod tree;
mod types;
mod val;

pub use environment::{CompileError, Environment, Extension};
pub use eval::Budget;
pub use library::authorizer::{Decision, Question, Resource};
pub use program::{EvalError, Inputs, Program};
pub use shape::Shape;
pub use types::{Object, Opaque, Type};
