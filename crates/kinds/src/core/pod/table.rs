//! A pod in `kubectl get`, which sums up the states of its containers in one word.

use std::collections::HashSet;

use keelson_api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod};
use keelson_object::value;

use super::{condition_holds, is_finished, is_sidecar};
use crate::prelude::*;
use crate::table::{human_duration, or_none};

pub(super) const COLUMNS: &[Column] = &[
    Column::NAME,
    Column::text("Ready", "How many of its containers are ready."),
    Column::text("Status", "The state of its containers, in a word."),
    Column::text("Restarts", "How often its containers have restarted, and when they last did."),
    Column::AGE,
    Column::text("IP", "The address of the pod.").wide(),
    Column::text("Node", "The node that it is bound to.").wide(),
    Column::text("Nominated Node", "The node on which room is being made for it.").wide(),
    Column::text("Readiness Gates", "How many of its readiness gates are met.").wide(),
];

pub(super) fn row(pod: Pod<'_>, now: Time) -> Row {
    let (spec, status) = (pod.spec(), pod.status());
    let sidecars: HashSet<_> =
        spec.init_containers().iter().filter(|one| is_sidecar(*one)).map(|one| one.name().get()).collect();
    let is_side = |one: &ContainerStatus<'_>| sidecars.contains(one.name().get());
    let is_up = |one: &ContainerStatus<'_>| is_side(one) && one.started().is_true();
    let has_succeeded =
        |one: &ContainerStatus<'_>| one.state().terminated().some().is_some_and(|end| end.exit_code() == 0);

    let init = status.init_container_statuses();
    let blocking = init.iter().enumerate().find(|(_, one)| !has_succeeded(one) && !is_up(one));
    let reached = init.iter().take(blocking.map_or(usize::MAX, |(index, _)| index + 1));
    let mut ready = reached.clone().filter(|one| is_up(one) && !has_succeeded(one) && one.ready().get()).count();
    let mut word = match blocking {
        Some((index, one)) => init_word(one, index, spec.init_containers().len()),
        None => pod_word(pod).to_owned(),
    };
    let restarts = if blocking.is_none() || condition_holds(pod, "Initialized") {
        ready += status.container_statuses().iter().filter(|one| is_serving(*one)).count();
        word = containers_word(pod, word);
        restarts(reached.filter(is_side).chain(status.container_statuses()), now)
    } else {
        restarts(reached, now)
    };
    if pod.metadata().deletion_timestamp().is_set() {
        if status.reason() == "NodeLost" {
            word = "Unknown".into();
        } else if !is_finished(pod) {
            word = "Terminating".into();
        }
    }
    let mut row = row![
        pod.metadata().name(),
        format!("{ready}/{}", spec.containers().len() + sidecars.len()),
        word,
        restarts,
        age(pod.metadata(), now),
        or_none(status.pod_ip().get()),
        or_none(spec.node_name().get()),
        or_none(status.nominated_node_name().get()),
        readiness_gates(pod),
    ];
    if is_finished(pod) {
        let message =
            if status.phase() == "Failed" { "The pod failed." } else { "The pod has completed successfully." };
        row.conditions
            .push(value!({"type": "Completed", "status": "True", "reason": (status.phase()), "message": message}));
    }
    row
}

fn pod_word(pod: Pod<'_>) -> &str {
    let status = pod.status();
    if status.conditions().iter().any(|one| one.type_() == "PodScheduled" && one.reason() == "SchedulingGated") {
        "SchedulingGated"
    } else if status.reason().is_empty() {
        status.phase().get()
    } else {
        status.reason().get()
    }
}

fn init_word(status: ContainerStatus<'_>, index: usize, count: usize) -> String {
    match (status.state().terminated().some(), status.state().waiting().or_zero().reason().get()) {
        (Some(end), _) => format!("Init:{}", ending(end)),
        (None, "" | "PodInitializing") => format!("Init:{index}/{count}"),
        (None, reason) => format!("Init:{reason}"),
    }
}

fn ending(end: ContainerStateTerminated<'_>) -> String {
    match end.reason().get() {
        "" if end.signal() != 0 => format!("Signal:{}", end.signal()),
        "" => format!("ExitCode:{}", end.exit_code()),
        reason => reason.into(),
    }
}

/// Why a container is not running, if it says.
fn trouble(status: ContainerStatus<'_>) -> Option<String> {
    match status.state().waiting().or_zero().reason().get() {
        "" => status.state().terminated().some().map(ending),
        reason => Some(reason.into()),
    }
}

fn is_serving(status: ContainerStatus<'_>) -> bool {
    status.ready().get() && status.state().running().is_set() && trouble(status).is_none()
}

/// The first container that is not running speaks for the pod, unless it has merely completed.
fn containers_word(pod: Pod<'_>, otherwise: String) -> String {
    let all = pod.status().container_statuses().iter();
    let word = all.clone().find_map(trouble).unwrap_or(otherwise);
    let serving = all.clone().any(is_serving);
    let failure = all.flat_map(|one| one.state().terminated()).find(|end| end.exit_code() != 0);
    match failure {
        _ if word != "Completed" => word,
        _ if serving && condition_holds(pod, "Ready") => "Running".into(),
        Some(end) => ending(end),
        None if serving => "NotReady".into(),
        None => word,
    }
}

fn restarts<'a>(statuses: impl Iterator<Item = ContainerStatus<'a>> + Clone, now: Time) -> String {
    let count: i64 = statuses.clone().map(|one| one.restart_count().get()).sum();
    let ends = statuses.map(|one| one.last_state().terminated().or_zero().finished_at());
    match ends.filter(|end| !end.is_zero()).map(|end| end.get()).max() {
        Some(last) if count != 0 => format!("{count} ({} ago)", human_duration(now.seconds_since(last))),
        _ => count.to_string(),
    }
}

fn readiness_gates(pod: Pod<'_>) -> String {
    let gates = pod.spec().readiness_gates();
    if gates.is_empty() {
        return "<none>".into();
    }
    let met: HashSet<_> =
        pod.status().conditions().iter().filter(|one| one.status() == "True").map(|one| one.type_().get()).collect();
    format!("{}/{}", gates.iter().filter(|gate| met.contains(gate.condition_type().get())).count(), gates.len())
}
