//! `--runtime-config`: which built-in APIs are served.

use keelson_api::{PACKAGES, split_api_version};
use keelson_kinds::Resource;
use keelson_object::Quoted;
use keelson_registry::{Collection, Registry};

use crate::StartError;

/// The registry, without the resources that the settings turn off.
pub(crate) fn apply(registry: Registry, settings: &[(String, bool)]) -> Result<Registry, StartError> {
    if settings.is_empty() {
        return Ok(registry);
    }
    let catalog = registry.catalog();
    let built: Vec<_> = catalog.collections().iter().map(Collection::resource).collect();
    let settings = Settings::new(settings);
    let faults: Vec<_> = settings.faults(&built).map(|fault| format!("--runtime-config: {fault}")).collect();
    if !faults.is_empty() {
        return Err(StartError::new(faults.join("\n")));
    }
    Ok(registry.withholding(|resource| !settings.serves(resource)))
}

/// Each key is `api/LEVEL`, an `apiVersion`, or that and a resource.
struct Settings<'a>(Vec<(&'a str, bool)>);

fn level(version: &str) -> &'static str {
    ["api/alpha", "api/beta"].into_iter().find(|level| version.contains(&level[4..])).unwrap_or("api/ga")
}

impl<'a> Settings<'a> {
    fn new(given: &'a [(String, bool)]) -> Self {
        // The core group has several spellings.
        let key = |key: &'a str| {
            let core = key.strip_prefix("api/").or(key.strip_prefix('/'));
            core.filter(|rest| rest.split('/').next() == Some("v1")).unwrap_or(key)
        };
        Self(given.iter().map(|(name, on)| (key(name), *on)).collect())
    }

    /// The first of the keys that is set decides.
    fn decide<const N: usize>(&self, keys: [&str; N]) -> Option<bool> {
        keys.iter().find_map(|key| self.0.iter().rfind(|setting| setting.0 == *key)).map(|setting| setting.1)
    }

    fn serves(&self, resource: &Resource) -> bool {
        let Resource { api_version, version, plural, .. } = resource;
        // kube-apiserver cannot do without these, whatever it is told.
        resource.group == "apiregistration.k8s.io"
            || self.decide([&format!("{api_version}/{plural}"), api_version, level(version), "api/all"]) != Some(false)
    }

    fn faults(&self, built: &[&Resource]) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(move |&(key, on)| {
            let unbuilt = |what: &str| format!("{key} turns on {what}, which this keelson does not have; remove it");
            let fault = match key {
                "api/all" | "api/alpha" | "api/beta" => {
                    let is_on = |level| on && self.decide([level, "api/all"]) == Some(true);
                    let levels =
                        ["api/alpha", "api/beta"].into_iter().filter(|level| key == "api/all" || key == *level);
                    return levels.into_iter().any(is_on).then(|| unbuilt("alpha or beta APIs"));
                }
                "api/ga" | "api/legacy" => return None,
                _ => "names no API; write GROUP/VERSION or GROUP/VERSION/RESOURCE",
            };
            let version_end = key.match_indices('/').nth(usize::from(!key.starts_with("v1/")));
            let (api_version, plural) = version_end.map_or((key, ""), |(at, _)| (&key[..at], &key[at + 1..]));
            let (group, version) = split_api_version(api_version);
            let mut of_version = built.iter().filter(|resource| resource.api_version == api_version).peekable();
            // A version that is long gone may still be turned off.
            let is_plausible =
                !group.is_empty() && version.starts_with('v') && PACKAGES.iter().any(|one| one.group == group);
            match of_version.peek().is_some() {
                true if plural.is_empty() || of_version.any(|resource| resource.plural == plural) => None,
                false if is_plausible => on.then(|| unbuilt("an API")),
                _ => Some(format!("{} {fault}", Quoted(key))),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Vec<(String, bool)> {
        line.split(',').map(|item| (item.trim_start_matches('!').to_owned(), !item.starts_with('!'))).collect()
    }

    #[test]
    fn the_narrowest_setting_decides_in_any_order() {
        let given = parse("apps/v1/deployments,!api/v1/secrets,api/v1,!api/all,!apps/v1");
        let (settings, built) = (Settings::new(&given), keelson_kinds::resources(&Default::default()));
        let serves = |plural| settings.serves(built.iter().find(|resource| resource.plural == plural).unwrap());
        assert_eq!(["deployments", "pods", "apiservices"].map(serves), [true; 3]);
        assert_eq!(["daemonsets", "secrets", "jobs"].map(serves), [false; 3]);
    }

    #[test]
    fn a_typing_mistake_and_an_api_that_is_not_built_are_refused() {
        let built = keelson_kinds::resources(&Default::default());
        let faults = |line| Settings::new(&parse(line)).faults(&built.iter().collect::<Vec<_>>()).count();
        for line in
            ["!api/legacy,!api/alpha", "api/all,!api/beta,!api/alpha", "!batch/v2alpha1", "v1,!/v1/pods,batch/v1/jobs"]
        {
            assert_eq!(faults(line), 0, "{line}");
        }
        for line in [
            "api/all",
            "api/beta",
            "storagemigration.k8s.io/v1alpha1",
            "!bach/v1",
            "!batch/v1/job",
            "!batch",
            "!api/al",
        ] {
            assert_eq!(faults(line), 1, "{line}");
        }
    }
}
