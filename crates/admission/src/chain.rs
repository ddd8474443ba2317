//! Runs the chosen plugins in their two phases, and measures them.

use std::sync::Arc;
use std::time::Instant;

use keelson_registry::seams::Admission;
use keelson_telemetry::metrics::{Family, Histogram};

use crate::dynamic::webhooks::Rounds;
use crate::prelude::*;

const BUCKETS: &[f64] = &[0.005, 0.025, 0.1, 0.5, 1.0, 2.5];
static PLUGIN_SECONDS: Family<Histogram, 4> = Family::bucketed(
    "apiserver_admission_controller_admission_duration_seconds",
    ["name", "type", "operation", "rejected"],
    BUCKETS,
    "Seconds that an admission plugin took.",
);
static PHASE_SECONDS: Family<Histogram, 3> = Family::bucketed(
    "apiserver_admission_step_admission_duration_seconds",
    ["type", "operation", "rejected"],
    BUCKETS,
    "Seconds that a phase of admission took.",
);

/// When a plugin runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phases {
    Mutates,
    Validates,
    Both,
}

type Named = (&'static str, Arc<dyn Plugin>);

#[derive(Default)]
pub(crate) struct Chain {
    mutating: Vec<Named>,
    validating: Vec<Named>,
}

impl Chain {
    pub fn add(&mut self, name: &'static str, phases: Phases, plugin: Box<dyn Plugin>) {
        let named = (name, Arc::from(plugin));
        self.mutating.extend((phases != Phases::Validates).then(|| named.clone()));
        self.validating.extend((phases != Phases::Mutates).then_some(named));
    }

    pub fn announce(&self) {
        for (phase, plugins) in [("mutating", &self.mutating), ("validating", &self.validating)] {
            let (count, names) = (plugins.len(), Vec::from_iter(plugins.iter().map(|named| named.0)).join(","));
            tracing::info!(
                "Loaded {count} {phase} admission controller(s) successfully in the following order: {names}."
            );
        }
    }
}

pub(crate) fn operation_name(operation: Operation) -> &'static str {
    match operation {
        Operation::Create => "CREATE",
        Operation::Update => "UPDATE",
        Operation::Delete => "DELETE",
        Operation::Connect => "CONNECT",
    }
}

/// Times one phase of one write. It is counted when it is dropped.
struct Stopwatch<'a> {
    review: Review<'a>,
    phase: &'static str,
    began: Instant,
    lap_began: Instant,
    rejected: &'static str,
}

impl<'a> Stopwatch<'a> {
    fn start(review: Review<'a>, phase: &'static str) -> Self {
        let began = Instant::now();
        Self { review, phase, began, lap_began: began, rejected: "false" }
    }

    fn lap(&mut self, plugin: &str, outcome: Result<(), Status>) -> Result<(), Status> {
        let began = std::mem::replace(&mut self.lap_began, Instant::now());
        self.rejected = if outcome.is_ok() { "false" } else { "true" };
        let labels = [plugin, self.phase, operation_name(self.review.operation), self.rejected];
        PLUGIN_SECONDS.with(labels).observe((self.lap_began - began).as_secs_f64());
        self.review.call.trail.step("Admission", began, &[("plugin", plugin), ("type", self.phase)]);
        outcome
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        let labels = [self.phase, operation_name(self.review.operation), self.rejected];
        PHASE_SECONDS.with(labels).observe((self.lap_began - self.began).as_secs_f64());
    }
}

impl Admission for Chain {
    fn mutate<'a>(&'a self, review: Review<'a>, mut object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let (mut rounds, mut stopwatch) = (Rounds::default(), Stopwatch::start(review, "admit"));
            loop {
                for (name, plugin) in &self.mutating {
                    if plugin.handles(&review) {
                        let outcome = plugin.mutate_in(&mut rounds, review, object.as_deref_mut()).await;
                        stopwatch.lap(name, outcome)?;
                    }
                }
                if !rounds.advance() {
                    return Ok(());
                }
            }
        })
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let mut stopwatch = Stopwatch::start(review, "validate");
            for (name, plugin) in &self.validating {
                if plugin.handles(&review) {
                    let outcome = plugin.validate(review, object).await;
                    stopwatch.lap(name, outcome)?;
                }
            }
            Ok(())
        })
    }
}
