//! [`OnAbandon`].

/// Runs a closure when dropped, unless it was disarmed: for cancelling an abandoned request.
pub(super) struct OnAbandon<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> OnAbandon<F> {
    pub(super) fn new(cancel: F) -> Self {
        Self(Some(cancel))
    }

    pub(super) fn disarm(mut self) {
        self.0 = None;
    }
}

impl<F: FnOnce()> Drop for OnAbandon<F> {
    fn drop(&mut self) {
        if let Some(cancel) = self.0.take() {
            cancel();
        }
    }
}
