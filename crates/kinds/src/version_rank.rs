//! The order of the versions of an API group.

use std::cmp::Reverse;

/// Sorts versions as Kubernetes prefers them: `v2`, `v1`, `v1beta2`, `v1beta1`, `v1alpha1`, and then all others by name.
pub fn version_rank(version: &str) -> impl Ord {
    let number = |text: &str| text.parse::<u64>().ok().filter(|_| !text.starts_with('+'));
    let numbered =
        version.strip_prefix('v').and_then(|rest| match (rest.split_once("beta"), rest.split_once("alpha")) {
            (Some((major, minor)), _) => Some((1, number(major)?, number(minor)?)),
            (_, Some((major, minor))) => Some((0, number(major)?, number(minor)?)),
            _ => Some((2, number(rest)?, 0)),
        });
    (Reverse(numbered), version)
}

#[cfg(test)]
mod tests {
    #[test]
    fn stable_versions_come_first_and_odd_names_last() {
        let ranked = ["v10", "v2", "v1", "v11beta2", "v10beta3", "v3beta1", "v12alpha1", "v11alpha2", "foo1", "foo10"];
        assert!(ranked.is_sorted_by_key(|version| super::version_rank(version)));
    }
}
