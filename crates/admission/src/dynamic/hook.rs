//! One admission webhook: whether to call it, the AdmissionReview, and what its answer means.

use std::fmt;
use std::time::{Duration, Instant};

use keelson_auth::{Credentials, Keyring};
use keelson_kinds::admissionregistration::environment::for_conditions;
use keelson_object::{Cause, Details, base64, json, names};
use keelson_registry::{Call, Registry, Webhook, new_uid};
use keelson_telemetry::metrics::{Counter, Family, Histogram};

use super::expression::Conditions;
use super::fails_open;
use super::lockout::{self, Home};
use super::matching::Criteria;
use super::request::{Request, Shown};
use crate::chain::operation_name;
use crate::prelude::*;

const V1: &str = "admission.k8s.io/v1";

static SECONDS: Family<Histogram, 4> = Family::bucketed(
    "apiserver_admission_webhook_admission_duration_seconds",
    ["name", "type", "operation", "rejected"],
    &[0.005, 0.025, 0.1, 0.5, 1.0, 2.5, 10.0, 25.0],
    "Seconds that an admission webhook took.",
);
static CALLS: Family<Counter, 5> = Family::new(
    "apiserver_admission_webhook_request_total",
    ["name", "type", "operation", "code", "rejected"],
    "Calls to admission webhooks.",
);
static REJECTIONS: Family<Counter, 5> = Family::new(
    "apiserver_admission_webhook_rejection_count",
    ["name", "type", "operation", "error_type", "rejection_code"],
    "Writes that an admission webhook stopped.",
);
static FAILED_OPEN: Family<Counter, 2> = Family::new(
    "apiserver_admission_webhook_fail_open_count",
    ["name", "type"],
    "Writes that passed although their webhook failed.",
);

/// Which call to a webhook it is, among those of one phase. Audit annotations are named after it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub round: u8,
    pub index: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "round_{}_index_{}", self.round, self.index)
    }
}

/// Why a webhook did not let a write pass.
enum Refusal {
    Denied(Status),
    Failed(String),
}

pub(super) struct Hook {
    /// The name of its configuration, and its place there.
    pub id: (Text, usize),
    pub name: Text,
    pub is_reinvocable: bool,
    may_patch: bool,
    fails_open: bool,
    has_side_effects: bool,
    timeout: Duration,
    /// The first version of AdmissionReview that both sides know.
    api_version: Option<String>,
    criteria: Criteria,
    conditions: Conditions,
    server: Webhook,
    home: Option<Home>,
    is_skipped: bool,
}

impl Hook {
    /// The webhooks of a configuration.
    pub fn all_of(
        configuration: &Object,
        registry: &Registry,
        keyring: &Keyring,
        may_patch: bool,
        skipped: &[String],
    ) -> Vec<Self> {
        let environment = for_conditions(registry.profile().minor(), false);
        let compile = |(place, settings): (usize, &Value)| {
            let mut versions = settings.at("admissionReviewVersions").items().iter().filter_map(Value::as_str);
            let version = versions.find(|version| matches!(*version, "v1" | "v1beta1"));
            let config = || View::of(settings.at("clientConfig"));
            let Credentials { identity, authorization } = keyring.for_authority(&Webhook::authority_of(config()));
            Self {
                id: (configuration.name().into(), place),
                name: settings.text_at("name").into(),
                is_reinvocable: settings.text_at("reinvocationPolicy") == "IfNeeded",
                may_patch,
                fails_open: fails_open(settings),
                has_side_effects: !matches!(settings.text_at("sideEffects"), "None" | "NoneOnDryRun"),
                timeout: Duration::from_secs(settings.at("timeoutSeconds").as_int().map_or(10, i64::unsigned_abs)),
                api_version: version.map(|version| format!("admission.k8s.io/{version}")),
                criteria: Criteria::of_webhook(settings),
                conditions: Conditions::new(&environment, settings),
                server: Webhook::new(registry, config(), identity).authorized(authorization),
                home: Home::of(configuration.name(), settings),
                is_skipped: lockout::is_named(skipped, configuration.name(), settings.text_at("name")),
            }
        };
        configuration.at("webhooks").items().iter().enumerate().map(compile).collect()
    }

    /// Warns, the first time, if it would block its own pods.
    pub async fn examine(&self, registry: &Registry) {
        if let Some(home) = self.home.as_ref().filter(|home| home.is_due()) {
            Box::pin(home.foresee(&self.criteria, registry)).await;
        }
    }

    fn phase(&self) -> &'static str {
        if self.may_patch { "mutation" } else { "validating" }
    }

    fn report_skip(&self, review: &Review<'_>, place: Place) {
        let (call, webhook) = (review.call, format!("{}/{}", self.id.0, self.name));
        tracing::warn!(
            "skipped the webhook {} for {} of {} {} in the namespace {} by {}",
            Quoted(&webhook),
            operation_name(review.operation),
            review.collection.resource().plural,
            Quoted(review.name),
            Quoted(&call.namespace),
            Quoted(&call.user.name),
        );
        call.trail.annotate(format_args!("skipped.{}.webhook.keelson/{place}", self.phase()), || webhook);
    }

    /// The write as this webhook wants to see it, if it does.
    pub async fn wants(
        &self,
        request: &Request<'_>,
        object: Option<&Object>,
        place: Place,
    ) -> Result<Option<Shown>, Status> {
        let Some(version) = self.criteria.select(request, object).await? else { return Ok(None) };
        // Before its conditions, which can fail closed too.
        if self.is_skipped {
            self.report_skip(&request.review, place);
            return Ok(None);
        }
        let shown = request.show(version, object).await.map_err(|why| Status::internal(why.message))?;
        match self.conditions.hold(request, &mut request.inputs(&shown)).await {
            Ok(hold) => Ok(hold.then_some(shown)),
            Err(_) if self.fails_open => Ok(None),
            Err(why) => Err(forbidden(&request.review, object, why)),
        }
    }

    /// Calls it. If it lets the write pass, this returns its JSON patch, which may be null or empty.
    pub async fn call(&self, request: &Request<'_>, shown: &Shown, place: Place) -> Result<Value, Status> {
        let (call, name) = (request.review.call, Quoted(&self.name));
        if call.dry_run && self.has_side_effects {
            return Err(Status::bad_request(format_args!("admission webhook {name} does not support dry run")));
        }
        let began = Instant::now();
        let outcome = self.ask(call, shown).await;
        self.measure(&request.review, began, outcome.as_ref().err());
        let why = match outcome {
            Ok(patch) => return Ok(patch),
            Err(Refusal::Denied(status)) => return Err(status),
            Err(Refusal::Failed(why)) => format!("failed calling webhook {name}: {why}"),
        };
        if !self.fails_open {
            tracing::warn!("Failed calling webhook, failing closed {}: {why}", self.name);
            if let Some(home) = &self.home {
                Box::pin(home.diagnose(&request.review, shown.object.as_ref(), &request.cluster.registry)).await;
            }
            return Err(Status::internal(why));
        }
        tracing::warn!("Failed calling webhook, failing open {}: {why}", self.name);
        // The client hears nothing of it, so it is an error that only the log has.
        tracing::error!("{why}");
        let phase = self.phase();
        call.trail
            .annotate(format_args!("failed-open.{phase}.webhook.admission.k8s.io/{place}"), || self.name.to_string());
        Ok(Value::Null)
    }

    async fn ask(&self, call: &Call, shown: &Shown) -> Result<Value, Refusal> {
        let response = self.exchange(shown).await.map_err(Refusal::Failed)?;
        response.at("warnings").items().iter().filter_map(Value::as_str).for_each(|warning| call.warn(warning));
        for (key, value) in response.at("auditAnnotations").as_map().into_iter().flatten() {
            let key = format!("{}/{key}", self.name);
            if let Some(value) = value.as_str().filter(|_| names::qualified_name(&key).is_empty()) {
                call.trail.annotate(key, || value.to_owned());
            }
        }
        if response.at("allowed").as_bool() != Some(true) {
            return Err(Refusal::Denied(denial(&self.name, response.at("status"))));
        }
        if self.may_patch { patch_of(&response).map_err(Refusal::Failed) } else { Ok(Value::Null) }
    }

    fn measure(&self, review: &Review<'_>, began: Instant, refusal: Option<&Refusal>) {
        let (step, phase) =
            if self.may_patch { ("Call mutating webhook", "admit") } else { ("Call validating webhook", "validating") };
        review.call.trail.step(step, began, &[("configuration", &self.id.0), ("webhook", &self.name)]);
        review.call.trail.excuse(began);
        let (code, error_type) = match refusal {
            None => (200, None),
            Some(Refusal::Denied(status)) => (status.code.min(600), Some("no_error")),
            Some(Refusal::Failed(_)) => (503, (!self.fails_open).then_some("calling_webhook_error")),
        };
        let (name, operation, code) = (self.name.as_str(), operation_name(review.operation), code.to_string());
        let rejected = if error_type.is_some() { "true" } else { "false" };
        SECONDS.with([name, phase, operation, rejected]).observe(began.elapsed().as_secs_f64());
        CALLS.with([name, phase, operation, &code, rejected]).inc();
        match (error_type, refusal) {
            (Some(error_type), _) => REJECTIONS.with([name, phase, operation, error_type, &code]).inc(),
            (None, Some(_)) => FAILED_OPEN.with([name, phase]).inc(),
            (None, None) => {}
        }
    }

    /// Sends the review, and returns the `response` of a well-formed answer.
    async fn exchange(&self, shown: &Shown) -> Result<Value, String> {
        let unknown =
            "could not create admission objects: webhook does not accept known AdmissionReview versions (v1, v1beta1)";
        let api_version = self.api_version.as_deref().ok_or(unknown)?;
        let (uid, mut request) = (new_uid(), shown.attributes.clone());
        request.insert("uid", uid.as_str());
        request.insert("object", shown.object.clone().map(Object::into_value));
        request.insert("oldObject", shown.old.clone().map(Object::into_value));
        let body = json::to_vec(&value!({"kind": "AdmissionReview", "apiVersion": api_version, "request": request}));
        let answer =
            self.server.post(body, self.timeout).await.map_err(|why| format!("failed to call webhook: {why}"))?;
        match flaw(&answer, api_version, &uid, self.may_patch) {
            Some(flaw) => Err(format!("received invalid webhook response: {flaw}")),
            None => Ok(answer.at("response").clone()),
        }
    }
}

/// What is wrong with an answer. One in v1beta1 need only have a response.
fn flaw(answer: &Value, api_version: &str, uid: &str, may_patch: bool) -> Option<String> {
    let response = answer.at("response");
    if response.as_map().is_none() {
        return Some("webhook response was absent".into());
    } else if api_version != V1 {
        return None;
    } else if response.text_at("uid") != uid {
        return Some(format!("expected response.uid={}, got {}", Quoted(uid), Quoted(response.text_at("uid"))));
    }
    let (stated, kind) = (answer.text_at("apiVersion"), answer.text_at("kind"));
    if (stated, kind) != (V1, "AdmissionReview") {
        return Some(format!("expected webhook response of {V1}, Kind=AdmissionReview, got {stated}, Kind={kind}"));
    }
    let has_patch = !response.at("patch").is_null() && response.at("patch").as_str() != Some("");
    let flaw = match (may_patch, has_patch, response.text_at("patchType")) {
        (_, false, "") | (true, true, "JSONPatch") => return None,
        (false, true, _) => "validating webhook may not return response.patch",
        (false, false, _) => "validating webhook may not return response.patchType",
        (true, true, "") => "webhook returned response.patch but not response.patchType",
        (true, false, _) => "webhook returned response.patchType but not response.patch",
        (true, true, other) => return Some(format!("unsupported patch type {}", Quoted(other))),
    };
    Some(flaw.into())
}

fn patch_of(response: &Value) -> Result<Value, String> {
    let undecodable = |why: &dyn std::fmt::Display| format!("received undecodable patch in webhook response: {why}");
    let encoded = match response.at("patch") {
        Value::Null => "",
        patch => patch.as_str().ok_or_else(|| undecodable(&"it is not a string"))?,
    };
    if encoded.is_empty() {
        return Ok(Value::Null);
    }
    let bytes = base64::decode(encoded).map_err(|why| undecodable(&why))?;
    let patch = json::parse(&bytes).map_err(|why| undecodable(&why))?;
    if patch.is_null() || patch.as_list().is_some() { Ok(patch) } else { Err(undecodable(&"it is not a list")) }
}

/// The refusal for the `status` of a response. It is a failure whatever code the webhook gave.
fn denial(name: &str, status: &Value) -> Status {
    let code = status.at("code").as_int().and_then(|code| u16::try_from(code).ok());
    let denied = format!("admission webhook {} denied the request", Quoted(name));
    let message = match [status.text_at("message"), status.text_at("reason")].into_iter().find(|why| !why.is_empty()) {
        Some(why) => format!("{denied}: {why}"),
        None => format!("{denied} without explanation"),
    };
    let code = code.filter(|code| (400..1000).contains(code)).unwrap_or(400);
    let (refusal, details) = (Status::new(code, status.text_at("reason"), message), status.at("details"));
    if details.is_null() {
        return refusal;
    }
    let cause = |cause: &Value| {
        let [reason, message, field] = ["reason", "message", "field"].map(|key| cause.text_at(key).to_owned());
        Cause { reason, message, field }
    };
    let [name, group, kind, uid] = ["name", "group", "kind", "uid"].map(|key| details.text_at(key).to_owned());
    let causes = details.at("causes").items().iter().map(cause).collect();
    let refusal = refusal.with_details(Details { name, group, kind, uid, causes, ..Details::default() });
    match details.at("retryAfterSeconds").as_int().and_then(|seconds| u32::try_from(seconds).ok()) {
        Some(seconds) => refusal.retry_after(seconds),
        None => refusal,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_v1_answer_must_echo_the_uid() {
        let answer = value!({"apiVersion": V1, "kind": "AdmissionReview", "response": {"uid": "a", "allowed": true}});
        assert_eq!(flaw(&answer, V1, "a", false), None);
        assert_eq!(flaw(&answer, V1, "b", false).unwrap(), r#"expected response.uid="b", got "a""#);
        assert_eq!(flaw(&answer, "admission.k8s.io/v1beta1", "b", false), None);
    }

    #[test]
    fn a_denial_never_has_a_code_of_success() {
        let codes = [200, -1, 70_000, 403].map(|code: i64| denial("w", &value!({"code": code})).code);
        assert_eq!(codes, [400, 400, 400, 403]);
    }
}
