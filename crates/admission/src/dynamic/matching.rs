//! Which writes a webhook, a policy or a binding is about.

use keelson_kinds::rules::to_selector;
use keelson_object::selector::LabelSelector;

use super::request::Request;
use crate::prelude::*;

/// Rules and selectors.
pub(super) struct Criteria {
    /// `None` matches every resource.
    rules: Option<Value>,
    excluded: Value,
    is_exact: bool,
    namespaces: Result<LabelSelector, String>,
    objects: Result<LabelSelector, String>,
}

/// What a rule is held against.
#[derive(Clone, Copy)]
struct Address<'a> {
    operation: &'a str,
    group: &'a str,
    version: &'a str,
    resource: &'a str,
    subresource: &'a str,
    name: &'a str,
    namespaced: bool,
}

/// The creation of some pod.
const POD: Address<'_> = Address {
    operation: "CREATE",
    group: "",
    version: "v1",
    resource: "pods",
    subresource: "",
    name: "p",
    namespaced: true,
};

impl Criteria {
    /// Those of a webhook, which matches nothing if it has no rules.
    pub fn of_webhook(webhook: &Value) -> Self {
        Self { rules: Some(webhook.at("rules").clone()), ..Self::of_resources(webhook) }
    }

    /// Those of a MatchResources, which matches every resource if it has no rules.
    pub fn of_resources(settings: &Value) -> Self {
        let selector = |key| to_selector(View::of(settings.at(key)));
        Self {
            rules: Some(settings.at("resourceRules")).filter(|rules| !rules.items().is_empty()).cloned(),
            excluded: settings.at("excludeResourceRules").clone(),
            is_exact: settings.text_at("matchPolicy") == "Exact",
            namespaces: selector("namespaceSelector"),
            objects: selector("objectSelector"),
        }
    }

    /// The version of the resource in which the write matches, if it does.
    pub async fn select(&self, request: &Request<'_>, object: Option<&Object>) -> Result<Option<Collection>, Status> {
        if self.version_named_by(&self.excluded, request).is_some() {
            return Ok(None);
        }
        let version = match &self.rules {
            Some(rules) => self.version_named_by(rules, request),
            None => Some(request.review.collection.clone()),
        };
        let matches = version.is_some()
            && self.selects_either([object, request.review.old])?
            && self.selects_namespace(request, object).await?;
        Ok(version.filter(|_| matches))
    }

    /// Whether the creation of a pod matches, given the labels of its namespace and its own.
    pub fn covers_new_pod<'a>(
        &self,
        namespace: impl Fn(&str) -> Option<&'a str>,
        pod: impl Fn(&str) -> Option<&'a str>,
    ) -> bool {
        self.rules.iter().flat_map(Value::items).any(|rule| covers(rule, POD))
            && self.namespaces.as_ref().is_ok_and(|selector| selector.matches(namespace))
            && self.objects.as_ref().is_ok_and(|selector| selector.matches(pod))
    }

    /// The version of the request comes first, and then the others, rule by rule.
    fn version_named_by(&self, rules: &Value, request: &Request<'_>) -> Option<Collection> {
        let (own, subresource) = (request.review.collection, request.review.call.subresource.as_str());
        let names = |rule: &Value, collection: &Collection| {
            let keelson_kinds::Resource { group, version, plural: resource, namespaced, .. } = collection.resource();
            let (operation, name, namespaced) = (request.operation(), request.review.name, *namespaced);
            covers(rule, Address { operation, group, version, resource, subresource, name, namespaced })
        };
        if rules.items().iter().any(|rule| names(rule, own)) {
            return Some(own.clone());
        }
        if self.is_exact {
            return None;
        }
        let is_alike =
            |other: &Collection| subresource.is_empty() || other.resource().subresource(subresource).is_some();
        rules.items().iter().find_map(|rule| own.siblings().find(|other| names(rule, other) && is_alike(other)))
    }

    fn selects_either(&self, objects: [Option<&Object>; 2]) -> Result<bool, Status> {
        let selector = self.objects.as_ref().map_err(Status::internal)?;
        Ok(selector.is_empty() || objects.into_iter().flatten().any(|object| selects(selector, object)))
    }

    async fn selects_namespace(&self, request: &Request<'_>, object: Option<&Object>) -> Result<bool, Status> {
        let selector = self.namespaces.as_ref().map_err(Status::internal)?;
        if selector.is_empty() {
            return Ok(true);
        }
        if let Some(namespace) = object.filter(|_| writes(&request.review, "namespaces")) {
            return Ok(selects(selector, namespace));
        }
        Ok(request.stored_namespace().await?.is_none_or(|namespace| selector.matches(|key| namespace.label(key))))
    }
}

fn selects(selector: &LabelSelector, object: &Object) -> bool {
    selector.matches(|key| object.meta().labels().lookup(key))
}

fn covers(rule: &Value, address: Address<'_>) -> bool {
    let listed = |key| rule.at(key).items().iter().filter_map(Value::as_str);
    let fits = |pattern: &str, actual: &str| pattern == "*" || pattern == actual;
    let allows = |key, actual| listed(key).any(|pattern| fits(pattern, actual));
    let is_resource = |pattern: &str| {
        let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
        fits(resource, address.resource) && fits(subresource, address.subresource)
    };
    listed("resources").any(is_resource)
        && allows("apiGroups", address.group)
        && allows("apiVersions", address.version)
        && allows("operations", address.operation)
        && rule.text_at("scope") != if address.namespaced { "Cluster" } else { "Namespaced" }
        && (listed("resourceNames").next().is_none() || listed("resourceNames").any(|name| name == address.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A rule that matches everything but for one member.
    fn rule(key: &str, value: Value) -> Value {
        let mut rule = value!({"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"]});
        rule.as_map_mut().unwrap().insert(key, value);
        rule
    }

    #[test]
    fn a_star_covers_subresources_only_after_a_slash() {
        let status = Address { subresource: "status", ..POD };
        for (pattern, expected) in [
            ("*", [true, false]),
            ("pods", [true, false]),
            ("pods/*", [true, true]),
            ("*/status", [false, true]),
            ("*/*", [true, true]),
            ("nodes/*", [false, false]),
        ] {
            let rule = rule("resources", vec![pattern].into());
            assert_eq!([POD, status].map(|address| covers(&rule, address)), expected, "{pattern}");
        }
    }

    #[test]
    fn every_part_of_a_rule_must_fit() {
        for (key, fitting, other) in [
            ("operations", value!(["UPDATE", "CREATE"]), value!(["DELETE"])),
            ("apiGroups", value!([""]), value!(["apps"])),
            ("apiVersions", value!(["v1"]), value!(["v2"])),
            ("scope", value!("Namespaced"), value!("Cluster")),
            ("resourceNames", value!(["p"]), value!(["*"])),
        ] {
            assert_eq!([fitting, other].map(|value| covers(&rule(key, value), POD)), [true, false], "{key}");
        }
    }
}
