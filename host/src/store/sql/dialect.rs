//! [`Dialect`].

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::sync::lock;

/// Fills in the placeholders. Every statement is our own text, so there are few to remember.
pub(super) struct Dialect {
    words: &'static [(&'static str, &'static str)],
    known: Mutex<BTreeMap<String, &'static str>>,
}

impl Dialect {
    pub(super) const fn new(words: &'static [(&'static str, &'static str)]) -> Self {
        Self { words, known: Mutex::new(BTreeMap::new()) }
    }

    pub(super) fn of(&self, sql: &str) -> &'static str {
        let mut known = lock(&self.known);
        if let Some(filled) = known.get(sql) {
            return filled;
        }
        let filled =
            self.words.iter().fold(sql.to_owned(), |sql, (word, own)| sql.replace(word, own));
        known.entry(sql.to_owned()).or_insert(filled.leak())
    }
}
