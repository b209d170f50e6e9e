//! The ids of runs, writes and interrupts, which are `<tenant>/<opaque>`.

use crate::hash::hash_parts;

/// An id that is the same for the same parts. Stores hold these, so they never change.
pub(crate) fn hashed_id(tenant: &str, parts: &[&[u8]]) -> String {
    format!("{tenant}/{}", hex::encode(&hash_parts(parts)[..16]))
}

/// The name of the tenant whose id this is.
pub(crate) fn tenant_of_id(id: &str) -> &str {
    id.split('/').next().unwrap_or_default()
}
