//! Admission: the plugins that may change or refuse a write, one file each, and the order in which they run.

mod admin_access;
mod always;
mod always_pull_images;
mod certificate_subject_restriction;
mod chain;
mod configuration;
mod consult;
mod default_ingress_class;
mod default_storage_class;
mod default_toleration_seconds;
mod deny_service_external_ips;
mod dynamic;
mod event_rate_limit;
mod extended_resource_toleration;
mod limit_pod_hard_anti_affinity_topology;
mod limit_ranger;
mod namespace_auto_provision;
mod namespace_exists;
mod namespace_lifecycle;
mod node_restriction;
mod owner_references_permission_enforcement;
mod persistent_volume_claim_resize;
mod pod_node_selector;
mod pod_security;
mod pod_toleration_restriction;
mod pod_topology_labels;
mod priority;
mod resource_quota;
mod runtime_class;
mod service_account;
mod signers;
mod storage_object_in_use_protection;
mod taint_nodes_by_condition;
mod tolerations;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use keelson_api::Object;
use keelson_auth::authz::Authorization;
use keelson_object::Status;
use keelson_registry::Registry;
use keelson_registry::seams::{Operation, Review};

use crate::chain::Chain;
use crate::chain::Phases::{self, Both, Mutates, Validates};
use crate::dynamic::webhooks::Rounds;
pub use crate::resource_quota::QuotaCount;

/// What nearly every plugin needs.
mod prelude {
    pub(crate) use keelson_api::Object;
    pub(crate) use keelson_object::view::View;
    pub(crate) use keelson_object::{Quoted, Status, Text, Value, value};
    pub(crate) use keelson_registry::Collection;
    pub(crate) use keelson_registry::seams::{Operation, Review};

    pub(crate) use crate::{
        Built, Plugin, Surroundings, Verdict, consult, creates, forbidden, is_about, ready, writes,
    };
}

/// The outcome of one plugin's look at a write.
type Verdict<'a> = BoxFuture<'a, Result<(), Status>>;

/// One plugin. A delete has no object.
trait Plugin: Send + Sync {
    /// Whether the plugin has anything to say about such a write. It is asked about every one, so it must be quick.
    fn handles(&self, review: &Review<'_>) -> bool;

    /// May change or refuse the object.
    fn mutate<'a>(&'a self, _review: Review<'a>, _object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async { Ok(()) })
    }

    /// The same, for a plugin that asks for a second round of mutation, or acts differently in it.
    fn mutate_in<'a>(
        &'a self,
        _rounds: &'a mut Rounds,
        review: Review<'a>,
        object: Option<&'a mut Object>,
    ) -> Verdict<'a> {
        self.mutate(review, object)
    }

    /// Takes the webhooks that are not to be called, if the plugin calls any.
    fn skip_webhooks(&mut self, _patterns: &[String]) {}

    /// May refuse the object as it will be stored.
    fn validate<'a>(&'a self, _review: Review<'a>, _object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async { Ok(()) })
    }
}

/// What plugins are built from.
pub struct Surroundings {
    /// The objects that they consult.
    pub registry: Registry,
    /// Decides on the rights that some of them ask for.
    pub authorization: Arc<Authorization>,
    /// What the flags say.
    pub options: Options,
    /// Follows the files of the credentials for webhooks.
    pub reloader: keelson_net::Reloader,
}

/// Which plugins run, and their settings.
#[derive(Clone, Debug)]
pub struct Options {
    /// Plugins to add to the default ones.
    pub enable: Vec<String>,
    /// Default plugins to leave out.
    pub disable: Vec<String>,
    /// An AdmissionConfiguration.
    pub config_file: Option<PathBuf>,
    /// How long a pod that does not say stays on a node that is not ready.
    pub not_ready_toleration_seconds: i64,
    /// How long a pod that does not say stays on a node that is unreachable.
    pub unreachable_toleration_seconds: i64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            enable: Vec::new(),
            disable: Vec::new(),
            config_file: None,
            not_ready_toleration_seconds: 300,
            unreachable_toleration_seconds: 300,
        }
    }
}

type Built = Result<Box<dyn Plugin>, Status>;
type Build = fn(&Surroundings) -> Built;

/// The plugins in the order in which they run: the name, whether it is on by default, its phases, and how to build
/// it. MutatingAdmissionPolicy admits everything, since the API of its policies is not served.
const PLUGINS: &[(&str, bool, Phases, Build)] = &[
    ("AlwaysAdmit", false, Both, always::admit),
    ("NamespaceAutoProvision", false, Mutates, namespace_auto_provision::build),
    ("NamespaceLifecycle", true, Mutates, namespace_lifecycle::build),
    ("NamespaceExists", false, Validates, namespace_exists::build),
    ("LimitPodHardAntiAffinityTopology", false, Validates, limit_pod_hard_anti_affinity_topology::build),
    ("LimitRanger", true, Both, limit_ranger::build),
    ("ServiceAccount", true, Both, service_account::build),
    ("NodeRestriction", false, Mutates, node_restriction::build),
    ("TaintNodesByCondition", true, Mutates, taint_nodes_by_condition::build),
    ("AlwaysPullImages", false, Both, always_pull_images::build),
    ("PodSecurity", true, Validates, pod_security::build),
    ("PodNodeSelector", false, Both, pod_node_selector::build),
    ("Priority", true, Both, priority::build),
    ("DefaultTolerationSeconds", true, Mutates, default_toleration_seconds::build),
    ("PodTolerationRestriction", false, Both, pod_toleration_restriction::build),
    ("EventRateLimit", false, Validates, event_rate_limit::build),
    ("ExtendedResourceToleration", false, Mutates, extended_resource_toleration::build),
    ("DefaultStorageClass", true, Mutates, default_storage_class::build),
    ("StorageObjectInUseProtection", true, Mutates, storage_object_in_use_protection::build),
    ("OwnerReferencesPermissionEnforcement", false, Validates, owner_references_permission_enforcement::build),
    ("PersistentVolumeClaimResize", true, Validates, persistent_volume_claim_resize::build),
    ("RuntimeClass", true, Both, runtime_class::build),
    ("CertificateApproval", true, Validates, signers::approval),
    ("CertificateSigning", true, Validates, signers::signing),
    ("ClusterTrustBundleAttest", true, Validates, signers::attest),
    ("CertificateSubjectRestriction", true, Validates, certificate_subject_restriction::build),
    ("DefaultIngressClass", true, Mutates, default_ingress_class::build),
    ("DenyServiceExternalIPs", false, Validates, deny_service_external_ips::build),
    ("PodTopologyLabels", true, Mutates, pod_topology_labels::build),
    ("MutatingAdmissionPolicy", true, Mutates, always::admit),
    ("MutatingAdmissionWebhook", true, Mutates, dynamic::webhooks::mutating),
    ("ValidatingAdmissionPolicy", true, Validates, dynamic::policy::build),
    ("ValidatingAdmissionWebhook", true, Validates, dynamic::webhooks::validating),
    ("ResourceQuota", true, Validates, resource_quota::build),
    ("AlwaysDeny", false, Both, always::deny),
];

impl Options {
    /// Whether a plugin is on by default; `None` if there is no such plugin.
    pub fn is_default(name: &str) -> Option<bool> {
        PLUGINS.iter().find(|row| row.0 == name).map(|row| row.1)
    }

    /// The plugins that are on by default.
    pub fn defaults() -> impl Iterator<Item = &'static str> {
        PLUGINS.iter().filter(|row| row.1).map(|row| row.0)
    }

    fn runs(&self, name: &str, default: bool) -> bool {
        let named = |names: &[String]| names.iter().any(|listed| listed == name);
        (default || named(&self.enable)) && !named(&self.disable)
    }
}

/// Makes the registry admit writes through the plugins that the options choose.
pub fn install(surroundings: &Surroundings) -> Result<(), Status> {
    install_skipping(surroundings, &[])
}

/// The same, but some webhooks are never called: `WEBHOOK` or `CONFIGURATION/WEBHOOK`, with `*` for any.
pub fn install_skipping(surroundings: &Surroundings, webhooks: &[String]) -> Result<(), Status> {
    if !webhooks.is_empty() {
        tracing::error!(
            "--skip-admission-webhooks is set: writes are NOT checked by {webhooks:?}; remove it once the cluster has recovered"
        );
    }
    configuration::check(&surroundings.options)?;
    admin_access::install(&surroundings.registry)?;
    let mut chain = Chain::default();
    let plugins = PLUGINS.iter().filter(|row| surroundings.registry.profile().has_plugin(row.0));
    for &(name, _, phases, build) in plugins.filter(|row| surroundings.options.runs(row.0, row.1)) {
        let mut plugin = build(surroundings)?;
        plugin.skip_webhooks(webhooks);
        chain.add(name, phases, plugin);
    }
    chain.announce();
    surroundings.registry.admit_through(Arc::new(chain));
    Ok(())
}

/// The refusal that most plugins give. An object whose name is yet to be generated goes by its prefix.
fn forbidden(review: &Review<'_>, object: Option<&Object>, why: impl std::fmt::Display) -> Status {
    let prefix = object.map_or("", |object| object.meta().generate_name().get());
    let name = [review.name, prefix].into_iter().find(|name| !name.is_empty()).unwrap_or("Unknown");
    Status::forbidden(review.collection.resource().name(), name, why)
}

/// A verdict that needs no waiting.
fn ready<'a>(outcome: Result<(), Status>) -> Verdict<'a> {
    Box::pin(std::future::ready(outcome))
}

/// Whether the URL names a resource, given as `pods` or `ingresses.networking.k8s.io`, or a subresource of it.
fn is_about(review: &Review<'_>, resource: &str) -> bool {
    let own = review.collection.resource();
    let rest = resource.strip_prefix(own.plural.as_str());
    rest.is_some_and(
        |rest| if own.group.is_empty() { rest.is_empty() } else { rest.strip_prefix('.') == Some(&own.group) },
    )
}

/// Whether it creates an object of a resource.
fn creates(review: &Review<'_>, resource: &str) -> bool {
    review.operation == Operation::Create && writes(review, resource)
}

/// Whether it creates or updates an object of a resource, other than through a subresource.
fn writes(review: &Review<'_>, resource: &str) -> bool {
    matches!(review.operation, Operation::Create | Operation::Update)
        && review.call.subresource.is_empty()
        && is_about(review, resource)
}
