//! A compiled expression, and what it is evaluated on.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use keelson_object::{Text, Value};

use crate::environment::Definition;
use crate::tree::Expr;
use crate::val::{Fault, Outcome};
use crate::{Budget, Decision, Question, Resource, Type, eval};

/// Why an evaluation has no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EvalError {
    /// The expression failed, as in `no such key: spec`. The text is the reference's.
    #[error("{0}")]
    Failed(String),
    /// The expression alone cost more than one call may.
    #[error("operation cancelled: actual cost limit exceeded")]
    CostLimit,
    /// The budget is used up. Evaluate nothing more with it.
    #[error("validation failed due to running out of cost budget, no further validation rules will be run")]
    OutOfBudget,
    /// The authorizer must be asked. Give its decision to [`Inputs::answer`], and evaluate again.
    #[error("an authorization check is unanswered")]
    NeedsDecision(Box<Question>),
}

/// An expression that is ready to run. It is cheap to clone, and threads may share it.
#[derive(Clone)]
pub struct Program(pub(crate) Arc<Compiled>);

pub(crate) struct Compiled {
    pub expr: Expr,
    pub estimated_cost: u64,
    pub used: Vec<Text>,
}

impl Program {
    /// The type of the result.
    pub fn output_type(&self) -> &Type {
        &self.0.expr.ty
    }

    /// The most that one evaluation can cost, by the declared sizes and the reference's arithmetic.
    pub fn estimated_cost(&self) -> u64 {
        self.0.estimated_cost
    }

    /// Whether the expression mentions a variable.
    pub fn uses(&self, variable: &str) -> bool {
        self.0.used.iter().any(|name| name == variable)
    }

    /// Runs the expression, and takes its cost from the budget.
    ///
    /// The result is JSON: bytes become base64, values such as timestamps and quantities their usual text, and a
    /// missing optional null.
    pub fn evaluate(&self, inputs: &mut Inputs, budget: &mut Budget) -> Result<Value, EvalError> {
        let result = eval::evaluate(&self.0.expr, inputs, budget).and_then(|value| value.to_json(&budget.work));
        result.map_err(|fault| match fault {
            Fault::Error(message) => EvalError::Failed(message.to_string()),
            Fault::Stop(reason) => *reason,
        })
    }

    /// Evaluates, and asks an asynchronous authorizer whatever the expression wants to know.
    ///
    /// The expression is run again after each answer. The cost of a check allows only two in one expression.
    pub async fn evaluate_asking<F: Future<Output = Decision>>(
        &self,
        inputs: &mut Inputs,
        budget: &mut Budget,
        mut authorize: impl FnMut(Question) -> F,
    ) -> Result<Value, EvalError> {
        loop {
            match self.evaluate(inputs, budget) {
                Err(EvalError::NeedsDecision(question)) => {
                    let decision = authorize((*question).clone()).await;
                    inputs.answer(*question, decision);
                }
                outcome => return outcome,
            }
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({})", self.output_type())
    }
}

/// The values of variables. Programs that are evaluated on the same inputs share the results of defined variables and
/// the authorizer's answers.
#[derive(Default)]
pub struct Inputs {
    pub(crate) values: Vec<(&'static str, Value)>,
    pub(crate) request_resource: Option<Arc<Question>>,
    pub(crate) answers: Vec<(Question, Arc<Decision>)>,
    /// By the address of the definition, which is kept so that no other can take its place.
    pub(crate) defined: HashMap<usize, (Arc<Definition>, Outcome)>,
}

impl Inputs {
    /// No values. A variable that is declared but not bound fails when it is used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a variable its value, which is shared and not copied.
    pub fn bind(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.values.retain(|bound| bound.0 != name);
        self.values.push((name, value.into()));
        self.defined.clear();
        self
    }

    /// Binds `authorizer`, and `authorizer.requestResource` to the resource of the request.
    pub fn authorizer(mut self, request_resource: Resource) -> Self {
        self.request_resource = Some(Arc::new(Question { resource: Some(request_resource), ..Question::default() }));
        self
    }

    /// Records the answer to an [`EvalError::NeedsDecision`].
    pub fn answer(&mut self, question: Question, decision: Decision) {
        self.answers.push((question, Arc::new(decision)));
    }
}
