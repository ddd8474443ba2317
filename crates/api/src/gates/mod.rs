//! The feature gates of Kubernetes, with their stages and defaults in each minor version.

mod table;

pub(crate) use table::GATES;
pub use table::Gate;

/// How settled a feature is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It may change or go.
    Alpha,
    /// It is on its way to being stable.
    Beta,
    /// It is generally available.
    Stable,
    /// It is on its way out.
    Deprecated,
}

/// What keelson does when a gate is given another value than its default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// It behaves as kube-apiserver would.
    Built,
    /// Nothing: the gate is another component's, or tunes a part of kube-apiserver that keelson does not have.
    Inert,
    /// It does not start.
    Refused,
}

/// The default of a gate, and whether it can be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preset {
    Off,
    On,
    LockedOff,
    LockedOn,
}

/// A gate as it is from one minor version on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    since: u8,
    pub stage: Stage,
    preset: Preset,
}

impl Step {
    pub fn is_on(self) -> bool {
        matches!(self.preset, Preset::On | Preset::LockedOn)
    }

    pub fn is_locked(self) -> bool {
        matches!(self.preset, Preset::LockedOff | Preset::LockedOn)
    }
}

impl Gate {
    /// All gates, sorted by name.
    pub fn all() -> impl Iterator<Item = Self> {
        GATES.iter().map(|row| row.0)
    }

    /// The gate with a name.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|gate| gate.name() == name)
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        GATES[self as usize].1
    }

    /// Its stage in the newest version that has it.
    pub fn stage(self) -> Stage {
        self.latest_at(u8::MAX).map_or(Stage::Alpha, |step| step.stage)
    }

    /// What keelson does when it is changed.
    pub fn support(self) -> Support {
        GATES[self as usize].2
    }

    /// `None` if that minor version does not have it yet, or any more.
    pub(crate) fn at(self, minor: u8) -> Option<Step> {
        self.latest_at(minor).filter(|_| GATES[self as usize].4.iter().all(|last| minor <= *last))
    }

    pub(crate) fn latest_at(self, minor: u8) -> Option<Step> {
        GATES[self as usize].3.iter().rfind(|step| step.since <= minor).copied()
    }
}
