//! What the packages rest on. `make check-install` tries the packages themselves.

use packhost_tests::*;

#[test]
fn a_build_for_windows_stops_with_one_line_that_points_to_wsl() {
    let project = Project::empty();
    let mut rustc = project.command("rustc");
    Running::start(rustc.arg(in_repository("host/build.rs"))).wait().succeeded();
    let errors_with = |variable: &str| {
        let output = project.shell(&format!("{variable}= ./build")).wait().succeeded();
        let errors = output.stdout.lines().filter(|line| line.starts_with("cargo::error="));
        errors.map(str::to_owned).collect::<Vec<_>>()
    };

    assert!(errors_with("CARGO_CFG_UNIX").is_empty());
    let errors = errors_with("CARGO_CFG_WINDOWS");
    assert_eq!(errors.len(), 1);
    assert_contains!(errors[0], "WSL");
}
