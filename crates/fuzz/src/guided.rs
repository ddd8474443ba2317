//! Runs the target that `FUZZ_TARGET` names under libFuzzer, from its seeds in `FUZZ_CORPUS`. With none, lists them.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs, process};

use keelson_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(0)
    })
});

fn plant_seeds() {
    for (at, seed) in (TARGET.seeds)().iter().enumerate() {
        let corpus = env::var("FUZZ_CORPUS").expect("FUZZ_CORPUS names a folder");
        fs::write(format!("{corpus}/seed-{at}"), seed).expect("the corpus can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: plant_seeds(), |input: &[u8]| (TARGET.run)(input));
