//! Finds the server or tool that a script means by a name, which may be in its identifier form.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use super::listing_cache::Patience;
use super::upstream::Upstream;
use crate::mcp::Listing;
use crate::scripts::identifier_of;
use crate::text::{nearest, shorten};

/// The names of a tenant's servers, or of one server's tools.
pub(crate) struct KnownNames<'a> {
    exact: BTreeSet<&'a str>,
    /// Made when a name is first not an exact one.
    by_identifier: OnceLock<HashMap<String, Vec<&'a str>>>,
}

impl<'a> KnownNames<'a> {
    pub(crate) fn new(names: impl Iterator<Item = &'a str>) -> Self {
        Self { exact: names.collect(), by_identifier: OnceLock::new() }
    }

    /// Those that the name stands for. An exact name wins, since nothing else could reach it.
    pub(crate) fn meanings(&self, name: &str) -> &[&'a str] {
        if let Some(exact) = self.exact.get(name) {
            return std::slice::from_ref(exact);
        }
        let by_identifier = self.by_identifier.get_or_init(|| {
            let mut index: HashMap<_, Vec<_>> = HashMap::new();
            self.exact
                .iter()
                .for_each(|name| index.entry(identifier_of(name)).or_default().push(*name));
            index
        });
        by_identifier.get(name).map_or(&[], Vec::as_slice)
    }

    /// It compares the name with every other, so use it sparingly.
    pub(crate) fn nearest(&self, name: &str) -> Option<&'a str> {
        nearest(&shorten(name, 128), self.exact.iter().copied())
    }
}

/// A listing in which to look for the names: a recent one if it has them all, and else a new one.
/// `None` if the server gives none.
pub(crate) async fn listing_with(upstream: &Upstream, names: &[&str]) -> Option<Arc<Listing>> {
    upstream.check_login().await.ok()?;
    if let Some(binding) = &upstream.binding {
        return binding.verified().await.ok();
    }
    let has_all = |listing: &Arc<Listing>| {
        let known = KnownNames::new(listing.tools.iter().map(|tool| tool.name.as_str()));
        names.iter().all(|name| !known.meanings(name).is_empty())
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
        let known = KnownNames::new(["get-item", "a-b", "a_b", "x-y", "x.y", "2fa"].into_iter());
        assert_eq!(known.meanings("get_item"), ["get-item"]);
        assert_eq!(known.meanings("_2fa"), ["2fa"]);
        assert_eq!(known.meanings("a_b"), ["a_b"]);
        assert_eq!(known.meanings("x_y"), ["x-y", "x.y"]);
        assert_eq!(known.meanings("getItem"), [""; 0]);
        assert_eq!(known.nearest("getItem"), Some("get-item"));
    }
}
