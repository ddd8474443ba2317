//! Every target, on its seeds and on seeded mutations of them.

use std::panic::catch_unwind;

use keelson_fuzz::TARGETS;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const MUTATIONS: usize = 1000;

fn mutate(input: &mut Vec<u8>, donor: &[u8], random: &mut StdRng) {
    let mut span = |length: usize| {
        let start = random.random_range(0..=length);
        start..length.min(start + random.random_range(0..8))
    };
    let (gap, graft) = (span(input.len()), span(donor.len()));
    match input.get_mut(gap.start).filter(|_| random.random()) {
        Some(byte) => *byte ^= 1 << random.random_range(0..8),
        None => drop(input.splice(gap, donor[graft].iter().copied())),
    }
}

#[test]
fn no_parser_fails_on_its_seeds_or_their_mutations() {
    let mut failures = Vec::new();
    for target in TARGETS {
        let (seeds, mut random) = ((target.seeds)(), StdRng::seed_from_u64(1));
        let mutants = seeds.iter().cycle().take(MUTATIONS).map(|seed| {
            let mut input = seed.clone();
            for _ in 0..random.random_range(1..4) {
                mutate(&mut input, &seeds[random.random_range(0..seeds.len())], &mut random);
            }
            input
        });
        let failing = seeds.iter().cloned().chain(mutants).find(|input| catch_unwind(|| (target.run)(input)).is_err());
        failures.extend(failing.map(|input| format!("{}: {}", target.name, input.escape_ascii())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
