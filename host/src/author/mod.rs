//! What a pack's author needs: a folder to start from, and a build.

mod assets;
mod build;
mod cache;
mod files;
mod folder;
mod js;
mod language;
mod npm;
mod pip;
mod python;
mod rust;
mod scaffold;
mod script_files;
mod sources;
mod tool;
mod workshop;

pub(crate) use build::{build, set_up};
pub(crate) use files::write_if_changed;
pub(crate) use folder::PackFolder;
pub(crate) use language::Language;
pub(crate) use rust::Target;
pub(crate) use scaffold::scaffold;
pub(crate) use sources::{code_stamp, imports_stamp};
pub(crate) use tool::{API_KEY_VARIABLE, BuildProgress};
pub(crate) use workshop::Workshop;
