//! The CEL rules of a schema compile, and cannot cost too much.

use std::cell::{LazyCell, OnceCell};
use std::cmp::Reverse;
use std::collections::HashSet;

use keelson_api::apiextensions::v1::{JSONSchemaProps, ValidationRule};
use keelson_cel::Shape;
use keelson_object::view::{Located, Place, Report, Str, View};
use keelson_object::{FieldError, FieldErrorKind, Value};

use super::schema::visit_all;
use super::structural::unsupported;
use crate::field_path;
use crate::schema::rules::{compile_message, compile_test};

const MAX_EXPRESSION_COST: u64 = 10_000_000;
const MAX_SCHEMA_COST: u64 = 100_000_000;
const MAX_REQUEST_BYTES: u64 = 3 << 20;
/// A schema that costs too much names this many of its expressions, if each has a hundredth of the limit.
const CULPRITS: usize = 4;
const REASONS: &[&str] = &["FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired"];

/// What can be said of a schema's rules without compiling them.
pub fn validate_texts(schema: JSONSchemaProps<'_>, report: &mut Report) {
    let can_be_followed = LazyCell::new(|| unsupported(schema).is_none());
    for rule in schema.x_kubernetes_validations() {
        validate_text(rule, report);
        if field_path::resolve(schema, &rule.field_path(), true).is_err() && *can_be_followed {
            report.invalid(rule.field_path(), "must be a valid path");
        }
    }
}

fn validate_text(rule: ValidationRule<'_>, report: &mut Report) {
    const BLANK: &str = "must be non-empty if specified";
    const BROKEN: &str = "must not contain line breaks";
    let is_blank = |text: Str<'_>| !text.is_empty() && text.trim().is_empty();
    let is_broken = |text: &str| text.contains(['\n', '\r']);
    let (message, path) = (rule.message(), rule.field_path());
    if rule.rule().trim().is_empty() {
        report.required(rule.rule(), "rule is not specified");
    } else if is_blank(message) {
        report.invalid(message, BLANK);
    } else if is_broken(message.trim()) {
        report.invalid(message, BROKEN);
    } else if is_broken(rule.rule().trim()) && message.is_empty() {
        report.required(message, "message must be specified if rule contains line breaks");
    }
    if is_blank(rule.message_expression()) {
        report.required(rule.message_expression(), format_args!("messageExpression {BLANK}"));
    }
    report.check(rule.reason(), |reason, report| {
        report.one_of(reason, REASONS);
    });
    if is_blank(path) {
        report.invalid(path, BLANK);
    }
    if is_broken(&path) {
        report.invalid(path, BROKEN);
    }
}

/// Where in a schema some rules stand.
#[derive(Clone, Copy)]
pub struct Site<'a, 's> {
    pub shape: Option<&'s Shape>,
    pub occurrences: Option<u64>,
    pub unkeyed_list: Option<Place<'a>>,
}

/// Compiles the expressions of one definition.
pub struct Expressions<'a> {
    old_schemas: Vec<JSONSchemaProps<'a>>,
    old_expressions: OnceCell<HashSet<&'a str>>,
    minor: u8,
    /// Of the schema that is being checked.
    total_cost: u64,
    costliest: Vec<(u64, String)>,
}

impl<'a> Expressions<'a> {
    pub fn new(old_schemas: Vec<JSONSchemaProps<'a>>, minor: u8) -> Self {
        Self { old_schemas, old_expressions: OnceCell::new(), minor, total_cost: 0, costliest: Vec::new() }
    }

    /// A new expression may use only what the release before has too, so that the server can be rolled back.
    fn libraries_for(&self, expression: Str<'_>) -> u8 {
        let stored = self.old_expressions.get_or_init(|| {
            let mut stored = HashSet::new();
            for root in &self.old_schemas {
                visit_all(JSONSchemaProps::of(root.as_value()), &mut |schema| {
                    let rules = schema.x_kubernetes_validations().iter();
                    stored.extend(rules.flat_map(|rule| [rule.rule().get(), rule.message_expression().get()]));
                });
            }
            stored
        });
        if stored.contains(expression.get()) { self.minor } else { keelson_api::Profile::compatible_with(self.minor) }
    }

    pub fn compile(&mut self, schema: JSONSchemaProps<'_>, site: Site<'_, '_>, report: &mut Report) {
        let rules = schema.x_kubernetes_validations();
        match site.shape {
            Some(shape) => rules.iter().for_each(|rule| self.rule(rule, shape, site, report)),
            None if rules.is_empty() => {}
            None => report.push(|| {
                let why = "internal error: failed to construct type information for x-kubernetes-validations rules: \
                           unable to convert structural schema to CEL declarations";
                FieldError::new(FieldErrorKind::Internal, rules.place(), why)
            }),
        }
    }

    fn rule(&mut self, rule: ValidationRule<'_>, shape: &Shape, site: Site<'_, '_>, report: &mut Report) {
        let test = compile_test(rule, shape, self.libraries_for(rule.rule()));
        match &test {
            Err(why) => refuse(rule, rule.rule(), why, report),
            Ok(test) => {
                let occurrences = site.occurrences.unwrap_or(MAX_REQUEST_BYTES / (shape.min_json_bytes() + 1));
                self.charge(rule.rule(), "rule", test.estimated_cost().saturating_mul(occurrences), report);
                let source = rule.message_expression();
                match (!source.is_empty()).then(|| compile_message(rule, shape, self.libraries_for(source))) {
                    Some(Ok(message)) => self.charge(source, "messageExpression", message.estimated_cost(), report),
                    Some(Err(why)) => refuse(rule, source, &why, report),
                    None => {}
                }
            }
        }
        match (test.is_ok_and(|test| test.uses("oldSelf")), site.unkeyed_list) {
            (true, Some(list)) => report.invalid(
                rule.rule(),
                format_args!("oldSelf cannot be used on the uncorrelatable portion of the schema within {list}"),
            ),
            (false, _) if rule.optional_old_self().is_set() => {
                report.invalid(rule.optional_old_self(), "may not be set if oldSelf is not used in rule");
            }
            _ => {}
        }
    }

    fn charge(&mut self, source: Str<'_>, what: &str, cost: u64, report: &mut Report) {
        if cost > MAX_EXPRESSION_COST {
            report.forbidden(source, excess(&format!("estimated {what} cost"), cost, MAX_EXPRESSION_COST));
        }
        self.total_cost = self.total_cost.saturating_add(cost);
        if cost >= MAX_SCHEMA_COST / 100 && self.costliest.get(CULPRITS - 1).is_none_or(|least| cost > least.0) {
            self.costliest.push((cost, source.place().to_string()));
            self.costliest.sort_by_key(|(cost, _)| Reverse(*cost));
            self.costliest.truncate(CULPRITS);
        }
    }

    /// Ends one schema.
    pub fn check_total(&mut self, root: Place<'_>, report: &mut Report) {
        let (total, costliest) = (std::mem::take(&mut self.total_cost), std::mem::take(&mut self.costliest));
        if total > MAX_SCHEMA_COST {
            for (_, path) in costliest {
                let detail =
                    "contributed to estimated rule cost total exceeding cost limit for entire OpenAPIv3 schema";
                report.push(|| FieldError::new(FieldErrorKind::Forbidden, path, detail));
            }
            let what = "x-kubernetes-validations estimated rule cost total for entire OpenAPIv3 schema";
            report.forbidden(root, excess(what, total, MAX_SCHEMA_COST));
        }
    }
}

fn excess(what: &str, cost: u64, limit: u64) -> String {
    let factor = match cost as f64 / limit as f64 {
        factor if factor > 100.0 => "more than 100".into(),
        factor @ ..1.5 => format!("{factor:.6}"),
        factor => format!("{factor:.1}"),
    };
    format!(
        "{what} exceeds budget by factor of {factor}x (try simplifying the rule, or adding maxItems, maxProperties, and \
         maxLength where arrays, maps, and strings are declared)"
    )
}

/// The message shows the whole rule, in the reference's internal form.
fn refuse(rule: ValidationRule<'_>, source: Str<'_>, why: &str, report: &mut Report) {
    report.push(|| {
        let shown = format!(
            "{{\"Rule\":{},\"Message\":{},\"MessageExpression\":{},\"Reason\":{},\"FieldPath\":{},\"OptionalOldSelf\":{}}}",
            Value::from(rule.rule()),
            Value::from(rule.message()),
            Value::from(rule.message_expression()),
            rule.reason().as_value(),
            Value::from(rule.field_path()),
            rule.optional_old_self().as_value(),
        );
        FieldError { shown: Some(shown), ..FieldError::new(FieldErrorKind::Invalid, source.place(), why) }
    });
}
