//! The `packhost` command.

use libmimalloc_sys::{mi_option_set_default, mi_option_t};

/// glibc's allocator keeps what each thread has freed for that thread, which takes a busy host far
/// past `max_memory`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay` in `mimalloc.h`, which the bindings do not name.
const PURGE_DELAY: mi_option_t = 15;

#[expect(unsafe_code, reason = "neither allocator has a safe way to set an option")]
fn main() -> std::process::ExitCode {
    // Freed memory goes back at once. In the default second, a tenant can free hundreds of MiB.
    // SAFETY: no other thread has started, so none is reading the option.
    unsafe { mi_option_set_default(PURGE_DELAY, 0) };
    // SQLite still uses glibc's, from any blocking thread. Each further arena would keep its own peak.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: no other thread has started, so none is allocating.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
    packhost::cli::main()
}
