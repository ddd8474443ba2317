//! Probes and lifecycle hooks.

use keelson_api::Gate;
use keelson_api::core::v1::{Container, ExecAction, GRPCAction, HTTPGetAction, Probe, SleepAction, TCPSocketAction};
use keelson_object::view::{IntOrStr, IntOrString, Node};

use super::spec::Scope;
use crate::prelude::*;

/// The probes and hooks of a container that keeps running.
pub(super) fn validate(container: Container<'_>, scope: Scope<'_>, report: &mut Report) {
    let lifecycle = container.lifecycle().or_zero();
    for hook in [lifecycle.post_start(), lifecycle.pre_stop()].into_iter().flatten() {
        handler(hook.cast(), scope, report);
    }
    for decisive in [container.liveness_probe(), container.startup_probe()].into_iter().flatten() {
        probe(decisive, scope, report);
        if decisive.success_threshold() != 1 {
            report.invalid(decisive.success_threshold(), "must be 1");
        }
    }
    if let Some(readiness) = container.readiness_probe().some() {
        probe(readiness, scope, report);
        if let Some(seconds) = readiness.termination_grace_period_seconds().some() {
            report.invalid(seconds, "must not be set for readinessProbes");
        }
    }
}

fn probe(probe: Probe<'_>, scope: Scope<'_>, report: &mut Report) {
    handler(probe.cast(), scope, report);
    let times = [probe.initial_delay_seconds(), probe.timeout_seconds(), probe.period_seconds()];
    report.check(times.into_iter().chain([probe.success_threshold(), probe.failure_threshold()]), rules::non_negative);
    if let Some(seconds) = probe.termination_grace_period_seconds().some().filter(|seconds| *seconds <= 0) {
        report.invalid(seconds, "must be greater than 0");
    }
}

/// A probe or a hook does exactly one thing.
fn handler(holder: Node<'_>, scope: Scope<'_>, report: &mut Report) {
    let mut actions = super::members_among(holder, &["exec", "httpGet", "tcpSocket", "grpc", "sleep"]);
    match actions.next() {
        None => report.required(holder, "must specify a handler type"),
        Some(("exec", action)) => _ = report.require(action.cast::<ExecAction<'_>>().command()),
        Some(("httpGet", action)) => http_get(action.cast(), report),
        Some(("tcpSocket", action)) => port(action.cast::<TCPSocketAction<'_>>().port(), report),
        Some(("grpc", action)) => rules::port_number(action.cast::<GRPCAction<'_>>().port(), report),
        Some((_, action)) => sleep(action.cast(), scope, report),
    }
    actions.for_each(|(_, action)| report.forbidden(action, "may not specify more than 1 handler type"));
}

fn http_get(action: HTTPGetAction<'_>, report: &mut Report) {
    port(action.port(), report);
    report.one_of(action.scheme(), &["HTTP", "HTTPS"]);
    for header in action.http_headers() {
        report.spelling(header.name().reported_at(action.http_headers()), names::http_header_name);
    }
}

fn port(port: IntOrStr<'_>, report: &mut Report) {
    match port.get() {
        IntOrString::Int(_) => rules::port_number(port.cast(), report),
        IntOrString::Str(_) => report.spelling(port.cast(), names::port_name),
    }
}

fn sleep(action: SleepAction<'_>, scope: Scope<'_>, report: &mut Report) {
    let grace = scope.spec.termination_grace_period_seconds().or_zero().get();
    let (least, words) =
        if scope.has(Gate::PodLifecycleSleepActionAllowZero) { (0, "non-negative") } else { (1, "greater than 0") };
    let detail = format_args!("must be {words} and less than terminationGracePeriodSeconds ({grace})");
    rules::within(action.seconds().reported_at(action), least..=grace, detail, report);
}
