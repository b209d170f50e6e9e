//! packhost's own folders among the user's.

use std::path::PathBuf;

/// For what can be made again. Compiled packs run as native code, so they are kept apart from any
/// project folder, which may have come from a stranger.
pub(super) fn cache_folder() -> Option<PathBuf> {
    user_folder("XDG_CACHE_HOME", ".cache")
}

/// For what must outlive a project's folder.
pub(crate) fn state_folder() -> Option<PathBuf> {
    user_folder("XDG_STATE_HOME", ".local/state")
}

/// It is in the folder that the variable names, or else in `in_home`.
fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let named =
        |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named(variable).or_else(|| Some(named("HOME")?.join(in_home)))?.join("packhost"))
}
