//! The folders that an editor's file speaks of.

use std::env::home_dir;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::editor::Editor;

/// The folders of a project in which editors keep their files.
const HIDDEN_FOLDERS: [&str; 18] = [
    ".amazonq",
    ".amp",
    ".claude",
    ".codeium",
    ".codex",
    ".continue",
    ".copilot",
    ".cursor",
    ".devcontainer",
    ".gemini",
    ".junie",
    ".kilocode",
    ".kiro",
    ".opencode",
    ".qwen",
    ".roo",
    ".vscode",
    ".zed",
];

/// The project that a file in `folder` is for. A user's own file is for whichever is open,
/// which is `current`.
pub(super) fn workspace(folder: &Path, editor: Editor, current: &Path) -> PathBuf {
    let is_hidden = |above: &&Path| HIDDEN_FOLDERS.iter().any(|name| above.ends_with(name));
    let holder = folder.ancestors().take(2).find(is_hidden).and_then(Path::parent);
    let is_users_own = home_dir().is_some_and(|home| {
        let settings = [".config", "Library/Application Support"].map(|name| home.join(name));
        holder == Some(&home) || settings.iter().any(|settings| folder.starts_with(settings))
    });
    // Claude Desktop has no projects, and nothing is known of the others.
    if is_users_own && !matches!(editor, Editor::ClaudeDesktop | Editor::Other) {
        return current.to_owned();
    }
    holder.unwrap_or(folder).to_owned()
}

/// Which of Claude Code's `projects` the folder belongs to: the nearest at or above it, within its repository.
pub(super) fn claude_project<'a>(
    projects: &'a Map<String, Value>,
    folder: &Path,
) -> Option<(PathBuf, &'a Value)> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let known: Vec<_> =
        projects.iter().map(|(path, project)| (real(Path::new(path)), project)).collect();
    let folder = real(folder);
    let home = home_dir().map(|home| real(&home));
    for above in folder.ancestors() {
        // Having once been opened does not make the home folder everything's project.
        if above != folder && Some(above) == home.as_deref() {
            break;
        }
        if let Some(found) = known.iter().find(|(path, _)| path == above) {
            return Some(found.clone());
        }
        if above.join(".git").exists() {
            break;
        }
    }
    None
}
