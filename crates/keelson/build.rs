//! Lays out a release for Linux so that little of it is resident. `docs/performance.md` says how and why.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

/// The file names of code that is not Rust. Assembly has no section for each function, so these go in whole.
const WHOLE: [&str; 5] = ["crt*.o", "aws_lc_sys*", "sqlite3_sys*", "mimalloc_sys*", "compiler_builtins*"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=layout.txt");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    let folder = PathBuf::from(variable("OUT_DIR"));
    let script = folder.join("layout.ld");
    fs::write(&script, linker_script(&fs::read_to_string("layout.txt")?))?;
    for flag in [format!("-T{}", script.display()), "-Wl,-z,pack-relative-relocs".into()] {
        if is_supported(&flag, &folder)? {
            println!("cargo::rustc-link-arg-bins={flag}");
        }
    }
    Ok(())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// A line of the layout is a comment, `[CRATE]`, or the start of the name of a function in that crate's object file.
fn linker_script(layout: &str) -> String {
    let lines: Vec<_> =
        layout.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let mut script = String::from("SECTIONS { .text.common : {\n");
    WHOLE.iter().for_each(|file| _ = writeln!(script, "*{file}(.text .text.*)"));
    for group in lines.chunk_by(|_, next| !next.starts_with('[')) {
        let [file, functions @ ..] = group else { continue };
        let sections: Vec<_> = functions.iter().map(|name| format!(".text.{name}* .text.unlikely.{name}*")).collect();
        let _ = writeln!(script, "*.{}.*({})", file.trim_matches(['[', ']']), sections.join("\n"));
    }
    script + "} } INSERT BEFORE .text;\n"
}

/// Whether a program links with a flag, and then runs. Some linkers take no such script, and older C libraries no packed
/// relocations. A cross build cannot be tried, and goes without.
fn is_supported(flag: &str, folder: &Path) -> io::Result<bool> {
    let (source, program) = (folder.join("probe.rs"), folder.join("probe"));
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program).arg(format!("-Clink-arg={flag}"));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let succeeds = |command: &mut Command| command.stderr(Stdio::null()).status().is_ok_and(|status| status.success());
    Ok(variable("HOST") == variable("TARGET") && succeeds(&mut rustc) && succeeds(&mut Command::new(&program)))
}
