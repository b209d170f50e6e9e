//! Stops a build for Windows at once, and not with hundreds of errors at its end.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_WINDOWS").is_some() {
        println!(
            "cargo::error=packhost does not run on Windows itself; build it in WSL: https://learn.microsoft.com/windows/wsl/install"
        );
    }
}
