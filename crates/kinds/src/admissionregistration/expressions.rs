//! The checks that compile the expressions of webhooks and policies.

use std::collections::HashSet;

use keelson_api::Profile;
use keelson_api::admissionregistration::v1::{MatchCondition, ValidatingAdmissionPolicySpec, Variable};
use keelson_cel::{CompileError, Environment, Program, Type};
use keelson_object::view::Seq;
use keelson_object::{FieldError, FieldErrorKind};

use super::environment::{for_conditions, for_messages};
use crate::prelude::*;

const MAX_CONDITIONS: usize = 64;
const MAX_AUDIT_EXPRESSION_BYTES: usize = 5 << 10;
#[rustfmt::skip]
const RESERVED_WORDS: &[&str] = &[
    "true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function", "if", "import",
    "let", "loop", "package", "namespace", "return", "var", "void", "while",
];

/// Compiles against the libraries of the previous version, so that the server can be rolled back. An expression that
/// is already stored gets the present ones.
pub(super) struct Compiler<'a> {
    stored: HashSet<&'a str>,
    /// The previous version's environment, and the present one's.
    environments: [Environment; 2],
}

impl<'a> Compiler<'a> {
    pub fn new(profile: &Profile, stored: impl Iterator<Item = Str<'a>>, build: impl Fn(u8) -> Environment) -> Self {
        let environments = [Profile::compatible_with(profile.minor()), profile.minor()].map(build);
        Self { stored: stored.map(|source| source.get().trim()).collect(), environments }
    }

    fn check(&self, at: Str<'_>, source: &str, results: &[Type], report: &mut Report) {
        let compiled = self.environments[usize::from(self.stored.contains(source.trim()))].compile(source);
        report_outcome(at, source, compiled, results, report);
    }

    fn define(&mut self, variable: Variable<'_>) -> Result<Program, CompileError> {
        let (name, source) = (variable.name().get(), variable.expression().get());
        let [previous, present] = self.environments.each_mut().map(|environment| environment.define(name, source));
        if self.stored.contains(source.trim()) { present } else { previous }
    }
}

/// With no `results`, any type will do.
fn report_outcome(
    at: Str<'_>,
    source: &str,
    compiled: Result<Program, CompileError>,
    results: &[Type],
    report: &mut Report,
) {
    match compiled {
        Ok(program) if results.is_empty() || results.contains(program.output_type()) => {}
        Ok(program) => {
            let names = results.iter().map(rules::cel_type_name).collect::<Vec<_>>().join(" ");
            let wanted = if results.len() == 1 { names } else { format!("one of [{names}]") };
            report.invalid_value(
                at,
                source,
                format_args!("must evaluate to {wanted} but got {}", rules::cel_type_name(program.output_type())),
            );
        }
        Err(error @ CompileError::Invalid(_)) => report.invalid_value(at, source, error),
        Err(error) => report.push(|| FieldError::new(FieldErrorKind::Internal, at.place(), error)),
    }
}

pub(super) fn match_conditions<'a>(
    conditions: Seq<'a, MatchCondition<'a>>,
    compiler: &Compiler<'_>,
    report: &mut Report,
) {
    rules::max_items(conditions, MAX_CONDITIONS, report);
    let mut seen = HashSet::new();
    for condition in conditions {
        match condition.expression().trim() {
            "" => report.required(condition.expression(), ""),
            source => compiler.check(condition.expression(), source, &[Type::Bool], report),
        }
        rules::required_name(condition.name(), names::qualified_name, report);
        if !condition.name().is_empty() {
            report.unique(&mut seen, condition.name().get(), condition.name());
        }
    }
}

fn sources(spec: ValidatingAdmissionPolicySpec<'_>) -> impl Iterator<Item = Str<'_>> {
    let conditions = spec.match_conditions().iter().map(MatchCondition::expression);
    let validations = spec.validations().iter().flat_map(|one| [one.expression(), one.message_expression()]);
    let annotations = spec.audit_annotations().iter().map(|one| one.value_expression());
    conditions.chain(validations).chain(annotations).chain(spec.variables().iter().map(Variable::expression))
}

/// Every expression of a policy.
pub(super) fn policy(
    spec: ValidatingAdmissionPolicySpec<'_>,
    old: Option<ValidatingAdmissionPolicySpec<'_>>,
    profile: &Profile,
    report: &mut Report,
) {
    let has_params = spec.param_kind().is_set();
    let compiler = |build: &dyn Fn(u8) -> Environment| Compiler::new(profile, old.into_iter().flat_map(sources), build);
    match_conditions(spec.match_conditions(), &compiler(&|minor| for_conditions(minor, has_params)), report);
    let [mut checks, mut messages] = [for_conditions, for_messages].map(|build| {
        compiler(&|minor| match spec.variables().is_empty() {
            true => build(minor, has_params),
            false => build(minor, has_params).composed(),
        })
    });
    for variable in spec.variables() {
        validate_variable_name(variable.name(), report);
        let source = variable.expression();
        if source.trim().is_empty() {
            report.required(source, "expression is not specified");
        } else {
            report_outcome(source, &source, checks.define(variable), &[], report);
            // Its faults were reported just above.
            _ = messages.define(variable);
        }
    }
    for validation in spec.validations() {
        let (source, message) = (validation.expression(), validation.message_expression());
        match source.trim() {
            "" => report.required(source, "expression is not specified"),
            _ => checks.check(source, &source, &[Type::Bool], report),
        }
        match message.trim() {
            "" if message.is_empty() => {}
            "" => report.invalid(message, "must be non-empty if specified"),
            _ => messages.check(message, &message, &[Type::String], report),
        }
    }
    for value in spec.audit_annotations().iter().map(|annotation| annotation.value_expression()) {
        match value.trim() {
            "" => report.required(value, "valueExpression is not specified"),
            source if source.len() > MAX_AUDIT_EXPRESSION_BYTES => {
                report.required(value, format_args!("must not exceed {MAX_AUDIT_EXPRESSION_BYTES} bytes in length"));
            }
            source => checks.check(value, source, &[Type::String, Type::Null], report),
        }
    }
}

fn validate_variable_name(name: Str<'_>, report: &mut Report) {
    if name.trim().is_empty() {
        report.required(name, "name is not specified");
    } else if !names::c_identifier(&name).is_empty() || RESERVED_WORDS.contains(&name.get()) {
        report.invalid(name, "must be a valid CEL identifier");
    }
}
