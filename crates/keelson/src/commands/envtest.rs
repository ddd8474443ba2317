//! `keelson envtest`: a folder in which this program is both `etcd` and `kube-apiserver`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::flags::{VERSION_LINK, emulated_version};
use crate::{Result, print};

/// Says that the links in a folder are keelson's to replace.
const MARKER: &str = ".keelson-envtest";

pub fn run(words: &[OsString]) -> Result<()> {
    let (version, words) = take_version(words)?;
    let folder = match &words[..] {
        [] => default_folder(version.as_deref())?,
        [folder] if !folder.is_empty() && !folder.as_bytes().starts_with(b"-") => std::path::absolute(folder)?,
        _ => return Err("give one folder or none: keelson envtest [--emulated-version V] [DIR]".into()),
    };
    let program = env::current_exe()?;
    let own_names = ["etcd", "kube-apiserver"];
    // In this order, since another run may be laying out the same folder, and makes the marker first.
    let is_foreign = |name: &&str| {
        folder.join(name).symlink_metadata().is_ok_and(|file| !file.is_symlink() || !folder.join(MARKER).exists())
    };
    if let Some(name) = own_names.into_iter().find(is_foreign) {
        return Err(format!("{folder:?} already holds another {name}; give a folder of keelson's own").into());
    }
    let lay_out = || -> io::Result<()> {
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(MARKER), "")?;
        match (&version, folder.join(VERSION_LINK)) {
            (Some(version), path) => link(Path::new(version), &path)?,
            (None, path) if path.is_symlink() => fs::remove_file(path)?,
            (None, _) => {}
        }
        own_names.iter().try_for_each(|name| link(&program, &folder.join(name)))?;
        // Only a suite that calls kubectl needs it.
        match on_path("kubectl").filter(|_| !folder.join("kubectl").exists()) {
            Some(kubectl) => link(&kubectl, &folder.join("kubectl")),
            None => Ok(()),
        }
    };
    lay_out().map_err(|error| format!("cannot write in {folder:?}: {error}; give another folder"))?;
    print(&format!("{}\n", folder.display()));
    Ok(())
}

/// The value of `--emulated-version`, and the other words.
fn take_version(words: &[OsString]) -> Result<(Option<String>, Vec<&OsString>)> {
    const FLAG: &str = "--emulated-version";
    let (mut version, mut rest, mut words) = (None, Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let value = match word.to_str().and_then(|word| word.strip_prefix(FLAG)) {
            Some("") => words.next().map(|next| next.to_string_lossy()).unwrap_or_default(),
            Some(attached) if attached.starts_with('=') => attached[1..].into(),
            _ => {
                rest.push(word);
                continue;
            }
        };
        version = Some(emulated_version(&value).map_err(|why| format!("{FLAG}: {why}"))?);
    }
    Ok((version, rest))
}

/// Each version has its own, so that suites for several can run side by side.
fn default_folder(version: Option<&str>) -> Result<PathBuf> {
    let name = version.map_or("keelson/envtest".into(), |version| format!("keelson/envtest-{version}"));
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache.ok_or("there is no home folder; give one: keelson envtest DIR")?.join(name))
}

/// In one step, since a suite may be running from the folder.
fn link(target: &Path, path: &Path) -> io::Result<()> {
    let draft = path.with_added_extension(std::process::id().to_string());
    let _ = fs::remove_file(&draft);
    symlink(target, &draft)?;
    fs::rename(draft, path)
}

fn on_path(name: &str) -> Option<PathBuf> {
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    let found = env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(is_program)?;
    std::path::absolute(found).ok()
}
