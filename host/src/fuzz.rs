//! A mutation fuzzer for the parsers' tests. Each takes a second; `make fuzz` gives them longer,
//! and a new seed.

use std::time::{Duration, Instant};

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const MAX_SIZE: usize = 16 << 10;
const MAX_CORPUS: usize = 2000;
const ODD_VALUES: [&str; 22] = [
    "null",
    "true",
    "0",
    "-1",
    "1.0",
    "1e999",
    "18446744073709551616",
    "\"\"",
    "\"\\ud800\"",
    "\"\\u0000\"",
    "\"é😀\"",
    "\"\\\\\"",
    "\"\\\"]\"",
    "\"#\"",
    "\"${\"",
    "[]",
    "{}",
    "[[[[[[[[]]]]]]]]",
    "{\"$ref\":\"#\"}",
    "{\"$serde_json::private::RawValue\":1}",
    "\n",
    "\u{feff}",
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

/// `check` panics on a fault, and says whether the input was accepted, and so is worth mutating again.
pub(crate) fn run(seeds: &[&str], check: impl Fn(&[u8]) -> bool) {
    let mut random = ChaCha8Rng::seed_from_u64(setting("FUZZ_SEED", 0));
    let mut corpus: Vec<Vec<u8>> = seeds.iter().map(|seed| seed.as_bytes().into()).collect();
    assert!(corpus.iter().all(|seed| check(seed)), "every seed is valid");
    let end = Instant::now() + Duration::from_secs(setting("FUZZ_SECONDS", 1));
    let mut tried = 0;
    let mut accepted = 0;
    while Instant::now() < end {
        let mut input = corpus.choose(&mut random).unwrap().clone();
        for _ in 0..random.random_range(1..4) {
            mutate(&mut input, seeds.choose(&mut random).unwrap().as_bytes(), &mut random);
        }
        input.truncate(MAX_SIZE);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&input)));
        tried += 1;
        if outcome.unwrap_or_else(|_| panic!("the input was {}", input.escape_ascii())) {
            accepted += 1;
            if corpus.len() < MAX_CORPUS {
                corpus.push(input);
            } else {
                corpus[random.random_range(seeds.len()..MAX_CORPUS)] = input;
            }
        }
    }
    println!("{tried} inputs, of which {accepted} were accepted");
}

/// Some value or key in the text, or failing that any few bytes.
fn part_of(text: &[u8], random: &mut ChaCha8Rng) -> std::ops::Range<usize> {
    let from = random.random_range(0..=text.len());
    let start = text[from..]
        .iter()
        .position(|byte| b"[{:,".contains(byte))
        .map_or(from, |found| from + found + 1);
    let mut values =
        serde_json::Deserializer::from_slice(&text[start..]).into_iter::<serde::de::IgnoredAny>();
    match values.next() {
        Some(Ok(_)) if random.random_ratio(9, 10) => start..start + values.byte_offset(),
        _ => from..text.len().min(from + random.random_range(0..4)),
    }
}

fn mutate(input: &mut Vec<u8>, other: &[u8], random: &mut ChaCha8Rng) {
    let replacement = match random.random_range(0..8) {
        0 => vec![random.random()],
        1 => Vec::new(),
        2 | 3 => ODD_VALUES.choose(random).unwrap().as_bytes().into(),
        4 | 5 => other[part_of(other, random)].into(),
        _ => input[part_of(input, random)].into(),
    };
    input.splice(part_of(input, random), replacement);
}
