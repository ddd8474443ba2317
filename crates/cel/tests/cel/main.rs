//! Tests of the crate through its public interface.

mod expressions;
mod limits;
mod policies;
mod strings;

use keelson_cel::{Budget, Environment, EvalError, Inputs, Type};
use keelson_object::Value;

/// Evaluates an expression on a `self` of any type.
fn evaluate(source: &str, this: Value) -> Result<Value, EvalError> {
    let program = Environment::new(34).variable("self", Type::Dyn).compile(source).expect("the expression compiles");
    program.evaluate(&mut Inputs::new().bind("self", this), &mut Budget::new(10_000_000))
}
