//! Imports point down the table in docs/architecture.md, and no files form a circle.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use packhost_tests::*;

use self::imports::{Imports, Sources};

fn read_sources(root: &Path, folder: &Path, sources: &mut Sources) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            read_sources(root, &path, sources);
        } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("main.rs") {
            let name = path.strip_prefix(root).unwrap().to_str().unwrap();
            sources.insert(name.into(), std::fs::read_to_string(&path).unwrap());
        }
    }
}

fn sources() -> Sources {
    let mut sources = Sources::new();
    read_sources(&in_repository("host/src"), &in_repository("host/src"), &mut sources);
    sources
}

/// Each module's row, from the top.
fn rows() -> BTreeMap<String, usize> {
    let page = std::fs::read_to_string(in_repository("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Modules")).unwrap();
    let cells =
        section.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once("` |")?.0));
    cells
        .enumerate()
        .flat_map(|(row, names)| names.split("`, `").map(move |name| (name.into(), row)))
        .collect()
}

fn module_of(file: &str) -> &str {
    file.split(['/', '.']).next().unwrap()
}

fn problems(sources: &Sources) -> Vec<String> {
    let rows = rows();
    let Imports { by_file, split_types } = Imports::of(sources);
    let mut problems = split_types;
    for (file, imported) in by_file.iter().filter(|(file, _)| *file != "lib.rs") {
        let Some(own) = rows.get(module_of(file)) else {
            problems.push(format!("{file} is in no module of the table"));
            continue;
        };
        for other in imported.iter().filter(|other| module_of(other) != module_of(file)) {
            if rows.get(module_of(other)).is_none_or(|row| row <= own) {
                problems.push(format!("{file} imports {other}, which is not below it"));
            }
        }
        if reachable(&by_file, file).contains(file) {
            problems.push(format!("{file} is in a circle"));
        }
    }
    problems
}

fn reachable<'a>(
    by_file: &'a BTreeMap<String, BTreeSet<String>>,
    from: &str,
) -> BTreeSet<&'a String> {
    let mut found = BTreeSet::new();
    let mut next: Vec<_> = by_file[from].iter().collect();
    while let Some(file) = next.pop() {
        if found.insert(file) {
            next.extend(&by_file[file]);
        }
    }
    found
}

#[test]
fn imports_point_down_and_form_no_circle() {
    let sources = sources();
    assert_eq!(problems(&sources), [""; 0]);
    let modules: BTreeSet<_> = sources.keys().map(|file| module_of(file)).collect();
    assert!(
        rows().keys().all(|name| modules.contains(name.as_str())),
        "the table names a module that is gone"
    );
}

#[test]
fn no_sql_is_outside_the_store() {
    for (file, text) in sources().iter().filter(|(file, _)| !file.starts_with("store/")) {
        for word in ["rusqlite", "tokio_postgres", "SELECT ", "UPDATE "] {
            assert!(!text.contains(word), "{file} has `{word}`");
        }
    }
}

/// A small crate with the host's module names, and one more line in one file.
fn problems_with(file: &str, planted: &str) -> String {
    let mut sources: Sources = [
        ("lib.rs", "mod host; mod store; pub use host::Host;"),
        ("host/mod.rs", "mod handle; pub use handle::Host;"),
        ("host/handle.rs", "use crate::store::Store; pub struct Host(Store);"),
        (
            "store/mod.rs",
            "mod all; mod rows; mod sql; pub(crate) use all::Store; use all::Store as Renamed;",
        ),
        ("store/all.rs", "use super::rows::Row; pub struct Store(Row);"),
        ("store/rows.rs", "use super::sql; pub struct Row(sql::Cell);"),
        ("store/sql.rs", "pub struct Cell;"),
    ]
    .map(|(file, text)| (file.into(), text.into()))
    .into();
    assert_eq!(problems(&sources), [""; 0]);
    sources.get_mut(file).unwrap().push_str(planted);
    problems(&sources).join("\n")
}

#[test]
fn an_upward_import_is_caught_however_it_is_written() {
    for planted in [
        "use crate::host::Host;",
        "use crate::{\n    host::{Host as Other},\n};",
        "use crate::Host;",
        "use super::super::host::Host;",
        "use crate::host::*;",
        "use crate::*; fn f(_: Host) {}",
        "use crate as root; fn f(_: root::host::Host) {}",
        "fn f(_: crate::host::Host) {}",
        "fn f() { use crate::host; }",
        "fn f() { println!(\"{}\", size_of::<crate::Host>()); }",
        "macro_rules! m { () => { $crate::host::Host::new() } }",
        "#[derive(Serialize)] struct S(#[serde(with = \"crate::host::Host\")] u8);",
        "mod inner { type T = super::super::super::Host; }",
    ] {
        assert_contains!(problems_with("store/sql.rs", planted), "store/sql.rs imports host/");
    }
}

#[test]
fn a_circle_is_caught_however_it_is_written() {
    for planted in [
        "use super::all::Store;",
        "use super::Store;",
        "use super::Renamed;",
        "use crate::store::{self as own}; type T = own::Store;",
        "use super::*; type T = Store;",
        "use super::rows;",
        "fn f() { super::rows::Row::new(); }",
    ] {
        assert_contains!(problems_with("store/sql.rs", planted), "store/sql.rs is in a circle");
    }
}

#[test]
fn a_type_that_is_spread_over_files_is_caught() {
    assert_contains!(
        problems_with("store/all.rs", "impl Row {}"),
        "store/all.rs has methods of `Row`"
    );
}
