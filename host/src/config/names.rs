//! The names of servers, tenants and end users.

use crate::text::is_control;

const LONGEST_NAME: usize = 128;

/// A tenant's name is in URLs and run ids, so it keeps to a safe alphabet.
pub(crate) fn check_tenant_name(name: &str) -> Result<(), String> {
    check_name(name, is_plain)
}

pub(super) fn check_server_id(id: &str) -> Result<(), String> {
    check_name(id, suits_server_id)
}

/// An end user's name is the platform's own id for them, so nearly any text will do.
pub(crate) fn check_user_name(name: &str) -> Result<(), String> {
    if (1..=256).contains(&name.len()) && name.trim() == name && !name.contains(is_control) {
        return Ok(());
    }
    Err("a user's name is 1 to 256 bytes, with no control character and no space at either end"
        .into())
}

fn check_name(name: &str, is_allowed: fn(char) -> bool) -> Result<(), String> {
    if (1..=LONGEST_NAME).contains(&name.chars().count()) && name.chars().all(is_allowed) {
        Ok(())
    } else {
        Err("a name is 1 to 128 letters, digits, dots, hyphens and underscores".into())
    }
}

pub(super) fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-".contains(c)
}

/// A server's id may be in any script.
pub(super) fn suits_server_id(c: char) -> bool {
    is_plain(c) || !(c.is_ascii() || c.is_whitespace() || is_control(c))
}
