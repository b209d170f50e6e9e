//! The clock behind `Date` and `performance`.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::bindings::context;

/// While the snapshot is made there is no host to ask.
static HAS_RUN: AtomicBool = AtomicBool::new(false);

/// Called last before the snapshot is taken.
pub(crate) fn follow_the_run() {
    HAS_RUN.store(true, Ordering::Relaxed);
}

/// Microseconds since the Unix epoch.
// SAFETY: rquickjs imports this name with this signature, and nothing else defines it.
#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    if HAS_RUN.load(Ordering::Relaxed) { context::now_ms() as f64 * 1000.0 } else { 0.0 }
}
