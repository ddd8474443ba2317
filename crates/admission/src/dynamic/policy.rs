//! ValidatingAdmissionPolicy: expressions that judge a write, wherever a binding puts them in force.

use keelson_cel::{Budget, EvalError, Inputs};
use keelson_kinds::admissionregistration::environment::for_conditions;
use keelson_kinds::rules::to_selector;

use super::configured::Configured;
use super::expression::{Conditions, Expression};
use super::matching::Criteria;
use super::request::{Cluster, Request, Shown};
use super::{GROUP, fails_open, is_review};
use crate::prelude::*;

/// What the validations of a policy and their messages may cost, for one binding and one parameter.
const BUDGET: u64 = 10_000_000;
const MAX_MESSAGE_BYTES: usize = 5 << 10;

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
}

/// Why a write does not pass a policy.
struct Failure {
    reason: Text,
    message: String,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { reason: Text::new_static("Invalid"), message }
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
        Self {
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
        let mut verdict = Ok(());
        for &binding in bindings {
            match self.failures_under(binding, source.as_ref(), request, &shown, object).await {
                Err(why) => verdict = verdict.and(misconfigured(Some(binding), why)),
                Ok(failures) => {
                    for failure in failures {
                        if binding.warns {
                            let (title, message) = (self.title(Some(binding)), &failure.message);
                            request.review.call.warn(format!("Validation failed for {title}: {message}"));
                        }
                        if binding.denies && verdict.is_ok() {
                            verdict = deny(Some(binding), failure);
                        }
                    }
                }
            }
        }
        verdict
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

    async fn failures_under(
        &self,
        binding: &Binding,
        source: Option<&Collection>,
        request: &Request<'_>,
        shown: &Shown,
        object: Option<&Object>,
    ) -> Result<Vec<Failure>, String> {
        let mut failures = Vec::new();
        if binding.criteria.select(request, object).await.map_err(|why| why.message)?.is_none() {
            return Ok(failures);
        }
        let namespace = namespace_object(request).await.map_err(|why| why.message)?;
        for params in binding.params(source, &request.review.call.namespace).await.map_err(|why| why.message)? {
            let mut inputs = request.inputs(shown).bind("params", params);
            match self.conditions.hold(request, &mut inputs).await {
                Ok(true) => {
                    failures.extend(self.check(request, inputs.bind("namespaceObject", namespace.clone())).await)
                }
                Ok(false) => {}
                Err(why) => failures.extend(self.failure_to_judge(why)),
            }
        }
        Ok(failures)
    }

    async fn check(&self, request: &Request<'_>, mut inputs: Inputs) -> Vec<Failure> {
        let (mut budget, mut failures) = (Budget::new(BUDGET), Vec::new());
        for validation in &self.validations {
            match validation.check.evaluate(request, &mut inputs, &mut budget).await {
                Ok(Value::Bool(true)) => {}
                Ok(_) => failures.push(validation.failure(request, &mut inputs, &mut budget).await),
                Err(why) => {
                    failures.extend(self.failure_to_judge(why.to_string()));
                    if why == EvalError::OutOfBudget {
                        break;
                    }
                }
            }
        }
        failures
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
        Failure { reason: self.reason.clone(), message }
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
