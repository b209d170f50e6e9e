//! The `packhost` command.

use std::ffi::c_long;

use libmimalloc_sys::{mi_option_set_default, mi_option_t};

/// glibc's allocator keeps what each thread has freed for that thread, which takes a busy host far
/// past `max_memory`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay` in `mimalloc.h`, which the bindings do not name.
const PURGE_DELAY: mi_option_t = 15;
/// How long freed memory is kept. In the default second, a tenant can free hundreds of megabytes.
const PURGE_DELAY_MS: c_long = 10;

#[expect(unsafe_code, reason = "mimalloc has no safe way to set an option")]
fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started, so none is reading the option.
    unsafe { mi_option_set_default(PURGE_DELAY, PURGE_DELAY_MS) };
    packhost::cli::main()
}
