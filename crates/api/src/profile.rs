//! Which Kubernetes the server is being.

use keelson_object::{Quoted, Value};

use crate::gates::{GATES, Step};
use crate::levels::{APIS, DEPRECATIONS, LEVELS, Level, NEWEST, NULL_TIMES, PLUGINS, STORED_AS, When, defaults};
use crate::{Gate, Stage, Support};

/// A minor version and its feature gates. Nothing else compares version numbers.
#[derive(Clone, Debug)]
pub struct Profile {
    level: Level,
    enabled: [bool; GATES.len()],
}

/// Kubernetes 1.34 with its default gates.
impl Default for Profile {
    fn default() -> Self {
        Self::of(NEWEST)
    }
}

impl Profile {
    fn of(level: Level) -> Self {
        Self { level, enabled: std::array::from_fn(|at| GATES[at].0.latest_at(level.minor).is_some_and(Step::is_on)) }
    }

    /// A version such as `1.31` with its default gates. The error names the versions that there are.
    pub fn emulating(version: &str) -> Result<Self, String> {
        let level = LEVELS.iter().find(|level| version == format!("1.{}", level.minor));
        level.copied().map(Self::of).ok_or_else(|| {
            let (oldest, newest) = (LEVELS[0].minor, NEWEST.minor);
            format!("this keelson cannot be {}; give a version from 1.{oldest} to 1.{newest}", Quoted(version))
        })
    }

    /// Applies `--feature-gates`, where `AllAlpha` and `AllBeta` stand for the gates that are not named.
    /// The error has a line for each setting that cannot be honoured.
    pub fn with_gates(mut self, settings: &[(String, bool)]) -> Result<Self, String> {
        let given = |name: &str| settings.iter().rfind(|setting| setting.0 == name).map(|setting| setting.1);
        let is_known = |name: &str| {
            matches!(name, "AllAlpha" | "AllBeta") || Gate::named(name).is_some_and(|gate| self.knows(gate))
        };
        let unknown = settings.iter().filter(|(name, _)| !is_known(name));
        let fault = |(name, _): &(String, bool)| match Gate::named(name) {
            Some(_) => format!("1.{} has no gate {name}; remove it", self.minor()),
            None => format!("there is no gate {}; check its spelling", Quoted(name)),
        };
        let mut faults: Vec<_> = unknown.map(fault).collect();
        for gate in Gate::all() {
            let Some(step) = gate.at(self.minor()) else { continue };
            let by_stage = match step.stage {
                Stage::Alpha => given("AllAlpha"),
                Stage::Beta => given("AllBeta"),
                Stage::Stable | Stage::Deprecated => None,
            };
            let (name, default) = (gate.name(), step.is_on());
            match given(name).or(by_stage).unwrap_or(default) {
                on if on == default => self.enabled[gate as usize] = on,
                _ if step.is_locked() => faults.push(format!("{name} is locked to {default}; remove it")),
                on if gate.support() == Support::Refused => {
                    faults.push(format!("this keelson cannot set {name} to {on}; leave it at {default}"));
                }
                on => self.enabled[gate as usize] = on,
            }
        }
        if faults.is_empty() { Ok(self) } else { Err(faults.join("\n")) }
    }

    /// Whether this version has a gate at all.
    pub fn knows(&self, gate: Gate) -> bool {
        gate.at(self.minor()).is_some()
    }

    /// Whether this version allows a gate only its default.
    pub fn locks(&self, gate: Gate) -> bool {
        gate.at(self.minor()).is_none_or(Step::is_locked)
    }

    /// The minor version: 34 for Kubernetes 1.34.
    pub fn minor(&self) -> u8 {
        self.level.minor
    }

    /// The oldest minor version that must be able to take over from `minor`. New CEL expressions get its libraries.
    pub fn compatible_with(minor: u8) -> u8 {
        LEVELS.iter().find(|level| level.minor == minor).map_or(minor.saturating_sub(1), |level| level.compatible)
    }

    /// The minor version of [`Self::release`].
    pub fn release_minor(&self) -> u8 {
        self.level.release.0
    }

    /// The release that is matched, such as `v1.34.3`.
    pub fn release(&self) -> String {
        format!("v1.{}.{}", self.level.release.0, self.level.release.1)
    }

    /// Whether a feature is on.
    pub fn has(&self, gate: Gate) -> bool {
        self.enabled[gate as usize]
    }

    fn is(&self, when: When) -> bool {
        match when {
            When::Since(first) => self.minor() >= first,
            When::Until(last) => self.minor() <= last,
            When::With(gate) => self.has(gate),
        }
    }

    /// Whether a resource that keelson has is served, or a subresource given as `pods/resize`.
    pub fn serves(&self, api_version: &str, resource: &str) -> bool {
        APIS.iter().filter(|row| row.0 == api_version && ["", resource].contains(&row.1)).all(|row| self.is(row.2))
    }

    /// The version in which a resource is written to the store, if that is not its newest.
    pub fn stored_version(&self, group: &str, plural: &str) -> Option<&'static str> {
        let mut rows = STORED_AS.iter().filter(|row| row.0 == group && ["", plural].contains(&row.1));
        rows.find(|row| row.3.contains(&self.minor())).map(|row| row.2)
    }

    /// The warning for every request about a resource, if it is deprecated.
    pub fn deprecation(&self, api_version: &str, plural: &str, kind: &str) -> Option<String> {
        let mut rows = DEPRECATIONS.iter().filter(|row| row.0 == api_version && ["", plural].contains(&row.1));
        rows.find(|row| self.is(row.2)).map(|row| format!("{api_version} {kind} {}", row.3.replace("KIND", kind)))
    }

    /// Whether JSON has `"creationTimestamp":null` in templates.
    pub fn prints_null_times(&self) -> bool {
        self.is(NULL_TIMES)
    }

    /// Whether an admission plugin that keelson has exists in this version.
    pub fn has_plugin(&self, name: &str) -> bool {
        PLUGINS.iter().filter(|row| row.0 == name).all(|row| self.is(row.1))
    }

    /// Turns the newest version's table of default `rbac` or `flowcontrol` objects into this version's.
    pub fn default_objects(&self, subject: &str, mut table: Value) -> Result<Value, String> {
        defaults::take_back(&mut table, subject, self.minor()).map(|()| table)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(settings: &[(&str, bool)]) -> Result<Profile, String> {
        let settings: Vec<_> = settings.iter().map(|(name, on)| (name.to_string(), *on)).collect();
        Profile::default().with_gates(&settings)
    }

    #[test]
    fn the_last_setting_of_a_gate_counts() {
        let profile = with(&[("ImageVolume", false), ("ImageVolume", true), ("SidecarContainers", true)]).unwrap();
        assert!(profile.has(Gate::ImageVolume) && !Profile::default().has(Gate::ImageVolume));
    }

    #[test]
    fn unknown_locked_and_unbuilt_gates_are_all_reported() {
        let faults =
            with(&[("Typo", true), ("SidecarContainers", false), ("CBORServingAndStorage", true)]).unwrap_err();
        let expected = [
            "there is no gate \"Typo\"; check its spelling",
            "this keelson cannot set CBORServingAndStorage to true; leave it at false",
            "SidecarContainers is locked to true; remove it",
        ];
        assert_eq!(faults.lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_stage_sets_the_gates_that_are_not_named() {
        let unbuilt = Gate::all().filter(|gate| gate.stage() == Stage::Alpha && gate.support() == Support::Refused);
        let settings: Vec<_> = unbuilt.map(|gate| (gate.name(), false)).chain([("AllAlpha", true)]).collect();
        let profile = with(&settings).unwrap();
        assert!(profile.has(Gate::HPAScaleToZero) && !profile.has(Gate::ImageVolume));
        assert!(with(&[("AllAlpha", true)]).is_err());
    }

    #[test]
    fn a_gate_follows_its_history() {
        let sidecars = |minor| Profile::emulating(&format!("1.{minor}")).unwrap();
        let state =
            |minor| (sidecars(minor).has(Gate::SidecarContainers), sidecars(minor).locks(Gate::SidecarContainers));
        assert_eq!([28, 29, 33].map(state), [(false, false), (true, false), (true, true)]);
    }

    #[test]
    fn a_gate_that_is_gone_keeps_its_last_default_and_cannot_be_named() {
        assert!(Profile::default().has(Gate::AppArmorFields));
        assert_eq!(with(&[("AppArmorFields", true)]).unwrap_err(), "1.34 has no gate AppArmorFields; remove it");
        assert!(Profile::emulating("1.31").unwrap().with_gates(&[("AppArmorFields".into(), true)]).is_ok());
    }
}
