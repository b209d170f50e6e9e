//! Says where two values differ, for a person to read.

use std::collections::BTreeMap;

use super::fold::lossy;
use super::value::Json;
use crate::text::shorten;

const MAX_SHOWN: usize = 10;
/// Deeper or larger values are compared as texts, which keeps the work in proportion to their size.
const MAX_DEPTH: usize = 12;
const MAX_VALUES: usize = 20_000;
/// How many bytes of a value are shown, and how many of them come before its first change.
const EXCERPT_SIZE: usize = 200;
const EXCERPT_LEAD: usize = 40;

/// Three lines for each place where the values differ, named from `root`. It is empty if they
/// differ only in spacing, escapes or the order of members.
pub(crate) fn difference(root: &str, was: &Json, now: &Json) -> String {
    let mut found = Vec::new();
    compare(root, Some(was), Some(now), 0, &mut found);
    if let Some(one_too_many) = found.get_mut(MAX_SHOWN) {
        *one_too_many = "and more".into();
    }
    found.join("\n")
}

fn compare(
    path: &str,
    was: Option<&Json>,
    now: Option<&Json>,
    depth: usize,
    found: &mut Vec<String>,
) {
    if found.len() > MAX_SHOWN || was == now {
        return;
    }
    if let (Some(was), Some(now)) = (was, now) {
        if depth < MAX_DEPTH && have_like_parts(was, now) {
            for (place, [was, now]) in paired_parts(was, now) {
                compare(&place.after(path), was.as_ref(), now.as_ref(), depth + 1, found);
            }
            return;
        }
        if mean_the_same(was, now) {
            return;
        }
    }
    let [was, now] = [was, now].map(|value| value.map_or("(absent)", Json::as_str));
    let alike = was.bytes().zip(now.bytes()).take_while(|(a, b)| a == b).count();
    found.push(format!("{path}\n  was: {}\n  now: {}", excerpt(was, alike), excerpt(now, alike)));
}

fn have_like_parts(was: &Json, now: &Json) -> bool {
    let are_alike = was.is_object() && now.is_object() || was.is_array() && now.is_array();
    are_alike && !was.has_more_values_than(MAX_VALUES) && !now.has_more_values_than(MAX_VALUES)
}

fn mean_the_same(was: &Json, now: &Json) -> bool {
    let can_be_hashed = |value: &Json| !value.is_deeper_than(Json::MAX_DEPTH);
    can_be_hashed(was) && can_be_hashed(now) && was.digest() == now.digest()
}

/// Where a part stands in its object or array.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Member(String),
    Element(usize),
}

impl Place {
    fn after(&self, path: &str) -> String {
        let is_word = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
        };
        match self {
            Self::Member(name) if is_word(name) => format!("{path}.{}", shorten(name, 64)),
            Self::Member(name) => format!("{path}[{}]", Json::of(&shorten(name, 64))),
            Self::Element(index) => format!("{path}[{index}]"),
        }
    }
}

fn paired_parts(was: &Json, now: &Json) -> BTreeMap<Place, [Option<Json>; 2]> {
    let mut pairs: BTreeMap<_, [Option<Json>; 2]> = BTreeMap::new();
    for (side, value) in [was, now].into_iter().enumerate() {
        let mut index = 0;
        value.for_each(|name, part| {
            let place = name.map_or(Place::Element(index), |name| Place::Member(lossy(name)));
            pairs.entry(place).or_default()[side] = Some(part);
            index += 1;
        });
    }
    pairs
}

/// The part of the text around its first change, on one line.
fn excerpt(text: &str, first_change: usize) -> String {
    let is_in_sight = first_change + EXCERPT_LEAD < EXCERPT_SIZE;
    let start = if is_in_sight { 0 } else { text.floor_char_boundary(first_change - EXCERPT_LEAD) };
    let shown = shorten(&text[start..], EXCERPT_SIZE).replace(['\n', '\r'], " ");
    if start == 0 { shown } else { format!("…{shown}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(was: &str, now: &str) -> String {
        difference("it", &was.parse().unwrap(), &now.parse().unwrap())
    }

    #[test]
    fn each_place_that_differs_is_named_with_its_exact_texts() {
        assert_eq!(
            of(
                r#"{"a":{"b c":[1,2]},"n":1,"same":"é"}"#,
                r#"{"same":"\u00e9","n":1.0,"a":{"b c":[1]}}"#
            ),
            "it.a[\"b c\"][1]\n  was: 2\n  now: (absent)\nit.n\n  was: 1\n  now: 1.0"
        );
        assert_eq!(of(r#"{"a":1,"b":2}"#, r#"{ "b": 2, "a": 1 }"#), "");
    }

    #[test]
    fn a_change_far_into_a_text_is_in_sight() {
        let text = |word| format!("\"{}{word}{}\"", "é".repeat(5000), "z".repeat(5000));
        let shown = of(&text("old"), &text("new"));
        assert!(shown.contains("éoldz") && shown.contains("énewz") && shown.len() < 500, "{shown}");
    }

    #[test]
    fn it_is_short_however_much_differs() {
        let many = |item| format!("[{}]", vec![item; 5000].join(","));
        assert_eq!(of(&many("1"), &many("2")).lines().count(), 31);
        let deep = |leaf| format!("{}{leaf}{}", "[".repeat(5000), "]".repeat(5000));
        assert!(of(&deep("1"), &deep("2")).contains("[2]"));
    }
}
