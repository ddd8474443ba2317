//! What sets each minor version apart, besides its [gates](crate::Gate). A row states a difference from the newest.

pub(crate) mod defaults;

use std::ops::RangeInclusive;

use self::When::{Since, Until, With};
use crate::Gate;

/// A minor version that can be emulated.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Level {
    pub minor: u8,
    /// The minor and patch version of the kube-apiserver that is matched. The newest is matched as far back as it can
    /// itself emulate.
    pub release: (u8, u8),
    /// The oldest version that must be able to take over, and so whose CEL libraries new expressions get.
    pub compatible: u8,
}

pub(crate) const NEWEST: Level = Level { minor: 34, release: (34, 3), compatible: 33 };

/// Oldest first.
pub(crate) const LEVELS: &[Level] = &[
    Level { minor: 28, release: (28, 13), compatible: 27 },
    Level { minor: 29, release: (29, 4), compatible: 28 },
    Level { minor: 30, release: (30, 3), compatible: 29 },
    Level { minor: 31, release: NEWEST.release, compatible: 31 },
    Level { minor: 32, release: NEWEST.release, compatible: 31 },
    Level { minor: 33, release: NEWEST.release, compatible: 32 },
    NEWEST,
];

/// The profiles that have something.
#[derive(Clone, Copy)]
pub(crate) enum When {
    Since(u8),
    /// Up to and including this minor version.
    Until(u8),
    With(Gate),
}

/// The APIs that are not always served: an `apiVersion`, a resource or a subresource of it or none for all, and when.
pub(crate) const APIS: &[(&str, &str, When)] = &[
    ("admissionregistration.k8s.io/v1", "validatingadmissionpolicies", Since(30)),
    ("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings", Since(30)),
    ("apidiscovery.k8s.io/v2", "", Since(30)),
    ("apidiscovery.k8s.io/v2beta1", "", Until(32)),
    ("discovery.k8s.io/v1beta1", "", Until(24)),
    ("flowcontrol.apiserver.k8s.io/v1", "", Since(29)),
    ("flowcontrol.apiserver.k8s.io/v1beta2", "", Until(28)),
    ("flowcontrol.apiserver.k8s.io/v1beta3", "", Until(30)),
    ("networking.k8s.io/v1", "ipaddresses", Since(33)),
    ("networking.k8s.io/v1", "servicecidrs", Since(33)),
    ("resource.k8s.io/v1", "", Since(34)),
    ("storage.k8s.io/v1", "volumeattributesclasses", Since(34)),
    ("v1", "pods/resize", With(Gate::InPlacePodVerticalScaling)),
];

/// Where an earlier version is written to the store, so that the release before can read it: the group, a resource or
/// none for all, the version, and the minor versions that do so.
pub(crate) const STORED_AS: &[(&str, &str, &str, RangeInclusive<u8>)] = &[
    ("admissionregistration.k8s.io", "validatingadmissionpolicies", "v1beta1", 30..=30),
    ("admissionregistration.k8s.io", "validatingadmissionpolicybindings", "v1beta1", 30..=30),
    ("discovery.k8s.io", "", "v1beta1", 28..=30),
    ("flowcontrol.apiserver.k8s.io", "", "v1beta3", 28..=29),
    ("networking.k8s.io", "ipaddresses", "v1beta1", 33..=33),
    ("networking.k8s.io", "servicecidrs", "v1beta1", 33..=33),
    ("resource.k8s.io", "", "v1beta2", 34..=34),
    ("storage.k8s.io", "volumeattributesclasses", "v1beta1", 34..=34),
];

/// When a creation time that is not set is printed as `null`.
pub(crate) const NULL_TIMES: When = Until(30);

/// The admission plugins that are not always there.
pub(crate) const PLUGINS: &[(&str, When)] = &[("MutatingAdmissionPolicy", Since(31)), ("PodTopologyLabels", Since(31))];

/// The warnings that requests get: the `apiVersion`, a resource or none for all, when, and what follows the name of
/// the kind, for which `KIND` stands.
pub(crate) const DEPRECATIONS: &[(&str, &str, When, &str)] = &[
    (
        "flowcontrol.apiserver.k8s.io/v1beta2",
        "",
        Since(26),
        "is deprecated in v1.26+, unavailable in v1.29+; use flowcontrol.apiserver.k8s.io/v1beta3 KIND",
    ),
    (
        "flowcontrol.apiserver.k8s.io/v1beta3",
        "",
        Since(29),
        "is deprecated in v1.29+, unavailable in v1.32+; use flowcontrol.apiserver.k8s.io/v1 KIND",
    ),
    ("v1", "componentstatuses", Since(19), "is deprecated in v1.19+"),
    ("v1", "endpoints", Since(31), "is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"),
];
