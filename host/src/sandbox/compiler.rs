//! Compiles a stranger's component in a child process. Compiling can hang or exhaust memory,
//! which wasmtime does not count as a flaw, and a thread cannot be killed.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use wasmtime::Engine;
use wasmtime::component::Component;

use super::engine;
use crate::error::{Result, error};
use crate::text::shorten;

/// The exit status with which the child says that the component is at fault.
const REJECTED: i32 = 2;

pub(crate) struct Compiler {
    /// A `packhost` binary of this release.
    program: PathBuf,
    time: Duration,
    memory: usize,
    /// One at a time, so that the limit on memory is the host's too.
    turn: Semaphore,
}

impl Compiler {
    pub(crate) fn new(program: PathBuf, time: Duration, memory: usize) -> Self {
        Self { program, time, memory, turn: Semaphore::new(1) }
    }

    #[expect(unsafe_code, reason = "wasmtime has no safe way to load compiled code")]
    pub(super) async fn compile(
        &self,
        engine: &Engine,
        is_pooled: bool,
        bytes: &[u8],
    ) -> Result<Component> {
        let _turn = self.turn.acquire().await;
        let failed =
            |why| error!(Internal, "cannot run the compiler {}: {why}", self.program.display());
        let mut child = tokio::process::Command::new(&self.program)
            .args([
                "compile-upload",
                &self.memory.to_string(),
                &(self.time.as_secs() + 1).to_string(),
            ])
            .args(is_pooled.then_some("--pooled"))
            .env_clear()
            // A bare program name is looked for on the child's own PATH.
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            // Or the allocator takes 1 GiB before the limit on memory is set, and hands it out after.
            .env("MIMALLOC_ARENA_EAGER_COMMIT", "0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(failed)?;
        let compile = async {
            if let Some(mut stdin) = child.stdin.take() {
                // If the child has died, its status says more than this would.
                let _ = stdin.write_all(bytes).await;
            }
            child.wait_with_output().await
        };
        let output = tokio::time::timeout(self.time, compile).await;
        let output = output
            .map_err(|_| error!(Pack, "compiling it takes longer than `compile_time`"))?
            .map_err(failed)?;
        match output.status.code() {
            // SAFETY: these bytes are wasmtime's own output, from our own program, over a private pipe.
            Some(0) => unsafe { Component::deserialize(engine, &output.stdout) }
                .map_err(|why| error!(Pack, "its compiled code cannot be loaded here: {why:#}")),
            Some(REJECTED) => Err(error!(
                Pack,
                "it is not a component that can run here: {}",
                shorten(String::from_utf8_lossy(&output.stderr).trim(), 2000)
            )),
            _ => Err(error!(
                Pack,
                "compiling it failed ({}); it may need more than `compile_memory`", output.status
            )),
        }
    }
}

/// The child's side: a component on stdin, compiled code on stdout. Returns the exit status.
pub(crate) fn compile_stdin(memory: u64, seconds: u64, is_pooled: bool) -> i32 {
    match compile_under_limits(memory, seconds, is_pooled) {
        Ok(()) => 0,
        Err(why) => {
            eprintln!("{why:#}");
            REJECTED
        }
    }
}

fn compile_under_limits(memory: u64, seconds: u64, is_pooled: bool) -> wasmtime::Result<()> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    // The parent kills it sooner; the limit on CPU time is for when the parent is gone.
    let limits = [(Resource::Data, memory), (Resource::Cpu, seconds * cores), (Resource::Core, 0)];
    for (resource, limit) in limits {
        setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) })?;
    }
    // Runs come before uploads.
    rustix::process::nice(10)?;
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let compiled = Engine::new(&engine::config(is_pooled))?.precompile_component(&bytes)?;
    let mut stdout = std::io::stdout();
    stdout.write_all(&compiled)?;
    Ok(stdout.flush()?)
}
