//! Builds the release archive, and checks that what it holds works away from the repository.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use keelson_testkit::Process;

use crate::{keelson, output, root, run};

const COMPLETIONS: [(&str, &str); 3] = [("bash", "keelson.bash"), ("zsh", "_keelson"), ("fish", "keelson.fish")];

/// Writes the archive and its checksum to `target/dist`.
pub fn write(profile: &str) -> Result<()> {
    let name = format!("keelson-{}-{}-{}", env!("CARGO_PKG_VERSION"), env::consts::OS, env::consts::ARCH);
    let (scratch, out, file) =
        (tempfile::tempdir()?, root().canonicalize()?.join("target/dist"), format!("{name}.tar.gz"));
    stage(&keelson(profile)?, &scratch.path().join(&name))?;
    fs::create_dir_all(&out)?;
    run(Command::new("tar").arg("-czf").arg(out.join(&file)).arg(&name).current_dir(&scratch))?;
    let sum = output(Command::new("shasum").args(["-a", "256", &file]).current_dir(&out))?;
    fs::write(out.join(format!("{file}.sha256")), sum)?;
    try_out(&out.join(&file), &name)?;
    println!("{}", out.join(file).display());
    Ok(())
}

fn stage(program: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("completions"))?;
    fs::copy(program, folder.join("keelson"))?;
    symlink("keelson", folder.join("kube-apiserver"))?;
    for (shell, file) in COMPLETIONS {
        let script = output(Command::new(folder.join("keelson")).args(["completion", shell]))?;
        fs::write(folder.join("completions").join(file), script)?;
    }
    let files = ["README.md", "LICENSE", "NOTICE", "docs", "packaging/keelson.service"];
    run(Command::new("cp").arg("-R").args(files).arg(folder).current_dir(root()))
}

fn try_out(archive: &Path, name: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    run(Command::new("tar").arg("-xzf").arg(archive).current_dir(&folder))?;
    let mut up = Command::new(folder.path().join(name).join("keelson"));
    let mut server = Process(up.args(["up", "--secure-port=0"]).current_dir(&folder).stdout(Stdio::piped()).spawn()?);
    let mut greeting = String::new();
    BufReader::new(server.0.stdout.take().context("no pipe")?).read_line(&mut greeting)?;
    ensure!(greeting.starts_with("keelson is ready"), "the keelson in the archive does not start");
    Ok(())
}
