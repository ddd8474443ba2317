//! The access reviews, by which a client asks what a user may do.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use keelson_api::Object;
use keelson_api::authorization::v1::{
    FieldSelectorAttributes, LabelSelectorAttributes, SelfSubjectRulesReview, SelfSubjectRulesReviewMut,
    SubjectAccessReview, SubjectAccessReviewMut, SubjectAccessReviewSpec,
};
use keelson_object::selector::{FieldSelector, LabelSelector, Term};
use keelson_object::view::View;
use keelson_object::{Status, Text, Value, value};
use keelson_registry::seams::Action;
use keelson_registry::{Answer, Call, Collection, Registry};

use super::{Attributes, Authorization, Decision, Resource, Rule, Target};
use crate::User;

/// Makes the registry answer all four kinds of review.
pub fn serve_reviews(registry: &Registry, authorization: &Arc<Authorization>) -> Result<(), Status> {
    let collection = |plural| registry.collection("authorization.k8s.io/v1", plural);
    for (plural, of_caller) in
        [("subjectaccessreviews", false), ("localsubjectaccessreviews", false), ("selfsubjectaccessreviews", true)]
    {
        collection(plural)?.act_with("", Arc::new(AccessReview { authorization: authorization.clone(), of_caller }));
    }
    collection("selfsubjectrulesreviews")?.act_with("", Arc::new(RulesReview(authorization.clone())));
    Ok(())
}

struct AccessReview {
    authorization: Arc<Authorization>,
    of_caller: bool,
}

impl Action for AccessReview {
    fn run<'a>(&'a self, _: &'a Collection, call: &'a Call, mut body: Object) -> BoxFuture<'a, Result<Answer, Status>> {
        Box::pin(async move {
            let user = if self.of_caller { call.user.clone() } else { Arc::new(subject(spec(&body))) };
            let mut errors = Vec::new();
            let selectors = {
                let asked = spec(&body).resource_attributes().or_zero();
                let (field, label) = (
                    field_selector(asked.field_selector().or_zero()),
                    label_selector(asked.label_selector().or_zero()),
                );
                errors.extend([field.complaint("field"), label.complaint("label")].into_iter().flatten());
                [label.usable, field.usable]
            };
            let (verb, target) = question(spec(&body), &selectors);
            let verdict = self.authorization.authorize(&Attributes { user: &user, verb, target }).await;
            let mut review: SubjectAccessReviewMut<'_> = body.edit();
            let mut status = review.status();
            status.allowed().set(verdict.is_allowed());
            status.denied().set(verdict.decision == Decision::Deny);
            status.reason().set(&*verdict.reason);
            status
                .evaluation_error()
                .set(verdict.error.map(|why| why.to_string()).into_iter().chain(errors).collect::<Vec<_>>().join("; "));
            Ok(Answer::Computed(body))
        })
    }
}

fn spec(review: &Object) -> SubjectAccessReviewSpec<'_> {
    review.view::<SubjectAccessReview<'_>>().spec()
}

fn subject(spec: SubjectAccessReviewSpec<'_>) -> User {
    let extra =
        spec.extra().iter().map(|(key, values)| (key.into(), values.iter().map(Text::from).collect())).collect();
    User { uid: spec.uid().into(), extra, ..User::new(spec.user(), spec.groups()) }
}

fn question<'a>(
    spec: SubjectAccessReviewSpec<'a>,
    [label_selector, field_selector]: &'a [String; 2],
) -> (&'a str, Target<'a>) {
    let Some(asked) = spec.resource_attributes().some() else {
        let asked = spec.non_resource_attributes().or_zero();
        return (asked.verb().get(), Target::Path(asked.path().get()));
    };
    let target = Resource {
        group: asked.group().get(),
        version: Some(asked.version().get()).filter(|version| !version.is_empty()).unwrap_or("*"),
        resource: asked.resource().get(),
        subresource: asked.subresource().get(),
        namespace: asked.namespace().get(),
        name: asked.name().get(),
        label_selector,
        field_selector,
    };
    (asked.verb().get(), Target::Resource(target))
}

/// A selector only narrows a request, so what cannot be understood of it is safely left out.
struct Understood {
    usable: String,
    is_whole: bool,
}

impl Understood {
    fn raw(text: &str, is_valid: bool) -> Self {
        Self { usable: if is_valid { text } else { "" }.into(), is_whole: is_valid }
    }

    fn requirements(all: Vec<Option<String>>) -> Self {
        Self {
            is_whole: all.iter().all(Option::is_some),
            usable: all.into_iter().flatten().collect::<Vec<_>>().join(","),
        }
    }

    fn complaint(&self, kind: &str) -> Option<String> {
        let extent = if self.usable.is_empty() { "ignored" } else { "partially ignored" };
        (!self.is_whole).then(|| format!("spec.resourceAttributes.{kind}Selector {extent} due to parse error"))
    }
}

fn label_selector(asked: LabelSelectorAttributes<'_>) -> Understood {
    if !asked.raw_selector().is_empty() {
        return Understood::raw(&asked.raw_selector(), LabelSelector::parse(&asked.raw_selector()).is_ok());
    }
    let understand = |requirement: &Value| {
        let selector = value!({"matchExpressions": [requirement]});
        keelson_kinds::rules::to_selector(View::of(&selector)).ok().map(|selector| selector.to_string())
    };
    Understood::requirements(asked.requirements().as_value().items().iter().map(understand).collect())
}

fn field_selector(asked: FieldSelectorAttributes<'_>) -> Understood {
    if !asked.raw_selector().is_empty() {
        return Understood::raw(&asked.raw_selector(), FieldSelector::parse(&asked.raw_selector()).is_ok());
    }
    let terms = asked.requirements().iter().map(|term| {
        (term.values().len() == 1 && matches!(term.operator().get(), "In" | "NotIn")).then(|| {
            let term = Term {
                field: term.key().into(),
                value: term.values().values().collect(),
                equal: term.operator() == "In",
            };
            FieldSelector { terms: vec![term] }.to_string()
        })
    });
    Understood::requirements(terms.collect())
}

struct RulesReview(Arc<Authorization>);

impl Action for RulesReview {
    fn run<'a>(&'a self, _: &'a Collection, call: &'a Call, body: Object) -> BoxFuture<'a, Result<Answer, Status>> {
        Box::pin(async move {
            let namespace = body.view::<SelfSubjectRulesReview<'_>>().spec().namespace().get();
            if namespace.is_empty() {
                return Err(Status::bad_request("no namespace on request"));
            }
            let rights = self.0.rights(&call.user, namespace);
            let listed = |wanted: fn(&Rule) -> bool| {
                rights.rules.iter().filter(|rule| wanted(rule)).map(Rule::document).collect::<Value>()
            };
            let mut answer = Object::blank(body.as_map().and_then(|map| map.struct_type()));
            answer.set_type(&body.type_meta().api_version(), &body.type_meta().kind());
            let mut review: SelfSubjectRulesReviewMut<'_> = answer.edit();
            let mut status = review.status();
            status.resource_rules().set_value(listed(|rule| !rule.resources.is_empty()));
            status.non_resource_rules().set_value(listed(|rule| !rule.urls.is_empty()));
            status.incomplete().set(rights.incomplete);
            status.evaluation_error().set(Status::aggregate(&rights.errors));
            Ok(Answer::Computed(answer))
        })
    }
}
