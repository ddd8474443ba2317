//! Checks that every crate in `Cargo.lock` may be used under a permissive licence, or is a named exception.

use std::iter::Peekable;

use anyhow::{Result, ensure};
use keelson_object::json;

use crate::cargo;

const ALLOWED: &str = "0BSD Apache-2.0 BSD-2-Clause BSD-3-Clause BSL-1.0 CC0-1.0 CDLA-Permissive-2.0 ISC MIT MIT-0 NCSA \
                       Unicode-3.0 Unlicense Zlib";

/// The MPL binds only a crate's own files, which we use unchanged. NOTICE must say where their source is.
const UNDER_THE_MPL: [&str; 2] = ["imbl", "imbl-sized-chunks"];

pub fn check() -> Result<()> {
    let mut command = cargo();
    command.args(["metadata", "--locked", "--all-features", "--format-version=1"]);
    let output = command.stderr(std::io::stderr()).output()?;
    ensure!(output.status.success(), "cargo metadata failed");
    let metadata = json::parse(&output.stdout)?;
    let packages = metadata.at("packages").items();
    let refused: Vec<_> = (packages.iter().filter(|package| !is_allowed(package.text_at("license"))))
        .filter(|package| package.text_at("license") != "MPL-2.0+" || !UNDER_THE_MPL.contains(&package.text_at("name")))
        .map(|package| format!("{} is under {:?}", package.text_at("name"), package.text_at("license")))
        .collect();
    ensure!(refused.is_empty(), "{}\nthe allowed licences are {ALLOWED}", refused.join("\n"));
    println!("all {} crates have an allowed licence", packages.len());
    Ok(())
}

/// Reads an SPDX expression. Older crates write `/` for `OR`.
fn is_allowed(expression: &str) -> bool {
    let spaced = expression.replace('/', " OR ").replace('(', " ( ").replace(')', " ) ");
    let mut words = spaced.split_whitespace().peekable();
    choice(&mut words) && words.next().is_none()
}

fn choice<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>) -> bool {
    let (mut any, mut all) = (false, true);
    loop {
        all &= match words.next() {
            Some("(") => choice(words) & (words.next() == Some(")")),
            word => ALLOWED.split(' ').any(|allowed| Some(allowed) == word),
        };
        // An exception only adds rights.
        if words.next_if_eq(&"WITH").is_some() {
            words.next();
        }
        match words.next_if(|word| ["AND", "OR"].contains(word)) {
            Some("AND") => {}
            Some(_) => (any, all) = (any || all, true),
            None => return any || all,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_choice_must_be_allowed_in_all_its_parts() {
        for allowed in [
            "MIT",
            "GPL-3.0/MIT",
            "(GPL-3.0 OR MIT) AND ISC",
            "MIT OR ISC AND GPL-3.0",
            "Apache-2.0 WITH LLVM-exception",
        ] {
            assert!(is_allowed(allowed), "{allowed}");
        }
        for refused in ["", "GPL-3.0", "(MIT OR ISC) AND GPL-3.0", "MIT GPL-3.0", "(MIT"] {
            assert!(!is_allowed(refused), "{refused}");
        }
    }
}
