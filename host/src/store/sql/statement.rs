//! [`Statement`].

use std::sync::Arc;

use super::param::Param;

/// A statement that decides for itself: it needs no earlier one's result, so several can be sent
/// at once. All that comes of it is how many rows it changed or found.
#[derive(Clone)]
pub(crate) struct Statement {
    pub(super) sql: &'static str,
    pub(super) params: Arc<[Param]>,
    /// Set if it can be sent as one statement together with others of the same text.
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    pub(super) key_columns: Option<&'static [&'static str]>,
}

impl Statement {
    pub(crate) fn new(sql: &'static str, params: &[Param]) -> Self {
        Self { sql, params: params.into(), key_columns: None }
    }

    /// One that changes or finds a single row, whose `key_columns` are its first parameters.
    ///
    /// Its text has `{from_rows}` or `{and_rows}` where a table of parameters may be joined, and a
    /// `SELECT` gives `{key}`. `{by_key}` follows the condition on the `id` of a table that is so
    /// joined, and `{for_each_row}` ends a subquery.
    pub(crate) fn for_row(
        key_columns: &'static [&'static str],
        sql: &'static str,
        params: &[Param],
    ) -> Self {
        Self { key_columns: Some(key_columns), ..Self::new(sql, params) }
    }

    /// The bytes of its parameters.
    pub(crate) fn size(&self) -> usize {
        self.params.iter().map(Param::size).sum()
    }
}
