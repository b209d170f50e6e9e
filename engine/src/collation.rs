//! `localeCompare` for ASCII. Sorting names is too common to refuse, and this much needs no tables.

/// Printable ASCII and whitespace, in the order of Unicode's root collation.
const ORDER: &[u8] =
    b"\t\n\x0b\x0c\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";

/// Each byte's place in that order, from 1. It is 0 for any other byte.
const WEIGHTS: [u8; 256] = {
    let mut weights = [0; 256];
    let mut place = 0;
    while place < ORDER.len() {
        weights[ORDER[place] as usize] = place as u8 + 1;
        weights[ORDER[place].to_ascii_uppercase() as usize] = place as u8 + 1;
        place += 1;
    }
    weights
};

/// -1, 0 or 1. `None` if a text has any other character.
pub(crate) fn compare(left: String, right: String) -> Option<i8> {
    let weight = |byte: u8| WEIGHTS[byte as usize];
    if left.bytes().chain(right.bytes()).any(|byte| weight(byte) == 0) {
        return None;
    }
    // Where they differ only in case, lower case comes first.
    let order =
        left.bytes().map(weight).cmp(right.bytes().map(weight)).then_with(|| right.cmp(&left));
    Some(order as i8)
}
