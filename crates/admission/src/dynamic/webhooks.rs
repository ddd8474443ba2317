//! MutatingAdmissionWebhook and ValidatingAdmissionWebhook.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use keelson_auth::Keyring;
use keelson_telemetry::AuditLevel;

use super::GROUP;
use super::configured::Configured;
use super::hook::{Hook, Place};
use super::request::{Cluster, Request, Shown};
use crate::configuration;
use crate::prelude::*;

struct Webhooks {
    cluster: Cluster,
    configurations: Configured<Vec<Hook>>,
    keyring: Keyring,
    may_patch: bool,
    skipped: Vec<String>,
}

struct Mutating(Webhooks);
struct Validating(Webhooks);

pub(crate) fn mutating(surroundings: &Surroundings) -> Built {
    Ok(Box::new(Mutating(Webhooks::new(surroundings, "mutatingwebhookconfigurations", true)?)))
}

pub(crate) fn validating(surroundings: &Surroundings) -> Built {
    Ok(Box::new(Validating(Webhooks::new(surroundings, "validatingwebhookconfigurations", false)?)))
}

impl Webhooks {
    fn new(surroundings: &Surroundings, plural: &str, may_patch: bool) -> Result<Self, Status> {
        let configurations = Configured::new(&surroundings.registry, plural);
        let keyring =
            keyring(if may_patch { "MutatingAdmissionWebhook" } else { "ValidatingAdmissionWebhook" }, surroundings)?;
        Ok(Self { cluster: Cluster::new(surroundings)?, configurations, keyring, may_patch, skipped: Vec::new() })
    }

    /// No webhook sees the configuration of admission, so that a broken one can always be removed.
    fn handles(&self, review: &Review<'_>) -> bool {
        !self.configurations.is_empty() && review.collection.resource().group != GROUP
    }

    async fn all(&self) -> Result<Vec<Arc<Vec<Hook>>>, Status> {
        let registry = &self.cluster.registry;
        let compile = |object: &Object| Hook::all_of(object, registry, &self.keyring, self.may_patch, &self.skipped);
        let all = self.configurations.all(compile).await?;
        for (_, hook) in in_order(&all) {
            hook.examine(registry).await;
        }
        Ok(all)
    }
}

/// The credentials for webhooks that a plugin's settings name.
fn keyring(plugin: &str, surroundings: &Surroundings) -> Result<Keyring, Status> {
    let root = configuration::of(plugin, &surroundings.options)?;
    let types = [
        ("apiserver.config.k8s.io/v1", "WebhookAdmissionConfiguration"),
        ("apiserver.config.k8s.io/v1alpha1", "WebhookAdmission"),
    ];
    root.document(&types, &["kubeConfigFile"])?;
    let file = root.at("kubeConfigFile");
    match file.text()? {
        "" => Ok(Keyring::default()),
        path if !path.starts_with('/') => Err(file.fault("must be an absolute path")),
        path => Keyring::load(path.as_ref(), &surroundings.reloader).map_err(|why| file.fault(why)),
    }
}

/// What the first round of mutation leaves for the second, which happens if a webhook has changed the object.
#[derive(Default)]
pub(crate) struct Rounds {
    is_second: bool,
    /// The object as the webhooks left it, if they changed it.
    changed: Option<Object>,
    /// The reinvocable webhooks that have seen the object as it is.
    current: Vec<(Text, usize)>,
    /// Those that have seen it, but not since it changed.
    outdated: HashSet<(Text, usize)>,
}

impl Rounds {
    /// Ends a round, and tells whether another is due.
    pub fn advance(&mut self) -> bool {
        !std::mem::replace(&mut self.is_second, true) && self.changed.is_some()
    }

    fn outdate(&mut self) {
        self.outdated.extend(self.current.drain(..));
    }
}

impl Plugin for Mutating {
    fn handles(&self, review: &Review<'_>) -> bool {
        self.0.handles(review)
    }

    fn skip_webhooks(&mut self, patterns: &[String]) {
        self.0.skipped = patterns.into();
    }

    fn mutate_in<'a>(
        &'a self,
        rounds: &'a mut Rounds,
        review: Review<'a>,
        mut object: Option<&'a mut Object>,
    ) -> Verdict<'a> {
        Box::pin(async move {
            let (request, configurations) = (Request { review, cluster: &self.0.cluster }, self.0.all().await?);
            if rounds.is_second && rounds.changed.as_ref() != object.as_deref() {
                rounds.outdate();
            }
            for (index, hook) in in_order(&configurations) {
                if rounds.is_second && !rounds.outdated.contains(&hook.id) {
                    continue;
                }
                let place = Place { round: rounds.is_second.into(), index };
                let Some(shown) = hook.wants(&request, object.as_deref(), place).await? else { continue };
                let patch = hook.call(&request, &shown, place).await;
                let new =
                    patch.as_ref().map_err(Status::clone).and_then(|patch| patched(hook, &request, &shown, patch));
                audit_mutation(&review, hook, place, patch.ok().filter(|_| matches!(new, Ok(Some(_)))));
                if let (Some(new), Some(object)) = (new?, &mut object) {
                    **object = request.convert(new, &shown.version, review.collection).await?;
                    rounds.changed = Some(object.clone());
                    rounds.outdate();
                }
                if hook.is_reinvocable {
                    rounds.current.push(hook.id.clone());
                }
            }
            Ok(())
        })
    }
}

fn in_order(configurations: &[Arc<Vec<Hook>>]) -> Vec<(usize, &Hook)> {
    configurations.iter().flat_map(|hooks| hooks.iter()).enumerate().collect()
}

/// Tells the audit log that a webhook was called, and the patch if that changed the object.
fn audit_mutation(review: &Review<'_>, hook: &Hook, place: Place, patch: Option<Value>) {
    let (trail, configuration, name) = (&review.call.trail, &hook.id.0, &hook.name);
    trail.annotate(format_args!("mutation.webhook.admission.k8s.io/{place}"), || {
        value!({"configuration": configuration, "webhook": name, "mutated": (patch.is_some())}).to_string()
    });
    if let Some(patch) = patch.filter(|_| trail.audit_level() >= AuditLevel::Request) {
        trail.annotate(format_args!("patch.webhook.admission.k8s.io/{place}"), || {
            value!({"configuration": configuration, "webhook": name, "patch": patch, "patchType": "JSONPatch"})
                .to_string()
        });
    }
}

/// The object after a patch, with its defaults, if that differs. No failure policy excuses a patch that does not apply.
fn patched(hook: &Hook, request: &Request<'_>, shown: &Shown, patch: &Value) -> Result<Option<Object>, Status> {
    if patch.items().is_empty() {
        return Ok(None);
    }
    let Some(before) = &shown.object else {
        return Err(Status::internal(format_args!(
            "admission webhook {} attempted to modify the object, which is not supported for this operation",
            Quoted(&hook.name)
        )));
    };
    let subject = request.subject_in(&shown.version);
    let document = keelson_merge::json_patch(before, patch).map_err(|why| Status::internal(why.message))?;
    let (mut after, _) = subject.behaviour.conform(&document).map_err(Status::internal)?;
    after.set_type(&subject.api_version, &subject.kind);
    subject.behaviour.default(&mut after, shown.version.profile());
    Ok((after != *before).then_some(after))
}

impl Plugin for Validating {
    fn handles(&self, review: &Review<'_>) -> bool {
        self.0.handles(review)
    }

    fn skip_webhooks(&mut self, patterns: &[String]) {
        self.0.skipped = patterns.into();
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let (request, configurations) = (&Request { review, cluster: &self.0.cluster }, self.0.all().await?);
            let mut calls = Vec::new();
            for (index, hook) in in_order(&configurations) {
                let place = Place { round: 0, index };
                if let Some(shown) = hook.wants(request, object, place).await? {
                    calls.push(async move { hook.call(request, &shown, place).await.map(drop) });
                }
            }
            join_all(calls).await.into_iter().collect()
        })
    }
}
