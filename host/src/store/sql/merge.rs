//! Merges the like statements of several batches, since PostgreSQL takes longer to start a
//! statement than to do its work for one more row.

use std::collections::HashMap;

use super::param::Param;
use super::statement::Statement;

/// So that a merged statement is never too large to be prepared.
const MAX_MERGED_SIZE: usize = 128 << 10;

/// Statements of one text, each for a row of its own.
pub(super) struct Merged<'a> {
    /// Never empty.
    pub statements: Vec<&'a Statement>,
    /// By its row's key, each statement's place among all the batches' statements.
    pub places: HashMap<String, usize>,
    size: usize,
}

impl Merged<'_> {
    fn takes(&self, statement: &Statement, key: &str) -> bool {
        statement.key_columns.is_some()
            && self.statements[0].key_columns.is_some()
            && statement.sql == self.statements[0].sql
            && self.size + statement.size() <= MAX_MERGED_SIZE
            && !self.places.contains_key(key)
    }
}

/// Keeps the order within each batch. Batches are interleaved, as concurrent transactions are.
pub(super) fn merge<'a>(batches: &[&'a [Statement]]) -> Vec<Merged<'a>> {
    let mut all: Vec<Merged<'a>> = Vec::new();
    let mut place = 0;
    for batch in batches {
        // Where the batch's last statement went.
        let mut last = None;
        for statement in *batch {
            let key = key_of(statement);
            let taker = (last.unwrap_or(0)..all.len()).find(|at| all[*at].takes(statement, &key));
            let at = taker.unwrap_or_else(|| {
                let at = last.map_or(0, |last| last + 1);
                all.insert(at, Merged { statements: Vec::new(), places: HashMap::new(), size: 0 });
                at
            });
            all[at].statements.push(statement);
            all[at].places.insert(key, place);
            all[at].size += statement.size();
            last = Some(at);
            place += 1;
        }
    }
    all
}

/// As the text of [`for_many_rows`] gives it back.
fn key_of(statement: &Statement) -> String {
    let count = statement.key_columns.map_or(0, <[_]>::len);
    let text = |param: &Param| match param {
        Param::Int(Some(number)) => number.to_string(),
        Param::Text(Some(text)) => text.to_string(),
        _ => String::new(),
    };
    statement.params[..count].iter().map(text).collect::<Vec<_>>().join(" ")
}

/// The statement's text with an array for each parameter. It gives the key of each row that it
/// changes or finds.
pub(super) fn for_many_rows(statement: &Statement) -> String {
    let key_columns = statement.key_columns.unwrap_or_default();
    let list = |prefix: &str| {
        let names = (1..=statement.params.len()).map(|number| format!("{prefix}{number}"));
        names.collect::<Vec<_>>().join(", ")
    };
    let rows = format!("unnest({}) AS given ({})", list("$"), list("p"));
    let key = format!("concat_ws(' ', {})", key_columns.join(", "));
    let sql = match statement.sql.contains("{key}") {
        true => statement.sql.replace("{key}", &key),
        false => format!("{} RETURNING {key}", statement.sql),
    };
    sql.replace('$', "given.p")
        .replace("{from_rows}", &format!("FROM {rows}"))
        .replace("{and_rows}", &format!(", {rows}"))
        // Whichever side of the join the planner starts from, it then reads no other row.
        .replace("{by_key}", "AND id = ANY($1)")
        // The planner makes no join of a subquery that has an offset.
        .replace("{for_each_row}", "OFFSET 0")
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha20Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::store::sql::params;

    fn statement(sql: &'static str, id: u64) -> Statement {
        match sql {
            "alone" => Statement::new("a", params![id]),
            _ => Statement::for_row(&["id"], sql, params![id]),
        }
    }

    #[test]
    fn claims_and_finishes_share_their_common_statements() {
        let finish = |id| ["fence", "append", "finish"].map(|sql| statement(sql, id));
        let claim = |id| ["insert", "fence", "append", "claim"].map(|sql| statement(sql, id));
        let (a, b, c, d) = (finish(1), claim(2), finish(3), claim(4));
        let merged = merge(&[&a, &b, &c, &d]);
        let shape: Vec<_> =
            merged.iter().map(|it| (it.statements[0].sql, it.statements.len())).collect();
        assert_eq!(
            shape,
            [("insert", 2), ("fence", 4), ("append", 4), ("claim", 2), ("finish", 2)]
        );
    }

    #[test]
    fn each_statement_is_sent_once_in_its_batchs_order_and_no_row_twice_at_once() {
        let mut random = ChaCha20Rng::seed_from_u64(1);
        for _ in 0..500 {
            let mut batch = || -> Vec<Statement> {
                let sql = ["a", "b", "c", "alone"];
                (0..random.random_range(0..6))
                    .map(|_| statement(sql[random.random_range(0..4)], random.random_range(0..3)))
                    .collect()
            };
            let batches = [batch(), batch(), batch(), batch()];
            let flat: Vec<_> = batches.iter().flatten().collect();
            let mut sent_in = vec![None; flat.len()];
            for (at, merged) in merge(&batches.each_ref().map(|it| &it[..])).iter().enumerate() {
                assert_eq!(merged.places.len(), merged.statements.len());
                let may_share = merged.statements.iter().all(|it| it.key_columns.is_some());
                assert!(may_share || merged.statements.len() == 1);
                for (key, place) in &merged.places {
                    assert_eq!(flat[*place].sql, merged.statements[0].sql);
                    assert_eq!(key_of(flat[*place]), *key);
                    assert_eq!(sent_in[*place].replace(at), None);
                }
            }
            let mut sent_in = sent_in.into_iter().map(Option::unwrap);
            for batch in &batches {
                assert!(sent_in.by_ref().take(batch.len()).collect::<Vec<_>>().is_sorted());
            }
        }
    }
}
