//! Starts a host for one command, runs the command, and shuts the host down.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::args::{Command, DeployArgs, Options, RunArgs};
use super::config_file::{config_path, read_config};
use super::context::Context;
use super::progress::progress_line;
use super::signals::Signals;
use super::status::Status;
use super::terminal::Terminal;
use super::{
    author, call, deploy, effects, inspect, last_pack, logins, prompt, registry, resources, run,
    run_control, runs, schedules, scripts, serve, server_tools, state, tenants, tools, trace,
    waiting,
};
use crate::config::Config;
use crate::error::{Result, error};
use crate::host::Host;

/// For an interrupted command to say where its run stands, once the host has shut down.
const LAST_OUTPUT_TIME: Duration = Duration::from_millis(200);

pub(super) async fn with_host(
    command: Command,
    options: Options,
    terminal: Arc<Terminal>,
) -> Result<Status> {
    let options =
        Options { config: choose_config(&command, &options, &terminal).await?, ..options };
    let mut config = read_config(&options)?;
    if let Command::Replay { .. } = command {
        config.retention = None;
    }
    if let Command::Serve { stdio: false } = command {
        if options.user.is_some() {
            return Err(error!(
                Invalid,
                "a service serves every user, whom each request names; remove --user"
            ));
        }
        return serve::serve(config, options, &terminal).await;
    }
    // `check` has these among its findings.
    if !matches!(command, Command::Check) {
        for skipped in config.skipped_servers() {
            terminal.warning(&format!("server `{}` is left out: {}", skipped.name, skipped.reason));
        }
        config.warnings().iter().for_each(|warning| terminal.warning(warning));
    }
    let context = start_host(config, &command, options, terminal).await?;
    run_and_shut_down(context, command).await
}

async fn start_host(
    config: Config,
    command: &Command,
    options: Options,
    terminal: Arc<Terminal>,
) -> Result<Context> {
    let mut builder = Host::builder(config)
        .for_command()
        .export_traces()
        .compiler(serve::own_binary())
        .progress(progress_line(&terminal, &options));
    if !options.quiet {
        builder = builder.observer(Arc::new(trace::Trace::new(terminal.clone(), options.verbose)));
    }
    let serves_stdio = matches!(command, Command::Serve { .. } | Command::Agent);
    let is_attended =
        !serves_stdio && std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    let prompt = is_attended.then(|| Arc::new(prompt::Prompt::new(terminal.clone())));
    if let Some(prompt) = &prompt {
        builder = builder.elicitor(prompt.clone());
    }
    let host = builder.build().await?;
    if serves_stdio {
        host.keep_following_stray_tasks();
    }
    Ok(Context { host, options, terminal, prompt })
}

/// A signal ends the command early, and a second one ends the wait for its writes.
async fn run_and_shut_down(context: Context, command: Command) -> Result<Status> {
    let may_write = !matches!(
        command,
        Command::Login { .. } | Command::Push { .. } | Command::Pull(_) | Command::Deploy(_)
    );
    let mut signals = Signals::listen()?;

    // In a task, so that reading stdin does not keep a signal from being seen.
    let host = context.host.clone();
    let terminal = context.terminal.clone();
    let mut work = tokio::spawn(async move {
        let outcome = dispatch(&context, command).await;
        logins::suggest_logins(&context).await;
        outcome
    });
    let outcome = tokio::select! {
        outcome = &mut work => Some(outcome),
        () = signals.next() => None,
    };
    terminal.set_status(None);
    if outcome.is_none() && may_write {
        terminal.note("Stopping, once the writes in flight are recorded. Interrupt again to leave them unknown.");
    }
    tokio::select! {
        () = host.shutdown() => {}
        () = signals.next() => return Err(error!(Stopped, "interrupted; see `packhost effects` for any write in flight")),
    }
    match outcome {
        Some(outcome) => outcome?,
        None => tokio::time::timeout(LAST_OUTPUT_TIME, work)
            .await
            .map_err(|_| error!(Stopped, "interrupted"))??,
    }
}

async fn choose_config(
    command: &Command,
    options: &Options,
    terminal: &Arc<Terminal>,
) -> Result<Option<PathBuf>> {
    if let Some(config) = config_path(options, None) {
        return Ok(Some(config));
    }
    let config = match command {
        Command::Run(RunArgs { pack: folder, .. })
        | Command::Deploy(DeployArgs { pack: folder, .. })
        | Command::Push { pack: folder, .. }
        | Command::Build { folder, .. }
        | Command::Setup { folder } => config_path(options, Some(folder)),
        _ => last_pack::config_for(command, options, terminal).await?,
    };
    if matches!(command, Command::Run(_) | Command::Eval { .. }) {
        last_pack::remember(config.as_deref());
    }
    Ok(config)
}

async fn dispatch(context: &Context, command: Command) -> Result<Status> {
    match command {
        Command::Run(args) => run::run(context, args).await,
        Command::Eval { code, input, writing } => {
            scripts::eval(context, code, &input, writing).await
        }
        Command::Retry { run, plan: true, .. } => scripts::show_retry_plan(context, &run).await,
        Command::Retry { run, pack, .. } => scripts::retry(context, &run, pack.as_deref()).await,
        Command::Types { lang, out } => scripts::types(context, lang, out.as_deref()).await,
        Command::Agent => {
            crate::api::serve_agent_stdio(context.tenant().await?).await.map(|()| Status::Done)
        }
        Command::Setup { folder } => author::setup(context, &folder).await,
        Command::Build { folder, out, target } => {
            author::build(context, &folder, out, target).await
        }
        Command::Push { pack, reference } => registry::push(context, &pack, &reference).await,
        Command::Pull(args) => registry::pull(context, args).await,
        Command::Deploy(args) => deploy::deploy(context, args).await,
        Command::Call(args) => call::call(context, args).await,
        Command::Tenants { command } => tenants::tenants(context, command).await,
        Command::Usage => tenants::usage(context).await,
        Command::Tools { suggest: true, .. } => tools::suggest(context).await,
        Command::Tools { server: Some(server), tool, compact, .. } => {
            server_tools::show(context, &server, tool.as_deref(), compact).await
        }
        Command::Resources { server: Some(server), uri: Some(uri) } => {
            resources::read(context, &server, &uri).await
        }
        Command::Resources { server, .. } => resources::list(context, server.as_deref()).await,
        Command::Tools { compact, .. } => tools::tools(context, compact).await,
        Command::Check => tools::check(context).await,
        Command::Login { server, no_browser } => logins::login(context, &server, no_browser).await,
        Command::Logins { rekey: true, .. } => logins::rekey(context).await,
        Command::Logins { limit, .. } => logins::list(context, limit).await,
        Command::Logout { server, force } => logins::logout(context, &server, force).await,
        Command::Inspect { pack } => inspect::inspect(context, &pack).await,
        Command::Pin { server, tools } => tools::pin(context, &server, &tools).await,
        Command::Runs { run: Some(run), .. } => runs::show_run(context, &run).await,
        Command::Runs { run: None, limit, search } => runs::list_runs(context, search, limit).await,
        Command::Resume { run: Some(run) } => run::resume_one(context, &run).await,
        Command::Resume { run: None } => run::resume_all(context).await,
        Command::Replay { run, pack } => run::replay(context, &run, pack.as_deref()).await,
        Command::Waiting { limit } => waiting::list_waiting(context, limit).await,
        Command::Decide(args) => waiting::decide(context, args).await,
        Command::Signal { run, name, payload, key } => {
            waiting::signal(context, &run, &name, &payload, key.as_deref()).await
        }
        Command::State(args) => state::state(context, args).await,
        Command::Schedules { name } => schedules::schedules(context, name.as_deref()).await,
        Command::Pause { run, drain, reason } => {
            run_control::pause(context, &run, drain, reason.as_deref()).await
        }
        Command::Cancel { runs } => run_control::cancel(context, &runs).await,
        Command::Effects { effect: Some(effect), .. } => {
            effects::show_effect(context, &effect).await
        }
        Command::Effects { effect: None, state, limit } => {
            effects::list_effects(context, state, limit).await
        }
        Command::Reconcile(args) => effects::reconcile(context, args).await,
        Command::Serve { .. } => {
            crate::api::serve_stdio(context.tenant().await?).await.map(|()| Status::Done)
        }
        Command::Completions { .. }
        | Command::Schema
        | Command::New { .. }
        | Command::Key { .. }
        | Command::CompileUpload { .. } => Err(error!(Internal, "this command needs no host")),
    }
}
