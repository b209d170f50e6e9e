//! Turns arguments into calls on [`Host`], and shows the answer.

mod args;
mod author;
mod effects;
mod input;
mod inspect;
mod logging;
mod prompt;
mod run;
mod runs;
mod serve;
mod terminal;
mod tools;
mod trace;
mod waiting;
mod watch;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::base::error::error;
use crate::{Config, Error, ErrorKind, Host, Pack, Result, TenantHost};
use args::{Cli, Command, Options};
use input::json_argument;
use terminal::Terminal;

/// How a command ended, as its exit status.
#[derive(Clone, Copy, PartialEq)]
enum Status {
    Done = 0,
    Failed = 1,
    BadUsage = 2,
    Waiting = 3,
}

impl Status {
    fn done_if(succeeded: bool) -> Self {
        if succeeded { Self::Done } else { Self::Failed }
    }
}

/// What every command works with.
struct Context {
    host: Host,
    options: Options,
    terminal: Arc<Terminal>,
    /// Set if a person is there to ask.
    prompt: Option<Arc<prompt::Prompt>>,
}

/// Runs the `packhost` command.
pub fn main() -> ExitCode {
    let Cli { command, options } = Cli::parse();
    let (terminal, as_json) = (Arc::new(Terminal::new()), options.json);
    if let Command::CompileUpload { memory, seconds, pooled } = command {
        return ExitCode::from(crate::sandbox::compile_stdin(memory, seconds, pooled) as u8);
    }
    match command {
        Command::Serve { stdio: false } => logging::start_json(),
        _ => logging::start(terminal.clone(), options.verbose),
    }
    let runtime =
        tokio::runtime::Runtime::new().map_err(|why| error!(Internal, "cannot start: {why}"));
    let outcome = runtime.and_then(|runtime| {
        let outcome = runtime.block_on(run(command, options, terminal.clone()));
        // A prompt or a compile may still be blocking a thread.
        runtime.shutdown_background();
        outcome
    });
    ExitCode::from(outcome.unwrap_or_else(|why| report(&terminal, &why, as_json)) as u8)
}

fn report(terminal: &Terminal, error: &Error, as_json: bool) -> Status {
    terminal.error(&error.to_string());
    let mut shown = json!({ "error": { "code": error.code(), "message": error.to_string() } });
    if let Some(run_id) = error.unfinished_run() {
        terminal.note("`packhost resume` finishes it, and `packhost cancel RUN` drops it.");
        shown = json!({ "runId": run_id, "status": "running", "error": shown["error"] });
    }
    if as_json {
        let _ = terminal.print_json(&shown);
    }
    match error.kind() {
        ErrorKind::Config | ErrorKind::Pack | ErrorKind::Invalid | ErrorKind::NotFound => {
            Status::BadUsage
        }
        _ => Status::Failed,
    }
}

async fn run(command: Command, options: Options, terminal: Arc<Terminal>) -> Result<Status> {
    match command {
        Command::Key { name, scopes } => {
            serve::key(&name, &scopes, options.tenant.as_deref(), &terminal, options.json)
        }
        Command::New { folder, lang } => author::new(&folder, lang, &terminal, options.json),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "packhost", &mut script);
            terminal.print(&String::from_utf8_lossy(&script)).map(|()| Status::Done)
        }
        Command::Schema => {
            terminal.print(&format!("{:#}", crate::config::json_schema())).map(|()| Status::Done)
        }
        Command::Run(args) if args.watch => watch::watch(args, options, terminal).await,
        command => with_host(command, options, terminal).await,
    }
}

async fn with_host(command: Command, options: Options, terminal: Arc<Terminal>) -> Result<Status> {
    let folder = match &command {
        Command::Run(args) => Some(args.pack.as_path()),
        Command::Build { folder, .. } => Some(folder.as_path()),
        _ => None,
    };
    let options = Options { config: config_path(&options, folder), ..options };
    let mut config = read_config(&options)?;
    if let Command::Replay { .. } = command {
        config.retention = None;
    }
    if let Command::Serve { stdio: false } = command {
        return serve::serve(config, &terminal, options.json).await;
    }
    for skipped in config.skipped_servers().iter().filter(|_| !matches!(command, Command::Check)) {
        terminal.warning(&format!("server `{}` is left out: {}", skipped.name, skipped.reason));
    }
    let mut builder = Host::builder(config).for_command().compiler(serve::own_binary());
    if !options.quiet {
        builder = builder.observer(Arc::new(trace::Trace::new(terminal.clone(), options.verbose)));
    }
    let is_attended = !matches!(command, Command::Serve { .. })
        && std::io::stdin().is_terminal()
        && std::io::stderr().is_terminal();
    let prompt = is_attended.then(|| Arc::new(prompt::Prompt::new(terminal.clone())));
    if let Some(prompt) = &prompt {
        builder = builder.elicitor(prompt.clone());
    }
    let context = Context { host: builder.build().await?, options, terminal, prompt };
    let mut signals = Signals::listen()?;

    // In a task, so that reading stdin does not keep a signal from being seen.
    let (host, terminal) = (context.host.clone(), context.terminal.clone());
    let mut work = tokio::spawn(async move { context.dispatch(command).await });
    let outcome = tokio::select! {
        outcome = &mut work => Some(outcome),
        () = signals.next() => None,
    };
    terminal.set_status(None);
    if outcome.is_none() {
        terminal.note("Stopping, once the writes in flight are recorded. Interrupt again to leave them unknown.");
    }
    tokio::select! {
        () = host.shutdown() => {}
        () = signals.next() => return Err(error!(Stopped, "interrupted; see `packhost effects` for any write in flight")),
    }
    let last_words = std::time::Duration::from_millis(200);
    match outcome {
        Some(outcome) => outcome?,
        None => tokio::time::timeout(last_words, work)
            .await
            .map_err(|_| error!(Stopped, "interrupted"))??,
    }
}

/// The one that is named, or else the current folder's, or else that of the pack's folder.
fn config_path(options: &Options, pack: Option<&Path>) -> Option<PathBuf> {
    let defaults =
        [Path::new("")].into_iter().chain(pack).map(|folder| folder.join("packhost.toml"));
    options.config.clone().or_else(|| defaults.into_iter().find(|path| path.exists()))
}

fn read_config(options: &Options) -> Result<Config> {
    let mut config =
        options.config.as_ref().map_or_else(|| Config::from_toml("", "."), Config::load)?;
    for path in &options.mcp_config {
        config.add_mcp_config(path)?;
    }
    for server in &options.server {
        let pair = server.split_once('=').filter(|(id, _)| !id.contains('/'));
        let (id, url) = pair.ok_or_else(|| {
            error!(
                Invalid,
                "write --server ID=URL, as in --server tracker=http://127.0.0.1:8080/mcp"
            )
        })?;
        config.add_server(id, url)?;
    }
    Ok(config)
}

struct Signals([tokio::signal::unix::Signal; 3]);

impl Signals {
    fn listen() -> Result<Self> {
        let listen =
            |kind| signal(kind).map_err(|why| error!(Internal, "cannot listen for signals: {why}"));
        Ok(Self([
            listen(SignalKind::interrupt())?,
            listen(SignalKind::terminate())?,
            listen(SignalKind::hangup())?,
        ]))
    }

    async fn next(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv())))
            .await;
    }
}

impl Context {
    async fn dispatch(&self, command: Command) -> Result<Status> {
        match command {
            Command::Run(args) => self.run(args).await,
            Command::Build { folder, out, target } => self.build(&folder, out, target).await,
            Command::Call { server, tool, args, key } => self.call(server, tool, &args, key).await,
            Command::Tools { compact } => self.tools(compact).await,
            Command::Check => self.check().await,
            Command::Inspect { pack } => self.inspect(&pack).await,
            Command::Pin { server, tools } => self.pin(&server, &tools).await,
            Command::Runs { run: Some(run), .. } => self.show_run(&run).await,
            Command::Runs { run: None, limit } => self.list_runs(limit).await,
            Command::Resume { run: Some(run) } => self.resume_one(&run).await,
            Command::Resume { run: None } => self.resume_all().await,
            Command::Replay { run, pack } => self.replay(&run, pack.as_deref()).await,
            Command::Waiting { limit } => self.list_waiting(limit).await,
            Command::Decide(args) => self.decide(args).await,
            Command::Cancel { run } => self.cancel(&run).await,
            Command::Effects { effect: Some(effect), .. } => self.show_effect(&effect).await,
            Command::Effects { effect: None, state, limit } => {
                self.list_effects(state, limit).await
            }
            Command::Reconcile(args) => self.reconcile(args).await,
            Command::Serve { .. } => {
                crate::api::serve_stdio(self.tenant().await?).await.map(|()| Status::Done)
            }
            Command::Completions { .. }
            | Command::Schema
            | Command::New { .. }
            | Command::Key { .. }
            | Command::CompileUpload { .. } => Err(error!(Internal, "this command needs no host")),
        }
    }

    /// The tenant of `--tenant`, or else all of them.
    async fn tenants(&self) -> Result<Vec<TenantHost>> {
        let all = self.host.tenants().await?;
        let Some(name) = &self.options.tenant else { return Ok(all) };
        let found = self.host.tenant(name).await;
        found
            .map(|tenant| vec![tenant])
            .map_err(|why| error!(NotFound, "{why}; the config has: {}", names(&all)))
    }

    /// The tenant of `--tenant`, or else the only one.
    async fn tenant(&self) -> Result<TenantHost> {
        match <[_; 1]>::try_from(self.tenants().await?) {
            Ok([only]) => Ok(only),
            Err(all) => Err(error!(Invalid, "choose a tenant with --tenant: {}", names(&all))),
        }
    }

    /// The tenant that a run's or an effect's id names, and the id in full.
    async fn owner_of(&self, id: &str) -> Result<(TenantHost, String)> {
        let tenant = match id.split_once('/') {
            Some((name, _)) if self.options.tenant.is_none() => self.host.tenant(name).await?,
            _ => self.tenant().await?,
        };
        let id = if id.contains('/') { id.to_owned() } else { format!("{}/{id}", tenant.name()) };
        Ok((tenant, id))
    }

    async fn pack(&self, path: &Path) -> Result<Pack> {
        if path.is_dir() {
            return self.built(path, None).await;
        }
        let _spinner = self.terminal.spinner(&format!("Compiling {}", path.display()));
        let may_be_name =
            !path.exists() && path.extension().is_none_or(|extension| extension != "wasm");
        if may_be_name
            && let Some(pack) =
                self.host.packs().await?.iter().find(|pack| Path::new(pack.name()) == path)
        {
            return Ok(pack.clone());
        }
        self.host.load_pack_file(path).await
    }
}

/// Who is at the command line, for the audit.
fn actor() -> String {
    let user = std::env::var("USER")
        .unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()));
    format!("{user} (command line)")
}

/// The text as one word of a shell command.
fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-=:".contains(c);
    if text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

fn names(tenants: &[TenantHost]) -> String {
    tenants.iter().map(TenantHost::name).collect::<Vec<_>>().join(", ")
}
