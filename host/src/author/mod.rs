//! What a pack's author needs: a folder to start from, and a build. Knows nothing of the host.

mod assets;
mod build;
mod files;
mod folder;
mod js;
mod language;
mod npm;
mod python;
mod rust;
mod scaffold;
mod script_files;
mod sources;
mod tool;

pub(crate) use build::build;
pub(crate) use files::write_if_changed;
pub(crate) use folder::PackFolder;
pub(crate) use language::Language;
pub(crate) use rust::Target;
pub(crate) use scaffold::scaffold;
pub(crate) use sources::{code_stamp, imports_stamp};
pub(crate) use tool::BuildProgress;
