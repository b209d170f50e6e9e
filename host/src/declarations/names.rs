//! [`TypeNames`].

use std::collections::HashMap;

const MAX_NAME_SIZE: usize = 100;

/// Names the types of one file, each differently.
#[derive(Default)]
pub(super) struct TypeNames {
    uses: HashMap<String, usize>,
}

impl TypeNames {
    /// `TrackerGetItem` for `tracker get-item`, and `TrackerGetItem_2` the next time.
    pub(super) fn fresh(&mut self, words: &str) -> String {
        let mut name = String::new();
        for word in
            words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
        {
            name += &word[..1].to_ascii_uppercase();
            name += &word[1..];
        }
        name.truncate(MAX_NAME_SIZE);
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name.insert(0, 'T');
        }
        let uses = self.uses.entry(name.clone()).or_default();
        *uses += 1;
        if *uses == 1 { name } else { format!("{name}_{uses}") }
    }
}
