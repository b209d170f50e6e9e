//! Finds the server or tool that a script means by a name, which may be in its identifier form.

use std::sync::Arc;

use super::listing_cache::Patience;
use super::upstream::Upstream;
use crate::mcp::Listing;
use crate::scripts::identifier_of;
use crate::text::{nearest, shorten};

/// What a name stands for, among those that are known.
#[derive(Debug, PartialEq)]
pub(crate) enum Meaning<'a> {
    One(&'a str),
    /// It is the identifier form of all these.
    Several(Vec<&'a str>),
    None {
        nearest: Option<&'a str>,
    },
}

/// An exact name wins over an identifier form, since nothing else could reach it.
pub(crate) fn meaning_of<'a>(name: &str, known: &[&'a str]) -> Meaning<'a> {
    if let Some(exact) = known.iter().find(|known| **known == name) {
        return Meaning::One(exact);
    }
    let alike: Vec<_> =
        known.iter().copied().filter(|known| identifier_of(known) == name).collect();
    match alike[..] {
        [] => Meaning::None { nearest: nearest(&shorten(name, 128), known.iter().copied()) },
        [only] => Meaning::One(only),
        _ => Meaning::Several(alike),
    }
}

/// A listing in which to look for the names: a recent one if it has them all, and else a new one.
/// `None` if the server gives none.
pub(crate) async fn listing_with(upstream: &Upstream, names: &[&str]) -> Option<Arc<Listing>> {
    if let Some(binding) = &upstream.binding {
        return binding.verified().await.ok();
    }
    let has_all = |listing: &Arc<Listing>| {
        let tools = || listing.tools.iter().map(|tool| &tool.name);
        names.iter().all(|name| {
            tools().any(|tool| tool == name) || tools().any(|tool| identifier_of(tool) == *name)
        })
    };
    match upstream.listing.recent().filter(has_all) {
        Some(listing) => Some(listing),
        None => upstream.listing.get(&upstream.client, Patience::Whole).await.ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_exact_or_the_identifier_form_of_one() {
        let known = ["get-item", "a-b", "a_b", "x-y", "x.y", "2fa"];
        let meaning = |name| meaning_of(name, &known);
        assert_eq!(meaning("get_item"), Meaning::One("get-item"));
        assert_eq!(meaning("_2fa"), Meaning::One("2fa"));
        assert_eq!(meaning("a_b"), Meaning::One("a_b"));
        assert_eq!(meaning("x_y"), Meaning::Several(vec!["x-y", "x.y"]));
        assert_eq!(meaning("getItem"), Meaning::None { nearest: Some("get-item") });
    }
}
