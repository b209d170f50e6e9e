//! The identifier form of a name.

/// A server's or a tool's name as it can follow a dot in a script: `get_item` for `get-item`.
/// The JavaScript test kit has the same rule.
pub(crate) fn identifier_of(name: &str) -> String {
    let is_kept = |c: char| c.is_ascii_alphanumeric() || c == '$' || !c.is_ascii();
    let prefix = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    prefix.chars().chain(name.chars().map(|c| if is_kept(c) { c } else { '_' })).collect()
}
