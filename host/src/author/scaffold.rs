//! `packhost new`.

use std::path::Path;

use super::assets;
use super::build::write_sdk;
use super::files::{at, write_if_changed};
use super::folder::PackFolder;
use super::language::Language;
use crate::error::{Result, error};

/// Writes a pack that builds, runs and has a test, into a folder that is new or empty.
pub(crate) fn scaffold(folder: &Path, language: Language) -> Result<String> {
    let folder = std::path::absolute(folder).map_err(at(folder))?;
    let is_taken = match std::fs::read_dir(&folder) {
        Ok(entries) => entries.flatten().any(|entry| entry.file_name() != ".git"),
        Err(_) => folder.exists(),
    };
    if is_taken {
        return Err(error!(
            Invalid,
            "{} is not an empty folder; give a new name",
            folder.display()
        ));
    }
    let name = package_name(&folder.file_name().unwrap_or_default().to_string_lossy());
    // Two packs with one name must not share their idempotency keys.
    let store = format!("{name}-{:08x}", rand::random::<u32>());
    let templates =
        ["common", language.name()].map(|part| assets::files(&format!("templates/{part}")));
    for (path, content) in templates.concat() {
        let text = String::from_utf8_lossy(content)
            .replace("{{name}}", &name)
            .replace("{{store}}", &store)
            .replace("{{toolchain}}", toolchain_steps(language))
            .replace("{{test}}", language.test_command());
        write_if_changed(&folder.join(path), text.as_bytes())?;
    }
    write_sdk(&PackFolder { folder, language: language.of_sdk() })?;
    Ok(format!("private.{name}"))
}

/// The steps of the CI recipe that install what the language needs.
fn toolchain_steps(language: Language) -> &'static str {
    match language {
        Language::Rust => "      - run: rustup target add wasm32-unknown-unknown",
        Language::Python => concat!(
            "      - uses: actions/setup-python@v6\n",
            "        with: { python-version: \"3.14\" }\n",
            "      - run: pip install pytest"
        ),
        Language::Js | Language::Ts => {
            concat!("      - uses: actions/setup-node@v5\n", "        with: { node-version: 24 }")
        }
    }
}

/// A name that cargo, pip and npm all take.
fn package_name(folder: &str) -> String {
    const RESERVED: [&str; 8] =
        ["alloc", "core", "proc-macro", "self", "std", "test", "packhost-sdk", "node-modules"];
    let folder = folder.to_lowercase();
    let words: Vec<_> = folder
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(8)
        .collect();
    let name: String = words.join("-").chars().take(64).collect();
    let is_usable =
        name.starts_with(|c: char| c.is_ascii_alphabetic()) && !RESERVED.contains(&name.as_str());
    if is_usable { name } else { format!("pack-{name}") }.trim_end_matches('-').into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_folder_gives_a_usable_name() {
        for (folder, name) in [
            ("My Pack_2", "my-pack-2"),
            ("2fa", "pack-2fa"),
            ("日本", "pack"),
            ("test", "pack-test"),
        ] {
            assert_eq!(super::package_name(folder), name);
        }
    }
}
