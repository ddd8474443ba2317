//! What the CEL expressions of webhooks and admission policies can see.

use keelson_cel::{Environment, Shape, Type};

/// The environment of a match condition, with the libraries of Kubernetes 1.`minor`. Only a policy with a `paramKind`
/// has `params`. A policy's other expressions add `variables`, with [`Environment::composed`].
pub fn for_conditions(minor: u8, has_params: bool) -> Environment {
    for_messages(minor, has_params).authorizer()
}

/// The same without the authorizer, for a `messageExpression`.
pub fn for_messages(minor: u8, has_params: bool) -> Environment {
    let environment = Environment::new(minor.into())
        .variable("object", Type::Dyn)
        .variable("oldObject", Type::Dyn)
        .variable("namespaceObject", namespace())
        .variable("request", request());
    if has_params { environment.variable("params", Type::Dyn) } else { environment }
}

/// An object with some fields that are strings, and some others.
fn object<const N: usize>(name: &str, strings: &[&'static str], others: [(&'static str, Shape); N]) -> Shape {
    Shape::object(name, strings.iter().map(|field| (*field, Type::String.into())).chain(others))
}

fn request() -> Shape {
    let kind = object("kubernetes.GroupVersionKind", &["group", "version", "kind"], []);
    let resource = object("kubernetes.GroupVersionResource", &["group", "version", "resource"], []);
    let strings = Shape::list(Type::String);
    let user = object(
        "kubernetes.UserInfo",
        &["username", "uid"],
        [("groups", strings.clone()), ("extra", Shape::map(Type::String, strings))],
    );
    object(
        "kubernetes.AdmissionRequest",
        &["subResource", "requestSubResource", "name", "namespace", "operation"],
        [
            ("kind", kind.clone()),
            ("resource", resource.clone()),
            ("requestKind", kind),
            ("requestResource", resource),
            ("userInfo", user),
            ("dryRun", Type::Bool.into()),
            ("options", Type::Dyn.into()),
        ],
    )
}

fn namespace() -> Shape {
    let (labels, finalizers) = (Shape::map(Type::String, Type::String), Shape::list(Type::String));
    let metadata = object(
        "kubernetes.NamespaceMetadata",
        &["name", "generateName", "namespace", "UID", "resourceVersion"],
        [
            ("labels", labels.clone()),
            ("annotations", labels),
            ("creationTimestamp", Type::Timestamp.into()),
            ("deletionGracePeriodSeconds", Type::Int.into()),
            ("deletionTimestamp", Type::Timestamp.into()),
            ("generation", Type::Int.into()),
            ("finalizers", finalizers.clone()),
        ],
    );
    let condition = object(
        "kubernetes.NamespaceCondition",
        &["status", "type", "message", "reason"],
        [("lastTransitionTime", Type::Timestamp.into())],
    );
    let spec = object("kubernetes.NamespaceSpec", &[], [("finalizers", finalizers)]);
    let status = object("kubernetes.NamespaceStatus", &["phase"], [("conditions", Shape::list(condition))]);
    object("kubernetes.Namespace", &[], [("metadata", metadata), ("spec", spec), ("status", status)])
}
