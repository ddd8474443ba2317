//! A write as webhooks and expressions are shown it.

use std::sync::Arc;

use keelson_auth::authz::{self, Attributes, Authorization, Target};
use keelson_cel::{Decision, Inputs, Question};
use keelson_kinds::{Resource, User};
use keelson_object::Map;
use keelson_registry::{Entry, Registry};

use crate::prelude::*;

/// What judging a write takes besides the write.
pub(super) struct Cluster {
    pub registry: Registry,
    namespaces: Collection,
    authorization: Arc<Authorization>,
}

impl Cluster {
    pub fn new(Surroundings { registry, authorization, .. }: &Surroundings) -> Result<Self, Status> {
        let namespaces = registry.collection("v1", "namespaces")?;
        Ok(Self { registry: registry.clone(), namespaces, authorization: authorization.clone() })
    }
}

pub(super) struct Request<'a> {
    pub review: Review<'a>,
    pub cluster: &'a Cluster,
}

/// A write in the version that a rule asked for.
pub(super) struct Shown {
    pub version: Collection,
    pub object: Option<Object>,
    pub old: Option<Object>,
    /// An AdmissionRequest without its UID and objects.
    pub attributes: Map,
}

impl Request<'_> {
    pub fn operation(&self) -> &'static str {
        crate::chain::operation_name(self.review.operation)
    }

    /// The deletion of a collection names no object.
    fn name(&self) -> &str {
        if self.review.call.in_bulk { "" } else { self.review.name }
    }

    /// A Namespace counts as being in itself.
    fn namespace(&self) -> &str {
        if is_about(&self.review, "namespaces") { self.review.name } else { &self.review.call.namespace }
    }

    /// The namespace of the write, if it has one.
    pub async fn stored_namespace(&self) -> Result<Option<Arc<Entry>>, Status> {
        let (namespaces, name) = (&self.cluster.namespaces, self.namespace());
        if name.is_empty() {
            return Ok(None);
        }
        let found = consult::entry(namespaces, "", name).await?;
        found.ok_or_else(|| Status::not_found(namespaces.resource().name(), name)).map(Some)
    }

    /// The type of the objects in a version. The body of a subresource, such as a Scale, is the same in all.
    pub fn subject_in<'b>(&'b self, version: &'b Collection) -> &'b Resource {
        if self.is_of_own_kind() { version.resource() } else { self.review.subject }
    }

    fn is_of_own_kind(&self) -> bool {
        let (own, subject) = (self.review.collection.resource(), self.review.subject);
        own.kind == subject.kind && own.api_version == subject.api_version
    }

    /// An object of the write, taken from one version to another.
    pub async fn convert(&self, mut object: Object, from: &Collection, to: &Collection) -> Result<Object, Status> {
        let (source, target) = (self.subject_in(from), self.subject_in(to));
        if object.type_meta().kind().is_empty() {
            object.set_type(&source.api_version, &source.kind);
        }
        if source.api_version == target.api_version { Ok(object) } else { to.convert_one(object).await }
    }

    pub async fn show(&self, version: Collection, object: Option<&Object>) -> Result<Shown, Status> {
        let mut objects = [object.cloned(), self.review.old.cloned()];
        for slot in &mut objects {
            if let Some(object) = slot.take() {
                *slot = Some(self.convert(object, self.review.collection, &version).await?);
            }
        }
        let [object, old] = objects;
        Ok(Shown { attributes: self.attributes(&version), version, object, old })
    }

    fn attributes(&self, version: &Collection) -> Map {
        let Review { call, collection, subject, .. } = self.review;
        let kind = |of: &Resource| value!({"group": (&of.group), "version": (&of.version), "kind": (&of.kind)});
        let resource =
            |of: &Resource| value!({"group": (&of.group), "version": (&of.version), "resource": (&of.plural)});
        let mut user = call.user.to_user_info();
        if let Some(members) = user.as_map_mut() {
            members.retain(|_, member| !is_blank(member));
        }
        let members = [
            ("kind", kind(self.subject_in(version))),
            ("resource", resource(version.resource())),
            ("subResource", call.subresource.as_str().into()),
            ("requestKind", kind(subject)),
            ("requestResource", resource(collection.resource())),
            ("requestSubResource", call.subresource.as_str().into()),
            ("name", self.name().into()),
            ("namespace", self.namespace().into()),
            ("operation", self.operation().into()),
            ("userInfo", user),
            ("dryRun", call.dry_run.into()),
            ("options", self.options()),
        ];
        members.into_iter().filter(|(_, member)| member.as_str() != Some("")).collect()
    }

    /// The options of a patch are shown as those of the create or the update that it amounts to.
    fn options(&self) -> Value {
        let kind = match self.review.operation {
            Operation::Create => "CreateOptions",
            Operation::Update => "UpdateOptions",
            Operation::Delete => "DeleteOptions",
            Operation::Connect => return Value::Null,
        };
        let given = self.review.call.options.as_map().into_iter().flatten();
        let kept = given.filter(|(key, _)| !matches!(key.as_str(), "force" | "kind" | "apiVersion"));
        let mut options: Map = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
        options.insert("kind", kind);
        options.insert("apiVersion", "meta.k8s.io/v1");
        options.into()
    }

    /// The variables of an expression, with no `params` and a null `namespaceObject`.
    pub fn inputs(&self, shown: &Shown) -> Inputs {
        let own = self.review.collection.resource();
        let resource = keelson_cel::Resource {
            group: own.group.clone(),
            resource: own.plural.clone(),
            subresource: self.review.call.subresource.clone(),
            namespace: self.namespace().into(),
            name: self.name().into(),
            ..Default::default()
        };
        Inputs::new()
            .bind("object", shown.object.clone().map(Object::into_value))
            .bind("oldObject", shown.old.clone().map(Object::into_value))
            .bind("request", shown.attributes.clone())
            .bind("namespaceObject", Value::Null)
            .authorizer(resource)
    }

    /// Answers what an expression asks the authorizer.
    pub async fn decide(&self, question: Question) -> Decision {
        let account = question.service_account.as_ref().map(|(namespace, name)| {
            let groups = ["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")];
            User::new(format!("system:serviceaccount:{namespace}:{name}"), groups)
        });
        let target = question.resource.as_ref().map_or(Target::Path(&question.path), |asked| {
            Target::Resource(authz::Resource {
                group: &asked.group,
                version: "*",
                resource: &asked.resource,
                subresource: &asked.subresource,
                namespace: &asked.namespace,
                name: &asked.name,
                label_selector: &asked.label_selector,
                field_selector: &asked.field_selector,
            })
        });
        let user = account.as_ref().unwrap_or(&self.review.call.user);
        let verdict = self.cluster.authorization.authorize(&Attributes { user, verb: &question.verb, target }).await;
        Decision { allowed: verdict.is_allowed(), reason: verdict.reason.into_owned(), error: verdict.error }
    }
}

fn is_blank(value: &Value) -> bool {
    value.as_str() == Some("")
        || value.as_list().is_some_and(<[_]>::is_empty)
        || value.as_map().is_some_and(Map::is_empty)
}
