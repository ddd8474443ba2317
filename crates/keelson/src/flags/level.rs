//! Which version is emulated. A test harness owns the command line, so the environment and its folder have a say too.

use std::path::Path;
use std::{env, fs};

use keelson_api::Profile;

use super::Flags;

const VARIABLE: &str = "KEELSON_EMULATED_VERSION";
/// A link beside `kube-apiserver` in a folder of `keelson envtest`, whose target is the version.
pub const VERSION_LINK: &str = ".keelson-version";

/// A version that keelson has, without the component's name. The error is the cure.
pub fn emulated_version(text: &str) -> Result<String, String> {
    let version = text.trim().strip_prefix("kube=").unwrap_or(text.trim());
    Profile::emulating(version).map(|profile| format!("1.{}", profile.minor()))
}

fn of_folder() -> Option<String> {
    let link = Path::new(&env::args_os().next()?).with_file_name(VERSION_LINK);
    Some(fs::read_link(link).ok()?.to_string_lossy().into_owned())
}

impl Flags {
    /// The flag decides, or else the variable, or else the folder that the program is run from.
    pub(super) fn emulated_version(&mut self) -> Option<String> {
        let given = self.list("emulated-version");
        if given.len() > 1 {
            self.reject("emulated-version", &given.join(","), "give one version");
        }
        let variable = || Some(env::var_os(VARIABLE)?.to_string_lossy().into_owned()).filter(|text| !text.is_empty());
        let (source, text) = (given.into_iter().next().map(|text| ("--emulated-version", text)))
            .or_else(|| Some((VARIABLE, variable()?)))
            .or_else(|| Some((VERSION_LINK, of_folder()?)))?;
        emulated_version(&text).map_err(|why| self.mistakes.push(format!("{source}: {why}"))).ok()
    }
}
