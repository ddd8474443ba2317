//! Runs the CEL rules of `x-kubernetes-validations`.

use std::cell::OnceCell;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::OnceLock;

use keelson_api::apiextensions::v1::{JSONSchemaProps, ValidationRule};
use keelson_cel::{Budget, CompileError, Environment, EvalError, Inputs, Program, Shape, Type as CelType};
use keelson_object::view::{Report, View};
use keelson_object::{FieldError, FieldErrorKind as Kind, Quoted, Text, Value};

use super::history::{FormerItems, former_entry};
use super::{Node, Type};
use crate::field_path;
use crate::trail::Trail;

/// The cost of all rules on one object.
pub const OBJECT_BUDGET: u64 = 10_000_000;
const MAX_MESSAGE_BYTES: usize = 5 << 10;
const NO_FURTHER: &str = "no further validation rules will be run";

/// What the rules at a schema see as `self`. It is derived only from the first schema with rules on the way down.
pub fn shape(schema: JSONSchemaProps<'_>, is_root: bool, inherited: Option<&Shape>) -> Option<Shape> {
    let has_rules = !schema.x_kubernetes_validations().is_empty();
    inherited.cloned().or_else(|| has_rules.then(|| Shape::from_schema("selfType", schema.as_value(), is_root))?)
}

/// Compiles the `rule` of a rule with the libraries of Kubernetes 1.`minor`.
pub fn compile_test(rule: ValidationRule<'_>, shape: &Shape, minor: u8) -> Result<Program, String> {
    let program = environment(rule, shape, minor).compile(&rule.rule()).map_err(|error| error.to_string())?;
    (*program.output_type() == CelType::Bool)
        .then_some(program)
        .ok_or_else(|| "cel expression must evaluate to a bool".into())
}

/// Compiles its `messageExpression`.
pub fn compile_message(rule: ValidationRule<'_>, shape: &Shape, minor: u8) -> Result<Program, String> {
    match environment(rule, shape, minor).compile(&rule.message_expression()) {
        Ok(program) if *program.output_type() == CelType::String => Ok(program),
        Ok(_) => Err("messageExpression must evaluate to a string".into()),
        Err(CompileError::Invalid(why)) => Err(format!("messageExpression compilation failed: {why}")),
        Err(CompileError::Constant(why)) => Err(format!("messageExpression instantiation failed: {why}")),
    }
}

fn environment(rule: ValidationRule<'_>, shape: &Shape, minor: u8) -> Environment {
    let environment = Environment::new(minor.into()).variable("self", shape.clone());
    match rule.optional_old_self().is_true() {
        true => environment.optional_variable("oldSelf", shape.clone()),
        false => environment.variable("oldSelf", shape.clone()),
    }
}

/// One rule, compiled when it first runs.
pub(super) struct Rule {
    source: Value,
    shape: Option<Shape>,
    minor: u8,
    /// What its `fieldPath` adds to the path of an error.
    path_suffix: Text,
    test: OnceLock<Result<Program, String>>,
    message: OnceLock<Option<Program>>,
}

impl Rule {
    pub fn new(rule: ValidationRule<'_>, schema: JSONSchemaProps<'_>, shape: Option<Shape>, minor: u8) -> Self {
        let path_suffix =
            field_path::resolve(schema, &rule.field_path(), true).map(|found| found.0.into()).unwrap_or_default();
        Self {
            source: rule.as_value().clone(),
            shape,
            minor,
            path_suffix,
            test: OnceLock::new(),
            message: OnceLock::new(),
        }
    }

    fn source(&self) -> ValidationRule<'_> {
        View::of(&self.source)
    }

    fn test(&self) -> &Result<Program, String> {
        self.test.get_or_init(|| {
            compile_test(self.source(), self.shape.as_ref().ok_or("the schema has no type")?, self.minor)
        })
    }

    fn message(&self) -> Option<&Program> {
        let compile = || compile_message(self.source(), self.shape.as_ref()?, self.minor).ok();
        self.message.get_or_init(compile).as_ref()
    }

    /// How errors refer to it.
    fn label(&self) -> &str {
        let rule = self.source();
        if rule.message().is_empty() { rule.rule() } else { rule.message() }.get().trim()
    }

    fn failure(&self, ty: &str, at: &Trail<'_>, computed: Option<&str>) -> FieldError {
        let path = match at {
            _ if self.path_suffix.is_empty() => at.path(),
            Trail::Root => self.path_suffix.trim_start_matches('.').into(),
            _ if self.path_suffix.starts_with('.') => format!("{at}{}", self.path_suffix),
            _ => format!("{at}.{}", self.path_suffix),
        };
        let opening = if self.source().message().is_empty() { "failed rule: " } else { "" };
        let message = computed.map_or_else(|| format!("{opening}{}", self.label()), String::from);
        match self.source().reason().get() {
            Some("FieldValueForbidden") => FieldError::new(Kind::Forbidden, path, message),
            Some("FieldValueRequired") => FieldError::new(Kind::Required, path, message),
            Some("FieldValueDuplicate") => FieldError::new(Kind::Duplicate, path, "").showing(&ty.into()),
            _ => FieldError::invalid(path, ty, message),
        }
    }
}

/// The closest value on the way down whose old state is known. If that is unchanged, so is all that it holds.
struct Anchor<'a> {
    node: &'a Node,
    new: &'a Value,
    old: &'a Value,
    is_unchanged: OnceCell<bool>,
}

/// One pass over an object.
pub struct Run<'a> {
    pub budget: &'a mut Budget,
    pub report: &'a mut Report,
    /// Whether a rule that fails on an unchanged value only warns.
    pub ratchets: bool,
}

impl Node {
    /// Runs the rules on a whole resource, unless the report shows that it does not have the shape that they expect.
    pub fn check_rules(&self, object: &Value, old: Option<&Value>, ratchets: bool, report: &mut Report) {
        const BLOCKING: [Kind; 5] =
            [Kind::NotSupported, Kind::Required, Kind::TooLong, Kind::TooMany, Kind::TypeInvalid];
        if self.holds.rules && report.errors().iter().any(|error| BLOCKING.contains(&error.kind)) {
            let detail = "some validation rules were not checked because the object was invalid; \
                          correct the existing errors to complete validation";
            return report.push(|| FieldError::invalid(Trail::Root.path(), Value::Null, detail));
        }
        Run { budget: &mut Budget::new(OBJECT_BUDGET), report, ratchets }.check(self, object, old, &Trail::Root);
    }
}

impl Run<'_> {
    /// Runs the rules at and below a value.
    pub fn check(&mut self, node: &Node, value: &Value, old: Option<&Value>, at: &Trail<'_>) {
        let _ = self.value(node, value, old, None, at);
    }

    fn value(
        &mut self,
        node: &Node,
        new: &Value,
        old: Option<&Value>,
        outer: Option<&Anchor<'_>>,
        at: &Trail<'_>,
    ) -> ControlFlow<()> {
        if !node.holds.rules || new.is_null() {
            return ControlFlow::Continue(());
        }
        let old = old.filter(|old| !old.is_null());
        let own = old.map(|old| Anchor { node, new, old, is_unchanged: OnceCell::new() });
        let anchor = own.as_ref().or(outer);
        if !node.rules.is_empty() {
            let mut inputs =
                old.into_iter().fold(Inputs::new().bind("self", new), |inputs, old| inputs.bind("oldSelf", old));
            let ty = if node.ty == Type::IntOrString { "" } else { node.ty.name() };
            node.rules.iter().try_for_each(|rule| self.rule(rule, ty, &mut inputs, old.is_some(), anchor, at))?;
        }
        if let Some(item_node) = node.items().filter(|node| node.holds.rules) {
            let former = FormerItems::new(node, old);
            for (index, item) in new.items().iter().enumerate() {
                self.value(item_node, item, former.of(index, item), anchor, &at.index(index))?;
            }
        }
        new.as_map().into_iter().flatten().try_for_each(|(key, part)| {
            let (child, at) = match (node.property(key), node.values()) {
                (Some(child), _) => (child, at.field(key)),
                (_, values) => (values.unwrap_or(Node::blank()), at.key(key)),
            };
            self.value(child, part, former_entry(old.filter(|_| child.holds.rules), key), anchor, &at)
        })
    }

    fn rule(
        &mut self,
        rule: &Rule,
        ty: &str,
        inputs: &mut Inputs,
        has_old: bool,
        anchor: Option<&Anchor<'_>>,
        at: &Trail<'_>,
    ) -> ControlFlow<()> {
        let test = match rule.test() {
            Ok(test) => test,
            Err(_) if rule.source().rule().trim().is_empty() => return ControlFlow::Continue(()),
            Err(why) => {
                self.report.push(|| FieldError::invalid(at.path(), ty, format_args!("rule compile error: {why}")));
                return ControlFlow::Continue(());
            }
        };
        let is_transition = test.uses("oldSelf");
        if is_transition && !has_old && !rule.source().optional_old_self().is_true() {
            return ControlFlow::Continue(());
        }
        match test.evaluate(inputs, self.budget) {
            Ok(Value::Bool(true)) => ControlFlow::Continue(()),
            Ok(_) => {
                let forgiven = self.ratchets && !is_transition && anchor.is_some_and(Anchor::is_unchanged);
                self.fail(rule, ty, inputs, forgiven, at)
            }
            Err(error) => {
                self.report.push(|| FieldError::invalid(at.path(), ty, explain(&error, rule.label())));
                if matches!(error, EvalError::Failed(_)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            }
        }
    }

    fn fail(&mut self, rule: &Rule, ty: &str, inputs: &mut Inputs, forgiven: bool, at: &Trail<'_>) -> ControlFlow<()> {
        let computed = match rule.message().map(|message| message.evaluate(inputs, self.budget)) {
            Some(Err(exhausted @ (EvalError::CostLimit | EvalError::OutOfBudget))) => {
                let source = Quoted(rule.source().message_expression().get());
                let detail = match exhausted {
                    EvalError::CostLimit => {
                        format!("{NO_FURTHER} due to call cost exceeds limit for messageExpression: {source}")
                    }
                    _ => format!("messageExpression evaluation failed due to running out of cost budget, {NO_FURTHER}"),
                };
                // The rules that are left have not run, so this cannot be forgiven.
                self.report.push(|| FieldError::invalid(at.path(), ty, detail));
                return ControlFlow::Break(());
            }
            computed => computed.and_then(Result::ok).unwrap_or_default(),
        };
        let is_usable = |text: &&str| (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
        let error = || rule.failure(ty, at, computed.as_str().map(str::trim).filter(is_usable));
        match forgiven {
            true => self.report.warn_plainly(fmt::from_fn(|f| write!(f, "{}", error()))),
            false => self.report.push(error),
        }
        ControlFlow::Continue(())
    }
}

impl Anchor<'_> {
    fn is_unchanged(&self) -> bool {
        *self.is_unchanged.get_or_init(|| self.node.is_unchanged(self.new, self.old))
    }
}

fn explain(error: &EvalError, label: &str) -> String {
    match error {
        EvalError::OutOfBudget => error.to_string(),
        EvalError::CostLimit => format!("'{error}': {NO_FURTHER} due to call cost exceeds limit for rule: {label}"),
        EvalError::Failed(why) if why.starts_with("no such overload") => format!(
            "'{why}': call arguments did not match a supported operator, function or macro signature for rule: {label}"
        ),
        _ => format!("{error} evaluating rule: {label}"),
    }
}
