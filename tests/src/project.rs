//! A folder with a config, in which the real `packhost` binary is run.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::{PATIENCE, binary, eventually, in_repository, pack, within};

/// A temporary folder to run commands in.
pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
    probe: String,
}

impl Project {
    /// With this `packhost.toml`.
    pub fn new(config: impl AsRef<str>) -> Self {
        let project = Self::empty();
        project.configure(config);
        project
    }

    /// With no config.
    pub fn empty() -> Self {
        Self {
            folder: tempfile::Builder::new().prefix("packhost test é ").tempdir().unwrap(),
            env: Vec::new(),
            probe: "probe".into(),
        }
    }

    /// Sets a variable for every command.
    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.env.push((name.into(), value.to_string()));
        self
    }

    /// Takes its steps with another build of the probe pack.
    pub fn probing(self, probe: &str) -> Self {
        Self { probe: probe.into(), ..self }
    }

    /// Replaces `packhost.toml`.
    pub fn configure(&self, config: impl AsRef<str>) {
        self.write("packhost.toml", config.as_ref());
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A path in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// Writes a file.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// A file's text; empty if there is none.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap_or_default()).into()
    }

    /// A host in this process, on the project's config.
    pub fn host_builder(&self) -> packhost::HostBuilder {
        let config = format!(
            "cache = {:?}\n{}",
            shared_cache().join("packhost"),
            self.read("packhost.toml")
        );
        packhost::Host::builder(packhost::Config::from_toml(&config, self.folder()).unwrap())
    }

    /// Any program, set up to run in the folder.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.folder())
            .stdin(Stdio::null())
            .env("XDG_CACHE_HOME", shared_cache())
            .env("XDG_STATE_HOME", self.path("state"));
        for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
            command.env_remove(name).env_remove(name.to_uppercase());
        }
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("PG")) {
            command.env_remove(name);
        }
        command.envs(self.env.iter().cloned());
        command
    }

    /// Starts `packhost`.
    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(self.command(binary("packhost")).args(args))
    }

    /// Runs `packhost` to its end.
    pub fn run(&self, args: &[&str]) -> Output {
        self.spawn(args).wait()
    }

    /// Runs `packhost --json`, which must succeed.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--json"]].concat()).succeeded().json()
    }

    /// Starts a shell command, in which `$PACKHOST` is the binary.
    pub fn shell(&self, script: &str) -> Running {
        Running::start(self.command("sh").args(["-c", script]).env("PACKHOST", binary("packhost")))
    }

    /// Starts a shell command on a pseudo-terminal, which can be typed into.
    pub fn on_terminal(&self, script: &str) -> Running {
        let mut command = self.command("script");
        command
            .args(["-qec", script, "/dev/null"])
            .env("PACKHOST", binary("packhost"))
            .env("TERM", "xterm");
        Running::start(command.stdin(Stdio::piped()))
    }

    /// Starts the probe pack on these steps.
    pub fn spawn_steps(&self, steps: impl ToString, args: &[&str]) -> Running {
        let (_, input) = NamedTempFile::new_in(self.folder()).unwrap().keep().unwrap();
        std::fs::write(&input, steps.to_string()).unwrap();
        self.spawn(
            &[&["run", &pack(&self.probe), "--input", &format!("@{}", input.display())], args]
                .concat(),
        )
    }

    /// What the probe pack saw at each of these steps.
    #[track_caller]
    pub fn steps(&self, steps: impl ToString) -> Value {
        self.spawn_steps(steps, &[]).wait().succeeded().json()
    }

    /// What the probe pack saw at one step.
    #[track_caller]
    pub fn step(&self, step: Value) -> Value {
        self.steps(Value::from([step]))[0].take()
    }

    /// The ledger, newest first.
    pub fn effects(&self) -> Vec<Value> {
        self.json(&["effects"])["effects"].as_array().unwrap().clone()
    }
}

/// So that each pack is compiled once, not once for each test.
fn shared_cache() -> PathBuf {
    in_repository("target").join("test-cache")
}

/// A process that is killed if the test ends first.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Its output goes to files, so that it never blocks on a pipe.
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let to = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        Self {
            child: command.stdout(to(&stdout)).stderr(to(&stderr)).spawn().unwrap(),
            stdout,
            stderr,
        }
    }

    /// Waits until it has printed this.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        eventually(&format!("`{text}` is printed"), || {
            let output = self.output(None);
            output.stdout.contains(text) || output.stderr.contains(text)
        });
    }

    /// Writes to its stdin.
    pub fn type_in(&mut self, text: &str) {
        std::io::Write::write_all(self.child.stdin.as_mut().unwrap(), text.as_bytes()).unwrap();
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// A line of `/proc/<pid>/status`, such as `VmRSS`, in MiB.
    pub fn memory(&self, line: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let found = status.lines().find_map(|text| text.strip_prefix(line)).unwrap();
        found.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// SIGSTOP, which takes a moment to reach every thread.
    pub fn pause(&self) {
        self.signal(Signal::STOP);
        eventually("it has stopped", || {
            let threads = Command::new("ps")
                .args(["-Lo", "stat=", "-p", &self.child.id().to_string()])
                .output()
                .unwrap();
            String::from_utf8_lossy(&threads.stdout).lines().all(|state| state.starts_with('T'))
        });
    }

    /// SIGKILL. The output's `code` is `None` unless it had already ended.
    pub fn kill(mut self) -> Output {
        self.child.kill().unwrap();
        self.wait()
    }

    /// Whether it has ended.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for its end.
    #[track_caller]
    pub fn wait(self) -> Output {
        self.wait_up_to(PATIENCE)
    }

    /// Waits for the end of something that is slow.
    #[track_caller]
    pub fn wait_up_to(mut self, patience: Duration) -> Output {
        within(patience, "the process ends", || self.has_ended());
        let code = self.child.wait().unwrap().code();
        let output = self.output(code);
        assert!(!output.stderr.contains("RUST_BACKTRACE"), "the host panicked:\n{}", output.stderr);
        output
    }

    /// What it has printed so far.
    pub fn output(&self, code: Option<i32>) -> Output {
        let read = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        Output { code, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!(
                "stderr of a process that this test started:\n{:.3000}",
                self.output(None).stderr
            );
        }
    }
}

/// How a process ended.
#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// Its stdout.
    pub stdout: String,
    /// Its stderr.
    pub stderr: String,
}

impl Output {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{:.4000}\nstderr:\n{:.4000}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Asserts the exit status 0.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        self.exited(0)
    }

    /// stdout, parsed.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.stdout.parse().unwrap_or_else(|why| panic!("{why} in stdout:\n{}", self.stdout))
    }
}
