//! PostgreSQL as it is deployed.

mod connecting;
mod faults;
mod groups;
mod schemas;
mod tls;

use packhost_tests::*;

/// A project whose home folder is its own, so that none of this user's files is read.
fn project(store: &str, rest: &str) -> Project {
    let project = Project::new(format!("store = {store:?}\nstore_timeout = '1s'\n{rest}"));
    let home = project.folder().display().to_string();
    project.env("HOME", home)
}

/// What `check` says of a store that works.
#[track_caller]
fn works(project: &Project) -> String {
    project.run(&["check"]).succeeded().stdout
}

/// What `check` says of one that does not, which is never its password.
#[track_caller]
fn fails(project: &Project) -> String {
    let output = project.run(&["check"]);
    let said = output.stdout.clone() + &output.stderr;
    assert!(output.code != Some(0) && !said.contains("hunter2"), "{said}");
    said
}
