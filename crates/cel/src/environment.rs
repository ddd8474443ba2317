//! What an expression may refer to, and the steps of compiling one.

use std::collections::HashMap;
use std::sync::Arc;

use keelson_object::Text;

use crate::issues::Issues;
use crate::program::Compiled;
use crate::tree::Op;
use crate::{Opaque, Program, Shape, Type, check, cost, fold, syntax};

/// An expression cannot be used. The text is the reference's.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CompileError {
    /// Errors of syntax or type, each with its line of source.
    #[error("compilation failed: {0}")]
    Invalid(String),
    /// A constant part fails, such as `int('x')` or a malformed pattern.
    #[error("program instantiation failed: {0}")]
    Constant(String),
}

/// Parts of the language that only some kinds of expression have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extension {
    /// `cel.bind`, for device selectors.
    Bindings,
    /// `Object{}`, `JSONPatch{}` and `jsonpatch.escapeKey`, for mutating admission policies. They evaluate to maps.
    Mutation,
}

pub(crate) struct Variable {
    pub name: Text,
    pub shape: Shape,
    pub is_optional: bool,
}

/// One of the `variables` of a policy.
pub(crate) struct Definition {
    pub name: Text,
    pub program: Result<Program, CompileError>,
}

/// The libraries and variables that expressions are compiled against. It is cheap to build.
#[derive(Clone)]
pub struct Environment {
    pub(crate) minor: u32,
    extensions: Vec<Extension>,
    variables: Vec<Arc<Variable>>,
    /// None unless `variables` is declared.
    pub(crate) definitions: Option<HashMap<Text, Arc<Definition>>>,
}

impl Environment {
    /// The libraries of Kubernetes 1.`minor`, from 1.28 on, and no variables.
    ///
    /// A server compiles stored expressions with all that it knows, and new ones with the libraries of the version
    /// before its own, so that it can be rolled back.
    pub fn new(minor: u32) -> Self {
        Self { minor, extensions: Vec::new(), variables: Vec::new(), definitions: None }
    }

    /// Enables an extension.
    pub fn with(mut self, extension: Extension) -> Self {
        self.extensions.push(extension);
        self
    }

    /// Declares a variable, by a [`Shape`] or just a [`Type`].
    pub fn variable(self, name: &str, shape: impl Into<Shape>) -> Self {
        self.declare(name, shape.into(), false)
    }

    /// Declares a variable of an optional type, which is `optional.none()` unless it is bound.
    pub fn optional_variable(self, name: &str, shape: impl Into<Shape>) -> Self {
        self.declare(name, shape.into(), true)
    }

    /// Declares `authorizer` and `authorizer.requestResource`; see [`Inputs::authorizer`](crate::Inputs::authorizer).
    pub fn authorizer(self) -> Self {
        self.variable("authorizer", Type::Opaque(Opaque::Authorizer))
            .variable("authorizer.requestResource", Type::Opaque(Opaque::ResourceCheck))
    }

    /// Declares `variables`, to which [`Environment::define`] adds.
    pub fn composed(mut self) -> Self {
        self.definitions.get_or_insert_default();
        self
    }

    fn declare(mut self, name: &str, shape: Shape, is_optional: bool) -> Self {
        self.variables.push(Arc::new(Variable { name: name.into(), shape, is_optional }));
        self
    }

    /// Compiles an expression, and makes it `variables.<name>` for those compiled later. It runs when it is first
    /// needed, at most once for one [`Inputs`](crate::Inputs). One that fails to compile is defined all the same, and
    /// fails when it is used.
    pub fn define(&mut self, name: &str, source: &str) -> Result<Program, CompileError> {
        self.definitions.get_or_insert_default();
        let program = self.compile(source);
        let definition = Arc::new(Definition { name: name.into(), program: program.clone() });
        self.definitions.get_or_insert_default().insert(name.into(), definition);
        program
    }

    /// Parses and checks an expression, and estimates its cost.
    pub fn compile(&self, source: &str) -> Result<Program, CompileError> {
        let mut issues = Issues::default();
        let checked = syntax::parse(source, self, &mut issues).and_then(|expr| check::check(expr, self, &mut issues));
        let mut expr = checked.ok_or_else(|| CompileError::Invalid(issues.render(source)))?;
        let estimated_cost = cost::estimate(&expr, self.find("self").map(|variable| &variable.shape));
        let is_used = |name: &Text| expr.any(&|op| matches!(op, Op::Input(input) if input.name == *name));
        let used = self.variables.iter().map(|variable| variable.name.clone()).filter(is_used).collect();
        fold::fold(&mut expr).map_err(CompileError::Constant)?;
        Ok(Program(Arc::new(Compiled { expr, estimated_cost, used })))
    }

    pub(crate) fn has(&self, extension: Extension) -> bool {
        self.extensions.contains(&extension)
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Arc<Variable>> {
        self.variables.iter().rfind(|variable| variable.name == name)
    }
}
