//! [`Statement`].

use super::param::Param;

/// A statement that decides for itself: it needs no earlier one's result, so several can be sent
/// at once. All that comes of it is how many rows it changed or found.
#[derive(Clone)]
pub(crate) struct Statement {
    pub(super) sql: &'static str,
    pub(super) params: Vec<Param>,
}

impl Statement {
    pub(crate) fn new(sql: &'static str, params: &[Param]) -> Self {
        Self { sql, params: params.to_vec() }
    }

    /// The bytes of its parameters.
    pub(crate) fn size(&self) -> usize {
        self.params.iter().map(Param::size).sum()
    }
}
