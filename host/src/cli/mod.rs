//! Turns arguments into calls on [`Host`](crate::Host), and shows the answer.

mod args;
mod author;
mod browser_login;
mod call;
mod config_file;
mod context;
mod deploy;
mod describe;
mod effects;
mod hosted;
mod input;
mod inspect;
mod key;
mod last_pack;
mod logging;
mod logins;
mod loopback;
mod mismatch;
mod outcome;
mod packs;
mod progress;
mod prompt;
mod registry;
mod resources;
mod run;
mod run_control;
mod run_name;
mod runs;
mod schedules;
mod scripts;
mod serve;
mod server_tools;
mod signals;
mod state;
mod status;
mod tenants;
mod terminal;
mod tools;
mod trace;
mod verdict;
mod waiting;
mod watch;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command, Options};
use self::hosted::with_host;
use self::status::{Status, report};
use self::terminal::Terminal;
use crate::error::{Result, error};

/// Runs the `packhost` command.
pub fn main() -> ExitCode {
    let Cli { command, options } = Cli::parse();
    let terminal = Arc::new(Terminal::new());
    let as_json = options.json;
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
        let outcome = runtime.block_on(run_command(command, options, terminal.clone()));
        // A prompt or a compile may still be blocking a thread.
        runtime.shutdown_background();
        outcome
    });
    ExitCode::from(outcome.unwrap_or_else(|why| report(&terminal, &why, as_json)) as u8)
}

async fn run_command(
    command: Command,
    options: Options,
    terminal: Arc<Terminal>,
) -> Result<Status> {
    match command {
        Command::Key { name, scopes } => key::key(&name, &scopes, &options, &terminal),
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
