//! The CEL expressions of configuration files.

use keelson_cel::{Budget, Environment, Inputs, Program, Shape, Type};
use keelson_object::Value;

use crate::config_file::Field;

const LIBRARY_MINOR: u32 = 34;
const MAX_COST: u64 = 1_000_000;

/// The one variable that an expression sees.
pub(crate) struct Scope {
    variable: &'static str,
    environment: Environment,
}

impl Scope {
    pub fn new(variable: &'static str, shape: Shape) -> Self {
        Self { variable, environment: Environment::new(LIBRARY_MINOR).variable(variable, shape) }
    }

    pub fn expression(&self, source: &Field<'_>) -> Result<Expression, String> {
        let program = self.environment.compile(source.required_text()?);
        let program = program.map_err(|why| source.fault(format_args!("is invalid: {why}")))?;
        Ok(Expression { variable: self.variable, program })
    }

    pub fn condition(&self, source: &Field<'_>) -> Result<Expression, String> {
        let expression = self.expression(source)?;
        source.require(*expression.program.output_type() == Type::Bool, "must evaluate to bool")?;
        Ok(expression)
    }
}

/// The shape of a user's extra values.
pub(crate) fn extra_shape() -> Shape {
    Shape::map(Type::String, Shape::list(Type::String))
}

pub(crate) struct Expression {
    variable: &'static str,
    program: Program,
}

impl Expression {
    pub fn evaluate(&self, input: &Value) -> Result<Value, String> {
        let mut inputs = Inputs::new().bind(self.variable, input.clone());
        self.program.evaluate(&mut inputs, &mut Budget::new(MAX_COST)).map_err(|why| why.to_string())
    }

    pub fn holds(&self, input: &Value) -> Result<bool, String> {
        self.evaluate(input)?.as_bool().ok_or_else(|| "the result is no bool".into())
    }
}
