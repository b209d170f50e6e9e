//! The ids of runs, writes and interrupts, which are `<tenant>/<opaque>`.

/// The name of the tenant whose id this is.
pub(crate) fn tenant_of_id(id: &str) -> &str {
    id.split('/').next().unwrap_or_default()
}
