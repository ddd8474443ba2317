//! `keelson envtest`: a folder in which this program is both `etcd` and `kube-apiserver`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::{Result, print};

/// Says that the links in a folder are keelson's to replace.
const MARKER: &str = ".keelson-envtest";

pub fn run(words: &[OsString]) -> Result<()> {
    let folder = match words {
        [] => default_folder()?,
        [folder] if !folder.is_empty() && !folder.as_bytes().starts_with(b"-") => std::path::absolute(folder)?,
        _ => return Err("give one folder or none: keelson envtest [DIR]".into()),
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

fn default_folder() -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache.ok_or("there is no home folder; give one: keelson envtest DIR")?.join("keelson/envtest"))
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
