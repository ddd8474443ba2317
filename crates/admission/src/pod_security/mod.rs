//! PodSecurity: a namespace's labels choose the Pod Security Standard that its pods must meet or are warned about.

mod controls;
mod policy;
mod wording;

use std::collections::{BTreeMap, HashSet};

use keelson_api::core::v1::{Pod, PodTemplateSpec};
use keelson_kinds::core::pod::all_containers;
use keelson_telemetry::AuditLevel;

use self::controls::Violation;
use self::policy::{KEYS, Level, Policy, Standard, labelled};
use crate::configuration;
use crate::prelude::*;

/// The resources that hold a pod template, and the path to it.
const TEMPLATES: [(&str, &[&str]); 8] = [
    ("podtemplates", &["template"]),
    ("replicationcontrollers", &["spec", "template"]),
    ("replicasets.apps", &["spec", "template"]),
    ("deployments.apps", &["spec", "template"]),
    ("statefulsets.apps", &["spec", "template"]),
    ("daemonsets.apps", &["spec", "template"]),
    ("jobs.batch", &["spec", "template"]),
    ("cronjobs.batch", &["spec", "jobTemplate", "spec", "template"]),
];
/// The most pods that are checked when a namespace is tightened.
const MAX_EXISTING_PODS: usize = 3000;

struct PodSecurity {
    namespaces: Collection,
    pods: Collection,
    defaults: Policy,
    exempt_users: Vec<Text>,
    exempt_namespaces: Vec<Text>,
    exempt_runtime_classes: Vec<Text>,
}

pub(crate) fn build(Surroundings { registry, options, .. }: &Surroundings) -> Built {
    let root = configuration::of("PodSecurity", options)?;
    let versions =
        ["v1", "v1beta1", "v1alpha1"].map(|version| format!("pod-security.admission.config.k8s.io/{version}"));
    root.document(
        &versions.each_ref().map(|version| (version.as_str(), "PodSecurityConfiguration")),
        &["defaults", "exemptions"],
    )?;
    let (stated, exemptions) = (root.at("defaults"), root.at("exemptions"));
    stated.only(&KEYS)?;
    KEYS.iter().try_for_each(|key| stated.at(key).text().map(drop))?;
    exemptions.only(&["usernames", "namespaces", "runtimeClasses"])?;
    let (defaults, faults) =
        Policy::default().overridden(KEYS.map(|key| stated.value.at(key).as_str().filter(|text| !text.is_empty())));
    if let Some(fault) = faults.first() {
        return Err(stated.at(fault.key).fault(fault.rule));
    }
    Ok(Box::new(PodSecurity {
        namespaces: registry.collection("v1", "namespaces")?,
        pods: registry.collection("v1", "pods")?,
        defaults,
        exempt_users: exemptions.at("usernames").names()?,
        exempt_namespaces: exemptions.at("namespaces").names()?,
        exempt_runtime_classes: exemptions.at("runtimeClasses").names()?,
    }))
}

fn template_path(review: &Review<'_>) -> Option<&'static [&'static str]> {
    TEMPLATES.iter().find(|(resource, _)| writes(review, resource)).map(|(_, path)| *path)
}

impl Plugin for PodSecurity {
    fn handles(&self, review: &Review<'_>) -> bool {
        let changes_pod =
            is_about(review, "pods") && review.operation == Operation::Update && review.call.subresource != "status";
        changes_pod || creates(review, "pods") || writes(review, "namespaces") || template_path(review).is_some()
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(object) = object else { return Ok(()) };
            if is_about(&review, "namespaces") {
                return self.check_namespace(&review, object).await;
            }
            let exemptions = [
                ("namespace", self.exempt_namespaces.contains(&review.call.namespace)),
                ("user", self.exempt_users.contains(&review.call.user.name)),
            ];
            if let Some((why, _)) = exemptions.into_iter().find(|(_, applies)| *applies) {
                review.call.trail.annotate("pod-security.kubernetes.io/exempt", || why.into());
                return Ok(());
            }
            let namespace = consult::namespace(&self.namespaces, &review).await?;
            self.check_workload(&review, object, self.defaults.in_namespace(labelled(|key| namespace.label(key))).0)
        })
    }
}

impl PodSecurity {
    /// What a pod or a template does wrong.
    fn violations(&self, pod: PodTemplateSpec<'_>, standard: Standard) -> Vec<Violation> {
        let runtime = pod.spec().runtime_class_name().or_zero().get();
        if standard.level == Level::Privileged || self.exempt_runtime_classes.iter().any(|exempt| exempt == runtime) {
            return Vec::new();
        }
        let profile = self.pods.profile();
        let minor = standard.pinned.unwrap_or(u64::MAX).min(profile.release_minor().into());
        controls::check(pod, standard.level, minor, profile)
    }

    fn check_workload(&self, review: &Review<'_>, object: &Object, policy: Policy) -> Result<(), Status> {
        let path = if is_about(review, "pods") { None } else { template_path(review) };
        let pod = PodTemplateSpec::of(path.unwrap_or_default().iter().fold(object, |value: &Value, key| value.at(key)));
        let complaint = |standard: Standard| {
            let violations: Vec<_> =
                self.violations(pod, standard).iter().map(|(reason, detail)| format!("{reason} ({detail})")).collect();
            (!violations.is_empty()).then(|| format!("PodSecurity \"{standard}\": {}", violations.join(", ")))
        };
        // A pod that was let in before may still be labelled, or lose its finalizers.
        if path.is_none() && review.old.is_some_and(|old| images(old.view()).eq(images(object.view()))) {
            return Ok(());
        }
        let trail = &review.call.trail;
        if let Some(complaint) = (trail.audit_level() > AuditLevel::None).then(|| complaint(policy.audit)).flatten() {
            trail.annotate("pod-security.kubernetes.io/audit-violations", || format!("would violate {complaint}"));
        }
        if path.is_none() {
            trail.annotate("pod-security.kubernetes.io/enforce-policy", || policy.enforce.to_string());
            if let Some(complaint) = complaint(policy.enforce) {
                return Err(forbidden(review, Some(object), format_args!("violates {complaint}")));
            }
        }
        if let Some(complaint) =
            (path.is_some() || policy.warn != policy.enforce).then(|| complaint(policy.warn)).flatten()
        {
            review.call.warn(format!("would violate {complaint}"));
        }
        Ok(())
    }

    async fn check_namespace(&self, review: &Review<'_>, namespace: &Object) -> Result<(), Status> {
        let (policy, faults) = self.defaults.in_namespace(labels(namespace));
        let old = review.old.map(|old| self.defaults.in_namespace(labels(old)));
        if !faults.is_empty() && old.as_ref().is_none_or(|(_, old_faults)| *old_faults != faults) {
            let errors: Vec<_> = faults.iter().map(policy::Fault::in_labels).collect();
            return Err(Status::invalid(review.subject.kind_name(), review.name, &errors));
        }
        let tightens = |old: Standard| {
            policy.enforce.level > old.level
                || (policy.enforce.level > Level::Privileged && policy.enforce.pinned != old.pinned)
        };
        if old.is_some_and(|(old, _)| !tightens(old.enforce)) {
            return Ok(());
        }
        if self.exempt_namespaces.iter().any(|exempt| exempt == review.name) {
            self.warn_of_exemption(review, labels(namespace), policy);
        } else if review.old.is_some() && self.warn_of_existing_pods(review, policy.enforce).await.is_err() {
            review.call.warn("failed to list pods while checking new PodSecurity enforce level");
        }
        Ok(())
    }

    fn warn_of_exemption(&self, review: &Review<'_>, stated: policy::Stated<'_>, policy: Policy) {
        let modes = [(0, policy.enforce), (2, policy.audit), (4, policy.warn)].into_iter();
        let ignored = modes
            .filter(|(at, standard)| standard.level > Level::Privileged && stated[*at].or(stated[at + 1]).is_some());
        let ignored: Vec<_> = ignored.map(|(at, standard)| format!("{}={standard}", KEYS[at])).collect();
        if !ignored.is_empty() && policy != self.defaults {
            let (name, ignored) = (Quoted(review.name), ignored.join(", "));
            review.call.warn(format!(
                "namespace {name} is exempt from Pod Security, and the policy ({ignored}) will be ignored"
            ));
        }
    }

    async fn warn_of_existing_pods(&self, review: &Review<'_>, standard: Standard) -> Result<(), Status> {
        let mut pods = consult::entries(&self.pods, review.name).await?;
        if pods.len() > MAX_EXISTING_PODS {
            review.call.warn(format!(
                "new PodSecurity enforce level only checked against the first {MAX_EXISTING_PODS} of {} existing pods",
                pods.len()
            ));
            // One pod of each controller comes before their siblings.
            let mut seen = HashSet::new();
            pods.sort_by_cached_key(|pod| {
                pod.partial().ok().and_then(|pod| controller(&pod)).is_some_and(|uid| !seen.insert(uid))
            });
        }
        let mut offenders = BTreeMap::<String, Vec<&str>>::new();
        for pod in pods.iter().take(MAX_EXISTING_PODS) {
            let reasons: Vec<_> =
                self.violations(pod.object()?.view(), standard).into_iter().map(|(reason, _)| reason).collect();
            if !reasons.is_empty() {
                offenders.entry(reasons.join(", ")).or_default().push(pod.name());
            }
            tokio::task::coop::consume_budget().await;
        }
        if !offenders.is_empty() {
            let name = Quoted(review.name);
            review.call.warn(format!(
                "existing pods in namespace {name} violate the new PodSecurity enforce level \"{standard}\""
            ));
        }
        let lines =
            offenders.iter().map(|(reasons, names)| match (names.iter().min().unwrap_or(&""), names.len() - 1) {
                (first, 0) => format!("{first}: {reasons}"),
                (first, 1) => format!("{first} (and 1 other pod): {reasons}"),
                (first, others) => format!("{first} (and {others} other pods): {reasons}"),
            });
        lines.collect::<std::collections::BTreeSet<_>>().into_iter().for_each(|line| review.call.warn(line));
        Ok(())
    }
}

fn labels(namespace: &Object) -> policy::Stated<'_> {
    labelled(|key| namespace.meta().labels().lookup(key))
}

fn controller(pod: &Object) -> Option<Text> {
    pod.meta().owner_references().iter().find(|owner| owner.controller().is_true()).map(|owner| owner.uid().into())
}

fn images(pod: Pod<'_>) -> impl Iterator<Item = &str> {
    all_containers(pod.spec()).map(|container| container.image().get())
}
