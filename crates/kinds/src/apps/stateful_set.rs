//! StatefulSet.

use std::collections::HashSet;

use keelson_api::Gate;
use keelson_api::Profile;
use keelson_api::apps::v1::{StatefulSet, StatefulSetMut, StatefulSetSpec};
use keelson_api::core::v1::{PodTemplateSpec, PodTemplateSpecMut};
use keelson_object::value;

use crate::core::{persistent_volume_claim, pod};
use crate::gated::{self, Gated};
use crate::prelude::*;
use crate::workload;

const GATED: Gated = &[(Gate::MaxUnavailableStatefulSet, &["spec.updateStrategy.rollingUpdate.maxUnavailable"])];
const FROZEN: &str = "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', \
    'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden";

pub(super) fn resource() -> Resource {
    Resource::namespaced::<StatefulSets>("statefulsets")
        .short_name("sts")
        .category("all")
        .generation()
        .scale()
        .facet::<Status>()
        .build()
}

struct StatefulSets;

impl Strategy for StatefulSets {
    type Kind = StatefulSet<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Ready", "How many of the wanted pods are ready."),
        Column::AGE,
        workload::CONTAINERS,
        workload::IMAGES,
    ];

    fn default(mut set: StatefulSetMut<'_>, profile: &Profile) {
        let mut spec = set.spec();
        spec.replicas().default_to(1);
        spec.revision_history_limit().default_to(10);
        spec.pod_management_policy().default_to("OrderedReady");
        let mut strategy = spec.update_strategy();
        if !strategy.type_().is_set() {
            strategy.type_().set("RollingUpdate");
            strategy.rolling_update().ensure();
        }
        if strategy.view().type_() == "RollingUpdate"
            && let Some(mut rolling) = strategy.rolling_update().some()
        {
            rolling.partition().default_to(0);
            if profile.has(Gate::MaxUnavailableStatefulSet) {
                rolling.max_unavailable().default_to(1);
            }
        }
        let mut retention = spec.persistent_volume_claim_retention_policy().ensure();
        retention.when_deleted().default_to("Retain");
        retention.when_scaled().default_to("Retain");
        for mut claim in spec.volume_claim_templates() {
            claim.api_version().set("v1");
            claim.kind().set("PersistentVolumeClaim");
            claim.status().phase().default_to("Pending");
            persistent_volume_claim::default_spec(claim.spec());
        }
        pod::defaults::template(spec.template(), profile);
    }

    fn prepare(mut set: StatefulSetMut<'_>, old: Option<StatefulSet<'_>>, cx: &Context<'_>) {
        gated::drop_hidden(&mut set, old, GATED, cx);
        workload::prepare(set.spec().template(), old.map(|old| old.spec().template()), cx);
    }

    fn validate(set: StatefulSet<'_>, old: Option<StatefulSet<'_>>, cx: &Context<'_>, report: &mut Report) {
        let spec = set.spec();
        validate_policies(spec, report);
        let counts = [spec.replicas().or_zero(), spec.min_ready_seconds(), spec.ordinals().or_zero().start()];
        report.check(counts, rules::non_negative);
        validate_pods(spec, old.map(StatefulSet::spec), cx, report);
        // What cannot change is not judged again.
        let Some(old) = old else {
            metadata::validate_strictly(set.metadata(), names::dns_label, report);
            rules::optional_name(spec.service_name(), names::dns_label, report);
            return report.check(
                spec.volume_claim_templates().iter().map(|claim| claim.spec()),
                persistent_volume_claim::validate_spec,
            );
        };
        metadata::validate_update_strictly(set.metadata(), old.metadata(), report);
        let before = old.spec();
        if !(spec.selector().same(before.selector())
            && spec.service_name() == before.service_name()
            && spec.pod_management_policy() == before.pod_management_policy()
            && spec.volume_claim_templates().same(before.volume_claim_templates()))
        {
            report.forbidden(spec, FROZEN);
        }
    }

    fn warn(set: StatefulSet<'_>, old: Option<StatefulSet<'_>>, _: &Context<'_>, report: &mut Report) {
        let spec = set.spec();
        if workload::is_new_generation(set.metadata(), old.map(StatefulSet::metadata)) {
            pod::warnings::template(spec.template(), report);
        }
        for claim in spec.volume_claim_templates() {
            persistent_volume_claim::warn_spec(claim.spec().reported_at(claim), report);
        }
        if spec.revision_history_limit().or_zero() < 0 {
            report.warn(
                spec.revision_history_limit(),
                "a negative value retains all historical revisions; a value >= 0 is recommended",
            );
        }
    }

    fn row(set: StatefulSet<'_>, now: Time) -> Row {
        let (meta, spec) = (set.metadata(), set.spec());
        row![
            meta.name(),
            format!("{}/{}", set.status().ready_replicas(), spec.replicas().or_zero()),
            age(meta, now),
            workload::container_names(spec.template()),
            workload::images(spec.template())
        ]
    }
}

fn validate_policies(spec: StatefulSetSpec<'_>, report: &mut Report) {
    if !matches!(spec.pod_management_policy().get(), "OrderedReady" | "Parallel") {
        report.invalid(spec.pod_management_policy(), "must be 'OrderedReady' or 'Parallel'");
    }
    let (strategy, rolling) = (spec.update_strategy(), spec.update_strategy().rolling_update());
    match strategy.type_().get() {
        "OnDelete" if rolling.is_set() => report.invalid(rolling, "only allowed for updateStrategy 'RollingUpdate'"),
        "OnDelete" => {}
        "RollingUpdate" => {
            report.check(rolling.or_zero().partition(), rules::non_negative);
            if let Some(unavailable) = rolling.or_zero().max_unavailable().some() {
                workload::share(unavailable, report);
                if workload::is_none(unavailable) {
                    report.invalid(unavailable, "cannot be 0");
                }
            }
        }
        _ => report.invalid(strategy, "must be 'RollingUpdate' or 'OnDelete'"),
    }
    let retention = spec.persistent_volume_claim_retention_policy().or_zero();
    for policy in [retention.when_deleted(), retention.when_scaled()] {
        report.one_of(policy, &["Retain", "Delete"]);
    }
}

fn validate_pods(spec: StatefulSetSpec<'_>, old: Option<StatefulSetSpec<'_>>, cx: &Context<'_>, report: &mut Report) {
    report.require(spec.selector());
    workload::narrow_selector(spec.selector(), old.map(StatefulSetSpec::selector), "statefulset", report);
    let validate_template = |spec: StatefulSetSpec<'_>, report: &mut Report| {
        let completed = completed_template(spec);
        let template = PodTemplateSpec::of(&completed).reported_at(spec.template());
        pod::spec::template(template, old.map(StatefulSetSpec::template), cx, report);
        // The reference reports these twice.
        pod::spec::template_metadata(template, old.map(StatefulSetSpec::template), report);
    };
    if !workload::selects_template(spec.selector(), spec.template(), report) {
        report.invalid(spec.selector(), "");
    } else if old.is_none_or(|old| Report::default().passes(|report| validate_template(old, report))) {
        // Templates were once stored unchecked, and such a set can still be scaled.
        validate_template(spec, report);
    }
    workload::runs_forever(spec.template().spec(), "StatefulSet", report);
}

/// The template as the controller completes it: with a volume for each claim, and a host name of its choosing.
fn completed_template(spec: StatefulSetSpec<'_>) -> Value {
    let mut claims = HashSet::new();
    let names = spec.volume_claim_templates().iter().map(|claim| claim.metadata().name().get());
    let names: Vec<_> = names.filter(|name| claims.insert(*name)).collect();
    let claimed = names.iter().map(|name| value!({"name": (*name), "persistentVolumeClaim": {"claimName": (*name)}}));
    let own = spec.template().spec().volumes().iter().filter(|volume| !claims.contains(volume.name().get()));
    let mut template = spec.template().as_value().clone();
    let mut editor = PodTemplateSpecMut::edit(&mut template);
    editor.spec().volumes().set_value(claimed.chain(own.map(|volume| volume.as_value().clone())).collect::<Value>());
    editor.spec().hostname().clear();
    editor.spec().subdomain().clear();
    template
}

struct Status;

impl Facet for Status {
    type Kind = StatefulSet<'static>;

    fn validate(set: StatefulSet<'_>, old: StatefulSet<'_>, _: &Context<'_>, report: &mut Report) {
        let status = set.status();
        let (ready, available) = (status.ready_replicas(), status.available_replicas());
        metadata::validate_update_strictly(set.metadata(), old.metadata(), report);
        let parts = [ready, status.current_replicas(), status.updated_replicas(), available];
        workload::parts_of_replicas(status.replicas(), parts, report);
        workload::at_most(available, ready, "status.readyReplicas", report);
        rules::non_negative(status.observed_generation(), report);
        workload::collision_count(status.collision_count(), old.status().collision_count(), report);
    }
}
