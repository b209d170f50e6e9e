//! Ranks tools for a query by BM25, over their names, descriptions and argument names.

use rust_stemmers::{Algorithm, Stemmer};

/// BM25's usual constants: how soon a repeated word stops counting, and how much length matters.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
/// A word counts this many times in a name, against once in a description.
const NAME_WEIGHT: f64 = 4.0;
/// For a word that only begins or continues the query's, as `repo` and `repository` do.
const PARTIAL_WEIGHT: f64 = 0.4;
const MIN_PARTIAL_SIZE: usize = 3;
const MAX_QUERY_WORDS: usize = 32;
/// Of each text, so that a search costs no more than the number of tools.
const MAX_WORDS: usize = 500;
const FILLERS: [&str; 16] = [
    "a", "an", "the", "of", "to", "in", "on", "for", "and", "or", "with", "by", "from", "is", "it",
    "my",
];

/// What is searched of one tool.
pub(super) struct Document {
    name: Vec<String>,
    others: Vec<String>,
}

impl Document {
    pub(super) fn new(name: &str, others: &[&str]) -> Self {
        Self { name: words(name), others: others.iter().flat_map(|text| words(text)).collect() }
    }

    fn length(&self) -> f64 {
        NAME_WEIGHT * self.name.len() as f64 + self.others.len() as f64
    }

    fn frequency(&self, wanted: &str) -> f64 {
        let count = |words: &[String]| words.iter().map(|word| likeness(word, wanted)).sum::<f64>();
        NAME_WEIGHT * count(&self.name) + count(&self.others)
    }
}

/// The places of the documents that match, best first. A query with no words matches all.
pub(super) fn rank(query: &str, documents: &[Document]) -> Vec<usize> {
    let wanted = words(query);
    let total = documents.len() as f64;
    let mean_length = documents.iter().map(Document::length).sum::<f64>() / total;
    let mut scores = vec![0.0; documents.len()];
    for word in wanted.iter().take(MAX_QUERY_WORDS) {
        let frequencies: Vec<_> =
            documents.iter().map(|document| document.frequency(word)).collect();
        let matches = frequencies.iter().filter(|frequency| **frequency > 0.0).count() as f64;
        let rarity = (1.0 + (total - matches + 0.5) / (matches + 0.5)).ln();
        for ((score, frequency), document) in scores.iter_mut().zip(frequencies).zip(documents) {
            let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * document.length() / mean_length;
            *score += rarity * frequency / (frequency + SATURATION * length);
        }
    }
    let mut places: Vec<_> =
        (0..documents.len()).filter(|place| wanted.is_empty() || scores[*place] > 0.0).collect();
    places.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
    places
}

fn likeness(word: &str, wanted: &str) -> f64 {
    let is_long_enough = word.len().min(wanted.len()) >= MIN_PARTIAL_SIZE;
    // Languages without spaces have whole phrases for words.
    let is_inside = !wanted.is_ascii() && word.contains(wanted);
    if word == wanted {
        1.0
    } else if is_inside || is_long_enough && (word.starts_with(wanted) || wanted.starts_with(word))
    {
        PARTIAL_WEIGHT
    } else {
        0.0
    }
}

/// The stems of a text's words, where `listIssues` and `list_issues` are two each.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in text.chars().take(MAX_WORDS * 16) {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
        previous = c;
    }
    let stemmer = Stemmer::create(Algorithm::English);
    let all = spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && !FILLERS.contains(word));
    all.take(MAX_WORDS).map(|word| stemmer.stem(word).into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_most_and_word_forms_match() {
        let documents = [
            Document::new(
                "git add_comment",
                &["Comments on an issue or on a pull request.", "body"],
            ),
            Document::new("git createIssue", &["Opens a ticket.", "title assignee"]),
            Document::new("git list-repositories", &["列出仓库", ""]),
        ];
        assert_eq!(rank("creating issues", &documents), [1, 0]);
        assert_eq!(rank("assignees", &documents), [1]);
        assert_eq!(rank("repo", &documents), [2]);
        assert_eq!(rank("仓库", &documents), [2]);
        assert_eq!(rank("weather", &documents), [0; 0]);
        assert_eq!(rank("*", &documents), [0, 1, 2]);
    }
}
