//! Which Kubernetes the server is being.

use keelson_object::Quoted;

use crate::gates::{GATES, Step};
use crate::{Gate, Stage, Support};

/// A minor version and its feature gates. Nothing else compares version numbers.
#[derive(Clone, Debug)]
pub struct Profile {
    minor: u8,
    patch: u8,
    enabled: [bool; GATES.len()],
}

/// Kubernetes 1.34 with its default gates.
impl Default for Profile {
    fn default() -> Self {
        Self::of_release(34, 3)
    }
}

impl Profile {
    fn of_release(minor: u8, patch: u8) -> Self {
        Self { minor, patch, enabled: std::array::from_fn(|at| GATES[at].0.at(minor).is_some_and(Step::is_on)) }
    }

    /// Applies `--feature-gates`, where `AllAlpha` and `AllBeta` stand for the gates that are not named.
    /// The error has a line for each setting that cannot be honoured.
    pub fn with_gates(mut self, settings: &[(String, bool)]) -> Result<Self, String> {
        let given = |name: &str| settings.iter().rfind(|setting| setting.0 == name).map(|setting| setting.1);
        let is_known = |name: &str| {
            matches!(name, "AllAlpha" | "AllBeta") || Gate::named(name).and_then(|gate| gate.at(self.minor)).is_some()
        };
        let unknown = settings.iter().filter(|(name, _)| !is_known(name));
        let mut faults: Vec<_> =
            unknown.map(|(name, _)| format!("there is no gate {}; check its spelling", Quoted(name))).collect();
        for gate in Gate::all() {
            let Some(step) = gate.at(self.minor) else { continue };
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

    /// Whether this version allows a gate only its default.
    pub fn locks(&self, gate: Gate) -> bool {
        gate.at(self.minor).is_none_or(Step::is_locked)
    }

    /// The minor version: 34 for Kubernetes 1.34.
    pub fn minor(&self) -> u8 {
        self.minor
    }

    /// The release that is matched, such as `v1.34.3`.
    pub fn release(&self) -> String {
        format!("v1.{}.{}", self.minor, self.patch)
    }

    /// Whether a feature is on.
    pub fn has(&self, gate: Gate) -> bool {
        self.enabled[gate as usize]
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
        let sidecars = |minor| Profile::of_release(minor, 0);
        let state =
            |minor| (sidecars(minor).has(Gate::SidecarContainers), sidecars(minor).locks(Gate::SidecarContainers));
        assert_eq!([28, 29, 33].map(state), [(false, false), (true, false), (true, true)]);
    }
}
