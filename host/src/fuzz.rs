//! Runs the parsers' fuzz targets: under libFuzzer in `make fuzz`, and otherwise on their seeds.

use std::ops::Range;

use serde::de::IgnoredAny;

/// What has tripped parsers up before, and what a fuzzer would be slow to come upon.
const ODD_VALUES: [&str; 20] = [
    "null",
    "true",
    "-1",
    "1.0",
    "1e999",
    "18446744073709551616",
    r#""""#,
    r#""\ud800""#,
    r#""\u0000""#,
    r#""é😀""#,
    r#""\\""#,
    r#""\"]""#,
    r##""#""##,
    r#""${""#,
    "{}",
    "[[[[[[[[]]]]]]]]",
    r##"{"$ref":"#"}"##,
    r#"{"$serde_json::private::RawValue":1}"#,
    "\n",
    "\u{feff}",
];

/// Tries each seed whole, cut short at each byte, without each byte, and with each odd value in
/// place of each of its own. `check` panics on a fault, and says whether the input was accepted.
pub(crate) fn run(seeds: &[&str], check: impl Fn(&[u8]) -> bool + 'static) {
    for seed in seeds.iter().map(|seed| seed.as_bytes()) {
        assert!(check(seed), "the seed {} is refused", seed.escape_ascii());
        for at in 0..seed.len() {
            check(&seed[..at]);
            check(&[&seed[..at], &seed[at + 1..]].concat());
        }
        for value in values_in(seed) {
            for odd in ODD_VALUES {
                check(&[&seed[..value.start], odd.as_bytes(), &seed[value.end..]].concat());
            }
        }
    }
    #[cfg(fuzzing)]
    libfuzzer::run(seeds, Box::new(check));
}

/// What follows each separator: a JSON value if there is one, and otherwise a word.
fn values_in(seed: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_separator = |byte: &u8| b"[{(:,= \n".contains(byte);
    let starts = (0..seed.len()).filter(move |at| *at == 0 || is_separator(&seed[at - 1]));
    starts.map(move |start| {
        let rest = &seed[start..];
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
        let length = match values.next() {
            Some(Ok(_)) => values.byte_offset(),
            _ => rest.iter().position(is_separator).unwrap_or(rest.len()),
        };
        start..start + length
    })
}

/// `scripts/fuzz-parsers` instruments this crate, and links libFuzzer.
#[cfg(fuzzing)]
#[expect(unsafe_code, reason = "libFuzzer's interface is C")]
mod libfuzzer {
    use std::cell::RefCell;
    use std::ffi::{CString, c_char, c_int};
    use std::path::Path;

    type Check = Box<dyn Fn(&[u8]) -> bool>;

    thread_local! {
        /// libFuzzer calls back on the thread that started it.
        static CHECK: RefCell<Check> = RefCell::new(Box::new(|_| unreachable!()));
    }

    unsafe extern "C" {
        fn LLVMFuzzerRunDriver(
            count: *mut c_int,
            arguments: *mut *const *const c_char,
            try_input: unsafe extern "C" fn(*const u8, usize) -> c_int,
        ) -> c_int;
    }

    /// A panic cannot leave this function, so it aborts, and libFuzzer saves the input.
    unsafe extern "C" fn try_input(data: *const u8, size: usize) -> c_int {
        // SAFETY: libFuzzer passes its own copy of the input, which is never null.
        let input = unsafe { std::slice::from_raw_parts(data, size) };
        CHECK.with_borrow(|check| check(input));
        0
    }

    fn dictionary_line(value: &str) -> String {
        let escaped: String = value.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
        format!("\"{escaped}\"\n")
    }

    /// Ends the process, so each target needs one of its own.
    pub(super) fn run(seeds: &[&str], check: Check) {
        CHECK.set(check);
        let [corpus, flags] =
            ["FUZZ_CORPUS", "FUZZ_FLAGS"].map(|name| std::env::var(name).unwrap());
        for (number, seed) in seeds.iter().enumerate() {
            std::fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
        }
        let dictionary = format!("{corpus}.dict");
        std::fs::write(&dictionary, super::ODD_VALUES.map(dictionary_line).concat()).unwrap();
        let dictionary = format!("-dict={dictionary}");
        let words = ["fuzz", &corpus, &dictionary].into_iter().chain(flags.split_whitespace());
        let words: Vec<_> = words.map(|word| CString::new(word).unwrap()).collect();
        let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
        // SAFETY: the pointers are to as many C strings as the count says, which outlive the call.
        unsafe {
            LLVMFuzzerRunDriver(&mut (words.len() as c_int), &mut pointers.as_ptr(), try_input)
        };
    }
}
