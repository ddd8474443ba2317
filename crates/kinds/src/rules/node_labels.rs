//! The labels of nodes that are deprecated.

use keelson_object::view::{Report, Str};

/// Each label, when it was deprecated, and what replaces it.
const DEPRECATED: &[(&str, &str, &str)] = &[
    ("beta.kubernetes.io/arch", "v1.14", "kubernetes.io/arch"),
    ("beta.kubernetes.io/os", "v1.14", "kubernetes.io/os"),
    ("failure-domain.beta.kubernetes.io/region", "v1.17", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "v1.17", "topology.kubernetes.io/zone"),
    ("beta.kubernetes.io/instance-type", "v1.17", "node.kubernetes.io/instance-type"),
    ("node-role.kubernetes.io/master", "", "node-role.kubernetes.io/control-plane"),
];

/// The label that replaces a deprecated one, or else the label itself.
pub fn current_node_label(key: &str) -> &str {
    DEPRECATED.iter().find(|label| label.0 == key && !label.1.is_empty()).map_or(key, |label| label.2)
}

/// The advice for a label, if it is deprecated.
pub fn node_label_advice(key: &str) -> Option<String> {
    DEPRECATED.iter().find(|label| label.0 == key).map(|(_, since, current)| match *since {
        "" => format!("use \"{current}\" instead"),
        _ => format!("deprecated since {since}; use \"{current}\" instead"),
    })
}

/// Warns of a selector's key that is a deprecated label.
pub fn warn_node_label(key: Str<'_>, report: &mut Report) {
    if let Some(advice) = node_label_advice(&key) {
        report.warn(key, format_args!("{key} is {advice}"));
    }
}
