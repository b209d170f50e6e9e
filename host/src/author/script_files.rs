//! Gathers the files of a pack that has no npm dependencies, and so needs no bundler.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use crate::error::{Result, error};
use crate::scripts::Script;
use crate::text;

const MAX_FILES: usize = 10_000;
const MAX_SPECIFIER_SIZE: usize = 1024;
const EXTENSIONS: [&str; 5] = ["ts", "js", "mts", "mjs", "json"];

/// The main file and all that it imports, by their paths from the folder.
pub(super) fn gather(folder: &Path, main: &str) -> Result<Script> {
    let missing =
        || error!(Pack, "there is no {main}; name the pack's main file as `main` in package.json");
    let main = resolve(folder, "", main).ok_or_else(missing)?;
    let mut script = Script { main: main.clone(), ..Script::default() };
    let mut unread = vec![main];
    while let Some(path) = unread.pop() {
        if script.files.contains_key(&path) {
            continue;
        } else if script.files.len() >= MAX_FILES {
            return Err(error!(Pack, "the pack imports more than {MAX_FILES} files"));
        }
        let source = text::read_file(&folder.join(&path)).map_err(|why| error!(Pack, "{why}"))?;
        let found = relative_imports(&source).filter_map(|specifier| {
            Some((specifier.to_owned(), resolve(folder, &path, specifier)?))
        });
        let imports: BTreeMap<_, _> = found.collect();
        unread.extend(imports.values().cloned());
        script.imports.insert(path.clone(), imports);
        script.files.insert(path, source);
    }
    Ok(script)
}

/// The strings after `from`, `import` or `import(` that begin with a dot. That needs no parser: one
/// in a comment only adds a file that is never loaded, and the engine reports any that is missed.
fn relative_imports(source: &str) -> impl Iterator<Item = &str> {
    source.match_indices(['"', '\'', '`']).filter_map(|(at, quote)| {
        let after = source[at + 1..].strip_prefix('.').map(|_| &source[at + 1..])?;
        let before = source[..at].trim_end();
        let before = before.strip_suffix('(').map_or(before, str::trim_end);
        let is_import = before.ends_with("import") || before.ends_with("from");
        let (specifier, _) =
            after[..after.floor_char_boundary(MAX_SPECIFIER_SIZE)].split_once(quote)?;
        is_import.then_some(specifier)
    })
}

/// As bundlers do: `./a.js` may mean `a.ts`, and `./a` may mean `a.js` or `a/index.js`.
fn resolve(folder: &Path, importer: &str, specifier: &str) -> Option<String> {
    let named = normalized(&Path::new(importer).with_file_name("").join(specifier));
    let as_typescript = [("js", "ts"), ("mjs", "mts")]
        .into_iter()
        .filter(|(js, _)| named.extension().is_some_and(|it| it == *js));
    let as_typescript = as_typescript.map(|(_, ts)| named.with_extension(ts));
    let completed = [named.clone(), named.join("index")]
        .into_iter()
        .flat_map(|stem| EXTENSIONS.map(|it| stem.with_added_extension(it)));
    let is_code =
        |path: &PathBuf| path.extension().is_some_and(|own| EXTENSIONS.iter().any(|it| own == *it));
    let found = [named.clone()]
        .into_iter()
        .chain(as_typescript)
        .chain(completed)
        .find(|path| is_code(path) && folder.join(path).is_file())?;
    Some(found.to_string_lossy().into())
}

/// Without `.` and inner `..`, so that a file has one name and is loaded once.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}
