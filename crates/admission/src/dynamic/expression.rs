//! The CEL expressions of webhooks and policies.

use keelson_cel::{Budget, CompileError, Environment, EvalError, Inputs, Program};

use super::request::Request;
use crate::prelude::*;

/// What the match conditions of one webhook or binding may cost together.
const CONDITIONS_BUDGET: u64 = 2_500_000;

/// One that does not compile fails each time that it is evaluated.
pub(super) struct Expression {
    pub source: String,
    program: Result<Program, CompileError>,
}

impl Expression {
    pub fn new(environment: &Environment, source: &str) -> Self {
        Self { source: source.trim().into(), program: environment.compile(source) }
    }

    pub async fn evaluate(
        &self,
        request: &Request<'_>,
        inputs: &mut Inputs,
        budget: &mut Budget,
    ) -> Result<Value, EvalError> {
        let program = self.program.as_ref().map_err(|why| EvalError::Failed(format!("compilation error: {why}")))?;
        program.evaluate_asking(inputs, budget, |question| request.decide(question)).await.map_err(|why| match why {
            EvalError::OutOfBudget => why,
            _ => EvalError::Failed(format!("expression '{}' resulted in error: {why}", self.source)),
        })
    }
}

/// The `matchConditions` of a webhook or a policy.
pub(super) struct Conditions(Vec<Expression>);

impl Conditions {
    pub fn new(environment: &Environment, settings: &Value) -> Self {
        let compile = |condition: &Value| Expression::new(environment, condition.text_at("expression"));
        Self(settings.at("matchConditions").items().iter().map(compile).collect())
    }

    /// Whether all are true. One that is false outweighs any that fail.
    pub async fn hold(&self, request: &Request<'_>, inputs: &mut Inputs) -> Result<bool, String> {
        let (mut budget, mut errors) = (Budget::new(CONDITIONS_BUDGET), Vec::new());
        let mut all_hold = true;
        for condition in &self.0 {
            match condition.evaluate(request, inputs, &mut budget).await {
                Ok(outcome) => all_hold &= outcome.as_bool() != Some(false),
                Err(why @ EvalError::OutOfBudget) => return Err(why.to_string()),
                Err(why) => errors.push(why),
            }
        }
        if all_hold && !errors.is_empty() { Err(Status::aggregate(errors)) } else { Ok(all_hold) }
    }
}
