//! `--emulated-version` and `--feature-gates`: the profile, and what rules one out.

use keelson_api::{Gate, Profile};
use keelson_registry::Registry;

use crate::{Config, StartError};

pub(crate) fn profile(config: &Config) -> Result<Profile, StartError> {
    let profile = config.emulated_version.as_deref().map_or(Ok(Profile::default()), Profile::emulating);
    let profile = profile.map_err(|why| StartError::new(format_args!("--emulated-version: {why}")))?;
    let profile = profile.with_gates(&config.feature_gates).map_err(|faults| {
        StartError::new(Vec::from_iter(faults.lines().map(|fault| format!("--feature-gates: {fault}"))).join("\n"))
    })?;
    for (flag, file, gate) in [
        ("authentication-config", &config.authentication.config_file, Gate::StructuredAuthenticationConfiguration),
        ("authorization-config", &config.authorization.config_file, Gate::StructuredAuthorizationConfiguration),
    ] {
        if file.is_some() && !profile.has(gate) {
            let (gate, minor) = (gate.name(), profile.minor());
            return Err(StartError::new(format_args!(
                "--{flag} needs the gate {gate}, which is off in this 1.{minor}; turn it on, or emulate a newer version"
            )));
        }
    }
    Ok(profile)
}

/// Refuses a data folder with objects that would be hidden. In etcd they may be a newer replica's, and are left alone.
pub(crate) async fn check_store(registry: &Registry) -> Result<(), StartError> {
    if registry.store().is_shared() {
        return Ok(());
    }
    let found = registry.stored_beyond_profile().await.map_err(StartError::new)?;
    if found.is_empty() {
        return Ok(());
    }
    Err(StartError::new(format_args!(
        "the data folder holds {}, which 1.{} cannot read; give a newer --emulated-version, or another folder",
        found.join(" and "),
        registry.profile().minor(),
    )))
}
