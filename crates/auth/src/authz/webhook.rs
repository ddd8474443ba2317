//! Decisions that another service makes.

use std::time::Duration;

use futures_util::future::BoxFuture;
use keelson_cel::{Shape, Type};
use keelson_net::Reloader;
use keelson_object::selector::{FieldSelector, LabelSelector, Operator};
use keelson_object::{Value, value};

use super::{Attributes, Authorizer, Decision, Resource, Rights, Target, Verdict};
use crate::config_file::Field;
use crate::expression::{Expression, Scope, extra_shape};
use crate::webhook::{Cache, Endpoint, MAX_TIMEOUT};
use crate::{User, WebhookOptions};

/// Sends a SubjectAccessReview for each request that meets its conditions and has no recent answer.
pub struct Webhook {
    endpoint: Endpoint,
    options: WebhookOptions,
    answers: Cache<Verdict>,
    pub(super) name: String,
    pub(super) timeout: Duration,
    pub(super) on_failure: Decision,
    pub(super) conditions: Vec<Expression>,
}

impl Webhook {
    /// Reads the kubeconfig. The webhook is asked about everything, and has no opinion when it fails.
    pub fn load(options: &WebhookOptions, reloader: &Reloader) -> Result<Self, String> {
        Ok(Self {
            endpoint: Endpoint::load(&options.kubeconfig, reloader)?,
            options: options.clone(),
            answers: Cache::new(),
            name: "default".into(),
            timeout: MAX_TIMEOUT,
            on_failure: Decision::NoOpinion,
            conditions: Vec::new(),
        })
    }

    async fn decide(&self, spec: &Value) -> Result<Verdict, String> {
        // A condition that is false outweighs one that fails.
        let mut failure = Ok(());
        for condition in &self.conditions {
            match condition.holds(spec) {
                Ok(true) => {}
                Ok(false) => return Ok(Decision::NoOpinion.into()),
                Err(why) => failure = Err(format!("cannot evaluate a match condition: {why}")),
            }
        }
        failure?;
        self.answers.answer(spec, self.ask(spec)).await
    }

    async fn ask(&self, spec: &Value) -> Result<(Verdict, Duration), String> {
        let mut spec = spec.clone();
        drop_empty_fields(&mut spec);
        if let Some(spec) = spec.as_map_mut().filter(|_| self.options.version == "v1beta1")
            && let Some(groups) = spec.remove("groups")
        {
            spec.insert("group", groups);
        }
        let api_version = format!("authorization.k8s.io/{}", self.options.version);
        let review = value!({"kind": "SubjectAccessReview", "apiVersion": api_version, "metadata": {}, "spec": spec, "status": {"allowed": false}});
        let status = self.endpoint.review(&review, self.timeout).await?;
        let status = Field::root(&status);
        let (allowed, denied) = (status.at("allowed").switch(false)?, status.at("denied").switch(false)?);
        let decision = match (allowed, denied) {
            (_, true) => Decision::Deny,
            (true, false) => Decision::Allow,
            (false, false) => Decision::NoOpinion,
        };
        let mut verdict = Verdict::new(decision, status.at("reason").text()?.to_owned());
        if allowed && denied {
            verdict.error = Some("webhook subject access review returned both allowed and denied response".into());
        }
        Ok((verdict, if allowed { self.options.accepted_ttl } else { self.options.refused_ttl }))
    }
}

impl Authorizer for Webhook {
    fn authorize<'a>(&'a self, attributes: &'a Attributes<'a>) -> BoxFuture<'a, Verdict> {
        Box::pin(async move {
            self.decide(&spec(attributes)).await.unwrap_or_else(|why| {
                let error = format!("the authorization webhook {} failed: {why}", self.name);
                tracing::warn!("{}", error.escape_debug());
                Verdict { error: Some(error), ..self.on_failure.into() }
            })
        })
    }

    fn rights(&self, _: &User, _: &str) -> Rights {
        let errors = vec!["webhook authorizer does not support user rule resolution".into()];
        Rights { rules: Vec::new(), incomplete: true, errors }
    }
}

/// What match conditions see: a [`spec`].
pub(super) fn scope() -> Scope {
    let object = |name: &str, texts: &[&'static str], others: Vec<(&'static str, Shape)>| {
        let texts = texts.iter().map(|field| (*field, Shape::from(Type::String)));
        Shape::object(&format!("kubernetes.{name}"), texts.chain(others))
    };
    let selector = |name| {
        let requirement =
            object("SelectorRequirement", &["key", "operator"], vec![("values", Shape::list(Type::String))]);
        object(name, &["rawSelector"], vec![("requirements", Shape::list(requirement))])
    };
    let resource = object(
        "ResourceAttributes",
        &["namespace", "verb", "group", "version", "resource", "subresource", "name"],
        vec![
            ("fieldSelector", selector("FieldSelectorAttributes")),
            ("labelSelector", selector("LabelSelectorAttributes")),
        ],
    );
    let parts = vec![
        ("groups", Shape::list(Type::String)),
        ("extra", extra_shape()),
        ("resourceAttributes", resource),
        ("nonResourceAttributes", object("NonResourceAttributes", &["path", "verb"], Vec::new())),
    ];
    Scope::new("request", object("SubjectAccessReviewSpec", &["user", "uid"], parts))
}

/// The spec of a v1 review, with its empty strings and lists, which conditions may read.
fn spec(Attributes { user, verb, target }: &Attributes<'_>) -> Value {
    let (key, asked) = match target {
        Target::Path(path) => ("nonResourceAttributes", value!({"path": (*path), "verb": (*verb)})),
        Target::Resource(resource) => ("resourceAttributes", resource_attributes(verb, resource)),
    };
    let extra = user.to_user_info().at("extra").clone();
    value!({"user": (&user.name), "uid": (&user.uid), "groups": (user.groups.clone()), "extra": extra, key: asked})
}

/// A selector only narrows a request, so what cannot be parsed or expressed is safely left out.
fn resource_attributes(verb: &str, target: &Resource<'_>) -> Value {
    let fields = FieldSelector::parse(target.field_selector).into_iter().flat_map(|selector| selector.terms);
    let fields = fields.map(|term| {
        value!({"key": (term.field), "operator": (if term.equal { "In" } else { "NotIn" }), "values": [(term.value)]})
    });
    let labels = LabelSelector::parse(target.label_selector).ok();
    let labels = labels.iter().flat_map(LabelSelector::requirements).filter_map(|term| {
        let operator = match term.operator() {
            Operator::Equals | Operator::DoubleEquals | Operator::In => "In",
            Operator::NotEquals | Operator::NotIn => "NotIn",
            Operator::Exists => "Exists",
            Operator::DoesNotExist => "DoesNotExist",
            Operator::GreaterThan | Operator::LessThan => return None,
        };
        Some(value!({"key": (term.key()), "operator": operator, "values": (term.values().to_vec())}))
    });
    let Resource { namespace, group, version, resource, subresource, name, .. } = *target;
    let texts = [
        ("namespace", namespace),
        ("verb", verb),
        ("group", group),
        ("version", version),
        ("resource", resource),
        ("subresource", subresource),
        ("name", name),
    ];
    let selectors: [(_, Value); 2] = [("fieldSelector", fields.collect()), ("labelSelector", labels.collect())];
    let selectors = selectors.into_iter().filter(|(_, terms)| !terms.items().is_empty());
    let selectors = selectors.map(|(key, terms)| (key, value!({"requirements": terms})));
    Value::Map(texts.into_iter().map(|(key, text)| (key, Value::from(text))).chain(selectors).collect())
}

/// Go leaves these out of what it sends.
fn drop_empty_fields(value: &mut Value) {
    if let Some(fields) = value.as_map_mut() {
        fields.retain(|key, field| {
            if key != "extra" {
                drop_empty_fields(field);
            }
            field.as_str() != Some("")
                && field.as_list() != Some(&[])
                && field.as_map().is_none_or(|map| !map.is_empty())
        });
    } else if let Some(items) = value.as_list_mut() {
        items.iter_mut().for_each(drop_empty_fields);
    }
}
