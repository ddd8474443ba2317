//! The levels of the Pod Security Standards, and how labels choose one for each mode.

use std::fmt;

use keelson_object::FieldError;

/// The keys of each mode's level and version in the configuration. A label is one of them after [`PREFIX`].
pub(super) const KEYS: [&str; 6] = ["enforce", "enforce-version", "audit", "audit-version", "warn", "warn-version"];
pub(super) const PREFIX: &str = "pod-security.kubernetes.io/";
const LABELS: [&str; 6] = [
    "pod-security.kubernetes.io/enforce",
    "pod-security.kubernetes.io/enforce-version",
    "pod-security.kubernetes.io/audit",
    "pod-security.kubernetes.io/audit-version",
    "pod-security.kubernetes.io/warn",
    "pod-security.kubernetes.io/warn-version",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    #[default]
    Privileged,
    Baseline,
    Restricted,
}

const LEVELS: [(&str, Level); 3] =
    [("privileged", Level::Privileged), ("baseline", Level::Baseline), ("restricted", Level::Restricted)];

/// A level as one version of Kubernetes defines it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Standard {
    pub level: Level,
    /// The minor version; `None` for the latest.
    pub pinned: Option<u64>,
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = LEVELS[self.level as usize].0;
        match self.pinned {
            Some(minor) => write!(f, "{level}:v1.{minor}"),
            None => write!(f, "{level}:latest"),
        }
    }
}

/// The standard of each mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Policy {
    pub enforce: Standard,
    pub audit: Standard,
    pub warn: Standard,
}

/// What is stated for each of [`KEYS`].
pub(super) type Stated<'a> = [Option<&'a str>; 6];

pub(super) fn labelled<'a>(label: impl Fn(&str) -> Option<&'a str>) -> Stated<'a> {
    LABELS.map(label)
}

/// A value that cannot be read.
#[derive(PartialEq)]
pub(super) struct Fault<'a> {
    pub key: &'static str,
    value: &'a str,
    pub rule: &'static str,
}

impl Fault<'_> {
    pub fn in_labels(&self) -> FieldError {
        FieldError::invalid(format_args!("metadata.labels[{PREFIX}{}]", self.key), self.value, self.rule)
    }
}

impl Policy {
    /// This policy with what is stated in its place. An enforced level that cannot be read is the strictest.
    pub fn overridden<'a>(mut self, stated: Stated<'a>) -> (Self, Vec<Fault<'a>>) {
        let mut faults = Vec::new();
        for (standard, at) in [(&mut self.enforce, 0), (&mut self.audit, 2), (&mut self.warn, 4)] {
            if let Some(value) = stated[at] {
                let level = LEVELS.iter().find(|(name, _)| *name == value).map(|(_, level)| *level);
                standard.level = level.unwrap_or_else(|| {
                    faults.push(Fault {
                        key: KEYS[at],
                        value,
                        rule: "must be one of privileged, baseline, restricted",
                    });
                    if at == 0 { Level::Restricted } else { Level::Privileged }
                });
            }
            if let Some(value) = stated[at + 1] {
                let minor = value.strip_prefix("v1.").and_then(|minor| minor.parse().ok());
                standard.pinned = minor.filter(|minor| value == format!("v1.{minor}"));
                if standard.pinned.is_none() && value != "latest" {
                    faults.push(Fault { key: KEYS[at + 1], value, rule: "must be \"latest\" or \"v1.x\"" });
                }
            }
        }
        (self, faults)
    }

    /// As [`Self::overridden`]. A namespace that only enforces also warns of the templates whose pods it would refuse.
    pub fn in_namespace<'a>(self, stated: Stated<'a>) -> (Self, Vec<Fault<'a>>) {
        let (mut policy, faults) = self.overridden(stated);
        let [enforce, .., warn, warn_version] = stated;
        let enforces = enforce.is_some() && faults.iter().all(|fault| fault.key != "enforce");
        if enforces && warn.is_none() && policy.enforce.level > policy.warn.level {
            let pinned = if warn_version.is_some() { policy.warn.pinned } else { policy.enforce.pinned };
            policy.warn = Standard { pinned, ..policy.enforce };
        }
        (policy, faults)
    }
}
