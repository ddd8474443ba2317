//! The metrics of API Priority and Fairness.

use std::time::{Duration, Instant};

use keelson_object::Text;
use keelson_telemetry::metrics::{Counter, Family, Gauge, Histogram};

use super::levels::Shape;

const CLASS: [&str; 2] = ["flow_schema", "priority_level"];
const SECONDS: &[f64] = &[0.0, 0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 15.0, 30.0];

static DISPATCHED: Family<Counter, 2> =
    Family::new("apiserver_flowcontrol_dispatched_requests_total", CLASS, "Requests that got their seats.");
static REJECTED: Family<Counter, 3> = Family::new(
    "apiserver_flowcontrol_rejected_requests_total",
    ["flow_schema", "priority_level", "reason"],
    "Requests that were turned away.",
);
static WAITING: Family<Gauge, 2> =
    Family::new("apiserver_flowcontrol_current_inqueue_requests", CLASS, "Requests that wait in a queue.");
static RUNNING: Family<Gauge, 2> =
    Family::new("apiserver_flowcontrol_current_executing_requests", CLASS, "Requests that hold seats.");
static SEATS: Family<Gauge, 2> = Family::new("apiserver_flowcontrol_current_executing_seats", CLASS, "Seats in use.");
static WAITS: Family<Histogram, 3> = Family::bucketed(
    "apiserver_flowcontrol_request_wait_duration_seconds",
    ["flow_schema", "priority_level", "execute"],
    SECONDS,
    "Seconds that a request waited for seats.",
);
static RUNS: Family<Histogram, 3> = Family::bucketed(
    "apiserver_flowcontrol_request_execution_seconds",
    ["flow_schema", "priority_level", "type"],
    SECONDS,
    "Seconds that a request held its seats.",
);
static WIDTHS: Family<Histogram, 2> = Family::bucketed(
    "apiserver_flowcontrol_work_estimated_seats",
    CLASS,
    &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 100.0],
    "Seats that a request took.",
);
static LIMITS: [Family<Gauge, 1>; 3] = [
    Family::new("apiserver_flowcontrol_nominal_limit_seats", ["priority_level"], "A level's own seats."),
    Family::new("apiserver_flowcontrol_lower_limit_seats", ["priority_level"], "The seats that a level never lends."),
    Family::new("apiserver_flowcontrol_upper_limit_seats", ["priority_level"], "The most seats with borrowed ones."),
];

pub(super) fn set_limits<'a>(shapes: impl Iterator<Item = (&'a Text, Shape)>) {
    LIMITS.iter().for_each(Family::clear);
    for (name, shape) in shapes {
        for (family, seats) in LIMITS.iter().zip([shape.nominal, shape.nominal - shape.lendable, shape.ceiling]) {
            family.with([name]).set(seats as f64);
        }
    }
}

/// The series of one FlowSchema.
pub(super) struct Meters {
    class: [Text; 2],
    pub waiting: Gauge,
    dispatched: Counter,
    running: Gauge,
    seats: Gauge,
    waits: Histogram,
    runs: Histogram,
    widths: Histogram,
}

impl Meters {
    pub fn new(schema: &str, level: &str) -> Self {
        let class = [schema, level];
        Self {
            class: class.map(Text::from),
            waiting: WAITING.with(class),
            dispatched: DISPATCHED.with(class),
            running: RUNNING.with(class),
            seats: SEATS.with(class),
            waits: WAITS.with([schema, level, "true"]),
            runs: RUNS.with([schema, level, "regular"]),
            widths: WIDTHS.with(class),
        }
    }

    pub fn refused(&self, reason: &str, arrived: Instant) {
        let [schema, level] = &self.class;
        REJECTED.with([schema, level, reason]).inc();
        WAITS.with([schema, level, "false"]).observe(arrived.elapsed().as_secs_f64());
    }

    pub fn started(&self, seats: usize, arrived: Instant) {
        self.dispatched.inc();
        self.running.inc();
        self.seats.add(seats as f64);
        self.widths.observe(seats as f64);
        self.waits.observe(arrived.elapsed().as_secs_f64());
    }

    /// Returns how long it ran.
    pub fn finished(&self, seats: usize, started: Instant) -> Duration {
        let ran_for = started.elapsed();
        self.running.dec();
        self.seats.sub(seats as f64);
        self.runs.observe(ran_for.as_secs_f64());
        ran_for
    }
}
