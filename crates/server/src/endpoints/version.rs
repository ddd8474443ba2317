//! `/version`.

use keelson_api::Profile;
use keelson_object::{Value, json, value};

use crate::reply::{self, JSON, Response};

pub(super) fn version(profile: &Profile) -> Response {
    reply::respond(200, JSON, json::indent(&json::to_vec(&document(profile))))
}

pub(super) fn document(profile: &Profile) -> Value {
    let minor = profile.minor();
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    // Clients expect every field, also those that say nothing about a Rust program.
    value!({
        "major": "1", "minor": (profile.release_minor().to_string()),
        "emulationMajor": "1", "emulationMinor": (minor.to_string()),
        "minCompatibilityMajor": "1", "minCompatibilityMinor": (Profile::compatible_with(minor).to_string()),
        "gitVersion": (format!("{}+keelson.{}", profile.release(), env!("CARGO_PKG_VERSION"))),
        "gitCommit": "", "gitTreeState": "", "buildDate": "1970-01-01T00:00:00Z", "goVersion": "",
        "compiler": "rustc", "platform": (format!("{}/{architecture}", std::env::consts::OS)),
    })
}
