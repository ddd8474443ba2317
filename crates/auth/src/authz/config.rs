//! Reads an AuthorizationConfiguration: the chain of authorizers, with the settings of each webhook.

use std::path::Path;
use std::time::Duration;

use keelson_net::Reloader;
use keelson_object::names;

use super::{Decision, Webhook, webhook};
use crate::WebhookOptions;
use crate::config_file::{self, Field};
use crate::webhook::MAX_TIMEOUT;

const MAX_CONDITIONS: usize = 64;

/// A kind of authorizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// Allows everything.
    AlwaysAllow,
    /// Allows nothing.
    AlwaysDeny,
    /// A policy file.
    Abac,
    /// What a kubelet needs.
    Node,
    /// Roles and bindings.
    Rbac,
    /// Another service.
    Webhook,
}

impl Mode {
    /// By its name in flags and files. The error lists the names.
    pub fn named(name: &str) -> Result<Self, &'static str> {
        Ok(match name {
            "AlwaysAllow" => Self::AlwaysAllow,
            "AlwaysDeny" => Self::AlwaysDeny,
            "ABAC" => Self::Abac,
            "Node" => Self::Node,
            "RBAC" => Self::Rbac,
            "Webhook" => Self::Webhook,
            _ => return Err("give Node, RBAC, Webhook, ABAC, AlwaysAllow or AlwaysDeny"),
        })
    }
}

/// One authorizer of the file.
pub struct Link {
    /// Its kind.
    pub mode: Mode,
    /// The authorizer itself, if it is a webhook.
    pub webhook: Option<Webhook>,
}

/// The authorizers that the file lists, in order.
pub fn load_chain(file: &Path, reloader: &Reloader) -> Result<Vec<Link>, String> {
    config_file::load(file, |root| chain(&root, reloader))
}

fn chain(root: &Field<'_>, reloader: &Reloader) -> Result<Vec<Link>, String> {
    root.expect_kind("AuthorizationConfiguration")?;
    let [authorizers, ..] = root.fields(["authorizers", "apiVersion", "kind"])?;
    let mut earlier = Vec::new();
    let chain = authorizers.each(|authorizer| {
        let [kind, name, settings] = authorizer.fields(["type", "name", "webhook"])?;
        let mode = Mode::named(kind.text()?).map_err(|cure| kind.fault(format_args!("is unknown; {cure}")))?;
        let (own, is_webhook) = (name.required_text()?, mode == Mode::Webhook);
        name.require(names::dns_subdomain(own).is_empty(), "must be a DNS name in lower case")?;
        name.require(earlier.iter().all(|(_, other)| *other != own), "is given twice")?;
        kind.require(is_webhook || earlier.iter().all(|(other, _)| *other != mode), "is given twice")?;
        settings.require(settings.is_set() == is_webhook, "is for the type Webhook, which requires it")?;
        earlier.push((mode, own));
        Ok(Link { mode, webhook: is_webhook.then(|| read_webhook(own, &settings, reloader)).transpose()? })
    })?;
    authorizers.require(!chain.is_empty(), "is required").map(|()| chain)
}

fn read_webhook(name: &str, settings: &Field<'_>, reloader: &Reloader) -> Result<Webhook, String> {
    let [
        timeout,
        accepted,
        refused,
        keep_accepted,
        keep_refused,
        version,
        conditions_version,
        policy,
        connection,
        conditions,
    ] = settings.fields([
        "timeout",
        "authorizedTTL",
        "unauthorizedTTL",
        "cacheAuthorizedRequests",
        "cacheUnauthorizedRequests",
        "subjectAccessReviewVersion",
        "matchConditionSubjectAccessReviewVersion",
        "failurePolicy",
        "connectionInfo",
        "matchConditions",
    ])?;
    let limit = timeout.duration()?.filter(|limit| *limit <= MAX_TIMEOUT);
    let timeout = limit.ok_or_else(|| timeout.fault("is required, and at most 30s"))?;
    let on_failure =
        if policy.one_of(&["NoOpinion", "Deny"])? == "Deny" { Decision::Deny } else { Decision::NoOpinion };
    let (scope, conditions) = (webhook::scope(), conditions.items(MAX_CONDITIONS)?);
    if conditions_version.is_set() || !conditions.is_empty() {
        conditions_version.one_of(&["v1"])?;
    }
    let conditions = conditions.iter().map(|condition| scope.condition(&condition.fields(["expression"])?[0]));
    let conditions = conditions.collect::<Result<_, _>>()?;

    let [kind, kubeconfig] = connection.fields(["type", "kubeConfigFile"])?;
    kind.one_of(&["KubeConfigFile"])?;
    let ttl = |ttl: Field<'_>, keep: Field<'_>, default| {
        Ok::<_, String>(ttl.duration()?.unwrap_or(default) * u32::from(keep.switch(true)?))
    };
    let options = WebhookOptions {
        kubeconfig: kubeconfig.required_text()?.into(),
        version: version.one_of(&["v1", "v1beta1"])?.into(),
        accepted_ttl: ttl(accepted, keep_accepted, Duration::from_mins(5))?,
        refused_ttl: ttl(refused, keep_refused, Duration::from_secs(30))?,
    };
    kubeconfig.require(options.kubeconfig.is_absolute(), "must be an absolute path")?;
    let mut webhook = Webhook::load(&options, reloader)?;
    (webhook.name, webhook.timeout, webhook.on_failure, webhook.conditions) =
        (name.into(), timeout, on_failure, conditions);
    Ok(webhook)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "apiVersion: apiserver.config.k8s.io/v1
kind: AuthorizationConfiguration
authorizers:
- type: Webhook
  name: gate
  webhook:
    timeout: 3s
    failurePolicy: Deny
    subjectAccessReviewVersion: v1
    matchConditionSubjectAccessReviewVersion: v1
    matchConditions: [{expression: has(request.resourceAttributes)}]
    connectionInfo: {type: KubeConfigFile, kubeConfigFile: PATH}
- {type: Node, name: node}
- {type: RBAC, name: rbac}
";
    const KUBECONFIG: &str = "current-context: c
contexts: [{name: c, context: {cluster: c}}]
clusters: [{name: c, cluster: {server: 'https://localhost'}}]";

    fn read(text: &str) -> Result<Vec<Link>, String> {
        let kubeconfig = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&kubeconfig, KUBECONFIG).unwrap();
        let text = text.replace("PATH", kubeconfig.path().to_str().unwrap());
        config_file::parse(text.as_bytes(), |root| chain(&root, &Reloader::default()))
    }

    #[test]
    fn the_chain_keeps_its_order_and_each_webhooks_settings() {
        let chain = read(FILE).unwrap();
        assert_eq!(chain.iter().map(|link| link.mode).collect::<Vec<_>>(), [Mode::Webhook, Mode::Node, Mode::Rbac]);
        let gate = chain[0].webhook.as_ref().unwrap();
        assert_eq!((gate.timeout.as_secs(), gate.on_failure, gate.conditions.len()), (3, Decision::Deny, 1));
    }

    #[test]
    fn a_mistake_is_refused_by_its_field() {
        for (right, wrong, named) in [
            ("matchConditions", "conditions", "field \"conditions\""),
            ("3s", "31s", "timeout is required, and at most 30s"),
            ("Deny", "Allow", "failurePolicy must be NoOpinion or Deny"),
            ("request.resourceAttributes", "request.resource", "expression is invalid"),
            ("type: KubeConfigFile", "type: InClusterConfig", "connectionInfo.type"),
            ("PATH", "relative", "absolute"),
            ("type: Node", "type: RBAC", "authorizers[2].type is given twice"),
            ("name: node", "name: gate", "authorizers[1].name is given twice"),
            ("type: Node", "type: Webhook", "authorizers[1].webhook"),
        ] {
            let error = read(&FILE.replace(right, wrong)).err().unwrap();
            assert!(error.contains(named), "{error}");
        }
    }
}
