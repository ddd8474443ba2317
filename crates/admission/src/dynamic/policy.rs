//! ValidatingAdmissionPolicy: expressions that judge a write, wherever a binding puts them in force.

use std::collections::BTreeMap;

use keelson_cel::{Budget, EvalError, Inputs};
use keelson_kinds::admissionregistration::environment::for_conditions;
use keelson_kinds::rules::to_selector;
use keelson_registry::Call;
use keelson_telemetry::metrics::{Counter, Family};

use super::configured::Configured;
use super::expression::{Conditions, Expression};
use super::matching::Criteria;
use super::request::{Cluster, Request, Shown};
use super::{GROUP, fails_open, is_review};
use crate::prelude::*;

/// What the validations of a policy and their messages may cost, for one binding and one parameter.
const BUDGET: u64 = 10_000_000;
const MAX_MESSAGE_BYTES: usize = 5 << 10;
const MAX_ANNOTATION_BYTES: usize = 10 << 10;

static CHECKS: Family<Counter, 4> = Family::new(
    "apiserver_validating_admission_policy_check_total",
    ["policy", "policy_binding", "error_type", "enforcement_action"],
    "Actions that were taken because a write failed a policy.",
);

struct Policies {
    cluster: Cluster,
    policies: Configured<Policy>,
    bindings: Configured<Binding>,
}

struct Policy {
    name: Text,
    fails_open: bool,
    param_kind: Value,
    criteria: Criteria,
    conditions: Conditions,
    validations: Vec<Validation>,
    audit_annotations: Vec<(Text, Expression)>,
}

struct Validation {
    check: Expression,
    message_expression: Option<Expression>,
    message: String,
    reason: Text,
}

struct Binding {
    name: Text,
    policy: Text,
    criteria: Criteria,
    param_ref: Value,
    denies: bool,
    warns: bool,
    audits: bool,
}

/// What a policy finds under one binding.
#[derive(Default)]
struct Findings {
    failures: Vec<Failure>,
    /// Keys and values for the audit log.
    annotations: Vec<(Text, String)>,
    /// Why an annotation has no value, which denies the write whatever the actions of the binding.
    faults: Vec<Failure>,
}

/// Why a write does not pass a policy.
struct Failure {
    /// The place of the validation.
    index: usize,
    /// Whether the policy could not be evaluated.
    is_error: bool,
    reason: Text,
    message: String,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { index: 0, is_error: true, reason: Text::new_static("Invalid"), message }
    }
}

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    Ok(Box::new(Policies {
        cluster: Cluster::new(surroundings)?,
        policies: Configured::new(&surroundings.registry, "validatingadmissionpolicies"),
        bindings: Configured::new(&surroundings.registry, "validatingadmissionpolicybindings"),
    }))
}

impl Plugin for Policies {
    /// No policy sees policies or bindings, so that a broken one can always be removed.
    fn handles(&self, review: &Review<'_>) -> bool {
        let resource = review.collection.resource();
        let is_policy = || resource.group == GROUP && resource.kind.contains("AdmissionPolicy");
        !(self.bindings.is_empty() || is_policy() || is_review(review))
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let (request, minor) = (Request { review, cluster: &self.cluster }, review.collection.profile().minor());
            let bindings = self.bindings.all(Binding::new).await?;
            // A denial does not cut short the warnings of the other policies.
            let mut verdict = Ok(());
            for policy in self.policies.all(|object| Policy::new(object, minor)).await? {
                let own: Vec<&Binding> =
                    bindings.iter().map(|bound| &**bound).filter(|bound| bound.policy == policy.name).collect();
                if !own.is_empty() {
                    verdict = verdict.and(policy.enforce(&own, &request, object).await);
                }
            }
            verdict
        })
    }
}

impl Policy {
    fn new(object: &Object, minor: u8) -> Self {
        let spec = object.at("spec");
        let mut environment = for_conditions(minor, !spec.at("paramKind").is_null());
        let conditions = Conditions::new(&environment, spec);
        for variable in spec.at("variables").items() {
            // One that does not compile fails the expressions that use it.
            environment.define(variable.text_at("name"), variable.text_at("expression")).ok();
        }
        let validation = |settings: &Value| {
            let given = |key| Some(settings.text_at(key).trim()).filter(|text| !text.is_empty());
            let check = Expression::new(&environment, settings.text_at("expression"));
            Validation {
                message_expression: given("messageExpression").map(|source| Expression::new(&environment, source)),
                message: given("message").map_or_else(|| format!("failed expression: {}", check.source), str::to_owned),
                reason: given("reason").unwrap_or("Invalid").into(),
                check,
            }
        };
        let annotation = |settings: &Value| {
            (settings.text_at("key").into(), Expression::new(&environment, settings.text_at("valueExpression")))
        };
        Self {
            audit_annotations: spec.at("auditAnnotations").items().iter().map(annotation).collect(),
            name: object.name().into(),
            fails_open: fails_open(spec),
            param_kind: spec.at("paramKind").clone(),
            criteria: Criteria::of_resources(spec.at("matchConstraints")),
            conditions,
            validations: spec.at("validations").items().iter().map(validation).collect(),
        }
    }

    /// Warns as the bindings say, and returns the first denial.
    async fn enforce(
        &self,
        bindings: &[&Binding],
        request: &Request<'_>,
        object: Option<&Object>,
    ) -> Result<(), Status> {
        let deny = |binding: Option<&Binding>, failure| Err(self.denial(binding, failure, request, object));
        // What keeps the policy from being evaluated denies the write, whatever the actions of the binding.
        let misconfigured = |binding: Option<&Binding>, why: String| {
            let part = if binding.is_some() { "binding" } else { "policy" };
            if self.fails_open { Ok(()) } else { deny(binding, format!("failed to configure {part}: {why}").into()) }
        };
        let (shown, source) = match self.prepare(request, object).await {
            Ok(Some(prepared)) => prepared,
            Ok(None) => return Ok(()),
            Err(why) => return misconfigured(None, why),
        };
        let (mut verdict, mut annotations) = (Ok(()), BTreeMap::<_, Vec<_>>::new());
        for &binding in bindings {
            match self.findings_under(binding, source.as_ref(), request, &shown, object).await {
                Err(why) => verdict = verdict.and(misconfigured(Some(binding), why)),
                Ok(findings) => {
                    findings.failures.iter().for_each(|failure| self.report(binding, failure, request.review.call));
                    let mut denials = findings.failures.into_iter().filter(|_| binding.denies).chain(findings.faults);
                    verdict = verdict.and(denials.next().map_or(Ok(()), |failure| deny(Some(binding), failure)));
                    for (key, value) in findings.annotations {
                        let values = annotations.entry(key).or_default();
                        values.extend((!values.contains(&value)).then_some(value));
                    }
                }
            }
        }
        for (key, values) in annotations {
            request.review.call.trail.annotate(format_args!("{}/{key}", self.name), || values.join(", "));
        }
        verdict
    }

    /// Takes the actions of a binding, other than denying.
    fn report(&self, binding: &Binding, failure: &Failure, call: &Call) {
        let actions = [("Deny", binding.denies), ("Warn", binding.warns), ("Audit", binding.audits)];
        let actions: Vec<_> = actions.into_iter().filter_map(|(action, taken)| taken.then_some(action)).collect();
        let error_type = if failure.is_error { "invalid_error" } else { "no_error" };
        for action in &actions {
            CHECKS.with([&self.name, &binding.name, error_type, &action.to_ascii_lowercase()]).inc();
        }
        if binding.warns {
            call.warn(format!("Validation failed for {}: {}", self.title(Some(binding)), failure.message));
        }
        if binding.audits {
            call.trail.annotate("validation.policy.admission.k8s.io/validation_failure", || {
                let described = value!([{
                    "message": (&failure.message), "policy": (&self.name), "binding": (&binding.name),
                    "expressionIndex": (failure.index as i64), "validationActions": actions,
                }]);
                described.to_string()
            });
        }
    }

    /// If the policy is about the write: the write as the policy sees it, and where the parameters are.
    async fn prepare(
        &self,
        request: &Request<'_>,
        object: Option<&Object>,
    ) -> Result<Option<(Shown, Option<Collection>)>, String> {
        let version = self.criteria.select(request, object).await.map_err(|why| why.message)?;
        let Some(version) = version else { return Ok(None) };
        let shown = request.show(version, object).await.map_err(|why| why.message)?;
        if self.param_kind.is_null() {
            return Ok(Some((shown, None)));
        }
        let (api_version, kind) = (self.param_kind.text_at("apiVersion"), self.param_kind.text_at("kind"));
        let catalog = request.cluster.registry.catalog();
        let is_named = |one: &&Collection| one.resource().kind == kind && one.resource().api_version == api_version;
        let source = catalog.collections().iter().find(is_named).ok_or_else(|| {
            let (group, version) = keelson_api::split_api_version(api_version);
            format!("failed to find resource referenced by paramKind: '{group}/{version}, Kind={kind}'")
        })?;
        Ok(Some((shown, Some(source.clone()))))
    }

    async fn findings_under(
        &self,
        binding: &Binding,
        source: Option<&Collection>,
        request: &Request<'_>,
        shown: &Shown,
        object: Option<&Object>,
    ) -> Result<Findings, String> {
        let mut findings = Findings::default();
        if binding.criteria.select(request, object).await.map_err(|why| why.message)?.is_none() {
            return Ok(findings);
        }
        let namespace = namespace_object(request).await.map_err(|why| why.message)?;
        for params in binding.params(source, &request.review.call.namespace).await.map_err(|why| why.message)? {
            let mut inputs = request.inputs(shown).bind("params", params);
            match self.conditions.hold(request, &mut inputs).await {
                Ok(true) => {
                    let mut inputs = inputs.bind("namespaceObject", namespace.clone());
                    findings.failures.extend(self.check(request, &mut inputs).await);
                    self.annotate(request, &mut inputs, &mut findings).await;
                }
                Ok(false) => {}
                Err(why) => findings.failures.extend(self.failure_to_judge(why)),
            }
        }
        Ok(findings)
    }

    async fn check(&self, request: &Request<'_>, inputs: &mut Inputs) -> Vec<Failure> {
        let (mut budget, mut failures) = (Budget::new(BUDGET), Vec::new());
        for (index, validation) in self.validations.iter().enumerate() {
            match validation.check.evaluate(request, inputs, &mut budget).await {
                Ok(Value::Bool(true)) => {}
                Ok(_) => failures.push(Failure { index, ..validation.failure(request, inputs, &mut budget).await }),
                Err(why) => {
                    failures.extend(self.failure_to_judge(why.to_string()).map(|failure| Failure { index, ..failure }));
                    if why == EvalError::OutOfBudget {
                        break;
                    }
                }
            }
        }
        failures
    }

    async fn annotate(&self, request: &Request<'_>, inputs: &mut Inputs, findings: &mut Findings) {
        let mut budget = Budget::new(BUDGET);
        for (key, expression) in &self.audit_annotations {
            match expression.evaluate(request, inputs, &mut budget).await {
                Ok(value) => {
                    let text = value.as_str().map(str::trim).filter(|text| !text.is_empty());
                    let kept = text.map(|text| text[..text.floor_char_boundary(MAX_ANNOTATION_BYTES)].to_owned());
                    findings.annotations.extend(kept.map(|text| (key.clone(), text)));
                }
                Err(why) => findings.faults.extend(self.failure_to_judge(why.to_string())),
            }
        }
    }

    fn failure_to_judge(&self, why: String) -> Option<Failure> {
        (!self.fails_open).then(|| why.into())
    }

    fn title(&self, binding: Option<&Binding>) -> String {
        let binding = binding.map(|binding| format!(" with binding '{}'", binding.name)).unwrap_or_default();
        format!("ValidatingAdmissionPolicy '{}'{binding}", self.name)
    }

    fn denial(
        &self,
        binding: Option<&Binding>,
        failure: Failure,
        request: &Request<'_>,
        object: Option<&Object>,
    ) -> Status {
        let message = format!("{} denied request: {}", self.title(binding), failure.message);
        let code = match failure.reason.as_str() {
            "Unauthorized" => 401,
            "Forbidden" => 403,
            "RequestEntityTooLarge" => 413,
            _ => 422,
        };
        let refusal = forbidden(&request.review, object, &message).with_cause("", &message, "");
        Status { code, reason: failure.reason, ..refusal }
    }
}

/// Null for an object of the whole cluster, a Namespace included.
async fn namespace_object(request: &Request<'_>) -> Result<Value, Status> {
    if request.review.call.namespace.is_empty() {
        return Ok(Value::Null);
    }
    let stored = request.stored_namespace().await?.map(|entry| entry.object()).transpose()?;
    Ok(stored.map(Object::into_value).into())
}

impl Validation {
    /// A `messageExpression` that fails, or gives anything but one short line, yields to the plain message.
    async fn failure(&self, request: &Request<'_>, inputs: &mut Inputs, budget: &mut Budget) -> Failure {
        let built = match &self.message_expression {
            Some(expression) => expression.evaluate(request, inputs, budget).await.unwrap_or_default(),
            None => Value::Null,
        };
        let is_usable = |line: &&str| (1..=MAX_MESSAGE_BYTES).contains(&line.len()) && !line.contains('\n');
        let message = built.as_str().map(str::trim).filter(is_usable).unwrap_or(&self.message).into();
        Failure { index: 0, is_error: false, reason: self.reason.clone(), message }
    }
}

impl Binding {
    fn new(object: &Object) -> Self {
        let spec = object.at("spec");
        let takes = |action| spec.at("validationActions").items().iter().any(|listed| listed.as_str() == Some(action));
        Self {
            name: object.name().into(),
            policy: spec.text_at("policyName").into(),
            criteria: Criteria::of_resources(spec.at("matchResources")),
            param_ref: spec.at("paramRef").clone(),
            denies: takes("Deny"),
            warns: takes("Warn"),
            audits: takes("Audit"),
        }
    }

    /// The values of `params`, for each of which the policy is evaluated once.
    async fn params(&self, source: Option<&Collection>, namespace_of_write: &str) -> Result<Vec<Value>, Status> {
        let reference = &self.param_ref;
        let Some(source) = source.filter(|_| !reference.is_null()) else { return Ok(vec![Value::Null]) };
        let namespace = match (source.resource().namespaced, reference.text_at("namespace"), namespace_of_write) {
            (false, "", _) => Ok(""),
            (false, ..) => Err("paramRef.namespace must not be provided for a cluster-scoped `paramKind`"),
            (true, "", "") => {
                Err("cannot use namespaced paramRef in policy binding that matches cluster-scoped resources")
            }
            (true, "", namespace) | (true, namespace, _) => Ok(namespace),
        };
        let namespace = namespace.map_err(Status::bad_request)?;
        let found = match reference.text_at("name") {
            "" => {
                let selector = to_selector(View::of(reference.at("selector"))).map_err(Status::bad_request)?;
                let mut entries = consult::entries(source, namespace).await?;
                entries.retain(|entry| selector.matches(|key| entry.label(key)));
                entries
            }
            name => consult::entry(source, namespace, name).await?.into_iter().collect(),
        };
        if found.is_empty() && reference.text_at("parameterNotFoundAction") == "Deny" {
            return Err(Status::bad_request("no params found for policy binding with `Deny` parameterNotFoundAction"));
        }
        found.iter().map(|entry| entry.object().map(Object::into_value)).collect()
    }
}
