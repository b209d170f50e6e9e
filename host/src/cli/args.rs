//! The command line's grammar. The doc comments are its help.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use serde::de::DeserializeOwned;

use crate::author::{Language, Target};
use crate::calls::Writes;
use crate::config::Scope;
use crate::ledger::EffectState;
use crate::run_state::RunStatus;
use crate::time::parse_timestamp;

const AFTER_HELP: &str = "\
JSON is given as text, as @FILE, or as - for stdin. stdout carries only the result.
Exit status: 0 done, 1 the run or check failed, 2 bad usage, config or pack file, 3 the run is waiting.";

/// Runs untrusted scripts and WebAssembly packs that call MCP servers.
#[derive(Parser)]
#[command(name = "packhost", version, after_help = AFTER_HELP)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Options {
    /// The config file, or its folder [default: ./packhost.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Adds an HTTP server, or points a configured one elsewhere; may be repeated
    #[arg(long, global = true, value_name = "ID=URL")]
    pub server: Vec<String>,
    /// Adds the servers of an editor's or agent's file, such as .vscode/mcp.json; may be repeated
    #[arg(long, global = true, value_name = "FILE")]
    pub mcp_config: Vec<PathBuf>,
    /// The tenant to act as, where the config has several or it is in the store
    #[arg(long, global = true, value_name = "NAME")]
    pub tenant: Option<String>,
    /// The end user to act for, who has their own logins and runs
    #[arg(long, global = true, value_name = "NAME")]
    pub user: Option<String>,
    /// Prints the result as JSON, for programs
    #[arg(long, global = true)]
    pub json: bool,
    /// Shows no calls and no log of the pack's
    #[arg(long, short, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Also shows negotiations and the pack's debug log
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Starts a pack that builds, runs and has a test
    New {
        /// A folder that is new or empty
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The pack's language
        #[arg(long, default_value = "rust")]
        lang: Language,
    },
    /// Installs the SDK and a pack's dependencies for its tests and your editor, with no build
    Setup {
        /// The pack's folder
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
    /// Builds a pack, and checks it as the host would
    Build {
        /// The pack's folder
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
        /// Where to write it [default: DIR/pack.wasm]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// For Rust [default: wasm32-unknown-unknown]
        #[arg(long)]
        target: Option<Target>,
    },
    /// Puts a pack in an OCI registry, with Docker's credentials
    Push {
        /// A .wasm, .js or .ts file, a pack's folder to build first, or the name of a pack in the config
        pack: PathBuf,
        /// oci://HOST/NAME:TAG
        #[arg(value_name = "REF")]
        reference: String,
    },
    /// Fetches a pack from an OCI registry, checks its signature, and pins it in packhost.lock
    Pull(PullArgs),
    /// Builds a pack and uploads it to a service, with the key in PACKHOST_API_KEY
    Deploy(DeployArgs),
    /// Runs a script or a node of a pack, and prints its output
    Run(RunArgs),
    /// Runs JavaScript or TypeScript, and prints its output
    Eval {
        /// The code, or - for stdin
        code: String,
        /// The script's input
        #[arg(long, value_name = "JSON", default_value = "{}", allow_hyphen_values = true)]
        input: String,
        #[command(flatten)]
        writing: WritingArgs,
    },
    /// Prints declarations of the tenant's tools, for an editor and a type checker
    Types {
        /// The language to declare them in
        #[arg(long, default_value = "ts")]
        lang: TypesLanguage,
        /// Writes them to this file, such as tools.d.ts
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Serves an agent on stdin and stdout, with MCP tools that find tools and run scripts
    Agent,
    /// Calls one tool, on the same path as a pack's call
    Call(CallArgs),
    /// Lists the nodes and MCP tools that the tenant may call, or shows how to call a server's
    Tools {
        /// Shows this server's tools, each with its arguments and an example
        #[arg(id = "server_id", value_name = "SERVER")]
        server: Option<String>,
        /// Shows all about this one
        tool: Option<String>,
        /// Gives --json the compact view, whose schemas suit any model
        #[arg(long, requires = "json")]
        compact: bool,
        /// Prints tiers for the unclassified tools from their servers' own hints, to review and add to the config
        #[arg(long, conflicts_with_all = ["compact", "server_id"])]
        suggest: bool,
    },
    /// Lists the servers' resources, or reads one
    Resources {
        /// Only this server's
        #[arg(id = "server_id", value_name = "SERVER")]
        server: Option<String>,
        /// Reads this one
        uri: Option<String>,
    },
    /// Tries the config, store, servers, pins and packs, and says what to fix
    Check,
    /// Logs in to a server in a browser
    Login {
        /// The server's id
        #[arg(id = "server_id", value_name = "SERVER")]
        server: String,
        /// Only prints the link
        #[arg(long)]
        no_browser: bool,
    },
    /// Lists the logins to servers
    Logins {
        /// How many to list
        #[arg(long, default_value_t = 1000)]
        limit: usize,
        /// Encrypts them all with the newest `encryption_key` instead
        #[arg(long, conflicts_with = "limit")]
        rekey: bool,
    },
    /// Forgets the login to a server, and has it revoked
    Logout {
        /// The server's id
        #[arg(id = "server_id", value_name = "SERVER")]
        server: String,
        /// Also forgets one that cannot be revoked, as when its encryption key is lost
        #[arg(long)]
        force: bool,
    },
    /// Shows a pack's nodes, schemas, imports and digest
    Inspect {
        /// A .wasm, .js or .ts file, a pack's folder, an oci:// reference, or the name of a pack in the config
        pack: PathBuf,
    },
    /// Writes a server's name, version and schemas to packhost.lock, and shows what changed
    Pin {
        /// The server's id
        #[arg(id = "server_id", value_name = "SERVER")]
        server: String,
        /// The only tools to pin [default: all that can be]
        tools: Vec<String>,
    },
    /// Lists the latest runs, or shows one with its calls
    Runs {
        /// The run's id, the start of that, or `last`
        run: Option<String>,
        /// How many to list
        #[arg(long, default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        search: SearchArgs,
    },
    /// Lists what runs wait for, each with the command that decides it
    Waiting {
        /// How many to list
        #[arg(long, default_value_t = 100)]
        limit: usize,
    },
    /// Approves or refuses what a run waits for, or answers its question, and goes on with the run
    Decide(DecideArgs),
    /// Gives a run an event from outside, and goes on with the run if it waits for that
    Signal {
        /// The run's id, the start of that, or `last`
        run: String,
        /// The signal's name
        name: String,
        /// Its payload
        #[arg(long, value_name = "JSON", default_value = "{}", allow_hyphen_values = true)]
        payload: String,
        /// Names this signal, so that a repeat of the command does nothing
        #[arg(long, value_name = "KEY")]
        key: Option<String>,
    },
    /// Lists the packs that keep something, or shows or clears what one keeps
    State(StateArgs),
    /// Lists the schedules with their last and next firings, or shows one's latest firings
    Schedules {
        /// The schedule's name
        name: Option<String>,
    },
    /// Goes on with the runs whose process is gone, or whose wait is over
    Resume {
        /// Only this run, which may also be paused
        run: Option<String>,
    },
    /// Continues a failed or cancelled run in a new one, without making its writes again
    Retry {
        /// The run's id, the start of that, or `last`
        run: String,
        /// Runs this script or pack in place of the one that failed
        #[arg(long)]
        pack: Option<PathBuf>,
        /// Shows what would become of each earlier write, and starts nothing
        #[arg(long, conflicts_with = "pack")]
        plan: bool,
    },
    /// Executes a recorded run again, with no network and no change to the store
    Replay {
        /// The run's id, the start of that, or `last`
        run: String,
        /// Runs this build against the recorded answers, and shows the first call that differs
        #[arg(long)]
        pack: Option<PathBuf>,
    },
    /// Stops a run where it is, until `resume`; a write in flight is seen through
    Pause {
        /// The run's id, the start of that, or `last`
        run: String,
        /// Lets its node go on to its end, and holds back only the run's outcome
        #[arg(long)]
        drain: bool,
        /// Is shown in the run's events
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Ends unfinished runs for good
    Cancel {
        /// Their ids
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<String>,
    },
    /// Lists the latest writes, or shows one with its audit events
    Effects {
        /// The effect's id
        effect: Option<String>,
        /// Only those in this state
        #[arg(long, value_parser = effect_state(), conflicts_with = "effect")]
        state: Option<EffectState>,
        /// How many to list
        #[arg(long, default_value_t = 1000)]
        limit: usize,
    },
    /// Settles an unknown write on your evidence, without contacting its server
    Reconcile(ReconcileArgs),
    /// Serves the HTTP API, and resumes the runs that other serving hosts have lost
    Serve {
        /// Serves the tenant's nodes as MCP tools on stdin and stdout instead, for a desktop client
        #[arg(long)]
        stdio: bool,
    },
    /// Lists the tenants, or changes one that is kept in the store
    Tenants {
        #[command(subcommand)]
        command: Option<TenantsCommand>,
    },
    /// Shows a tenant's runs, calls, CPU time and stored bytes by day
    Usage,
    /// Makes an API key, and prints its config lines: a tenant's with --tenant, else an operator's
    Key {
        /// What audits and runs call it
        #[arg(long, default_value = "default")]
        name: String,
        /// runs, scripts, tools, packs, approve, signals, state, schedules, logins, reconcile-result, reconcile-error [default: runs,tools]
        #[arg(long, value_delimiter = ',', value_parser = by_name::<Scope>)]
        scopes: Vec<Scope>,
    },
    /// Prints a shell's completions
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Prints the JSON Schema of packhost.toml, for editors
    Schema,
    /// What `serve` runs as a child process
    #[command(hide = true)]
    CompileUpload {
        memory: u64,
        seconds: u64,
        #[arg(long)]
        pooled: bool,
    },
}

#[derive(Subcommand)]
pub(super) enum TenantsCommand {
    /// Lists the config's tenants, and then the store's
    List,
    /// Shows a tenant's table and keys, without its secrets
    Show {
        /// The tenant
        name: String,
    },
    /// Makes a tenant, or replaces its table
    Put {
        /// The tenant
        name: String,
        /// What would stand under [tenants.NAME], with each secret as {"value": "..."}
        #[arg(value_name = "JSON")]
        table: String,
    },
    /// Makes an API key, and prints it this once; with --user, one end user's
    Key {
        /// The tenant
        name: String,
        /// What audits and runs are to call the key
        key_name: String,
        /// As for `packhost key` [default: runs,tools]
        #[arg(long, value_delimiter = ',', value_parser = by_name::<Scope>)]
        scopes: Vec<Scope>,
        /// When it stops working, such as 2030-01-31T12:00:00Z
        #[arg(long, value_name = "TIME", value_parser = parse_timestamp)]
        expires_at: Option<u64>,
    },
    /// Revokes a key on every host
    Revoke {
        /// The tenant
        name: String,
        /// The key's name
        key_name: String,
    },
    /// Disables a tenant on every host, and erases all that it stored
    Delete {
        /// The tenant
        name: String,
        /// Also if it has unfinished runs or unknown writes
        #[arg(long)]
        force: bool,
    },
    /// Shows who changed a tenant and its keys
    Audit {
        /// The tenant, which may have been deleted
        name: String,
    },
}

#[derive(Args, Clone)]
pub(super) struct RunArgs {
    /// A .wasm, .js or .ts file, a pack's folder to build first, an oci:// reference, or the name of a pack in the config
    pub pack: PathBuf,
    /// The node, unless the pack has only one
    pub node: Option<String>,
    /// The node's input
    #[arg(long, value_name = "JSON", default_value = "{}", allow_hyphen_values = true)]
    pub input: String,
    /// Builds and runs again on every save
    #[arg(long)]
    pub watch: bool,
    #[command(flatten)]
    pub writing: WritingArgs,
    /// For a Rust pack's folder [default: wasm32-unknown-unknown]
    #[arg(long)]
    pub target: Option<Target>,
}

#[derive(Args, Clone, Copy)]
pub(super) struct WritingArgs {
    /// What becomes of the run's writes [default: send, or with --watch, ask]
    #[arg(long)]
    pub writes: Option<WritesArg>,
    /// For development: forgets which idempotency keys other runs have used, and so sends their writes again
    #[arg(long)]
    pub throwaway_ledger: bool,
}

#[derive(Args)]
pub(super) struct PullArgs {
    /// oci://HOST/NAME:TAG or oci://HOST/NAME@sha256:HEX [default: those in the config's `packs`]
    #[arg(value_name = "REF")]
    pub reference: Option<String>,
    /// Also writes the component there
    #[arg(long, value_name = "FILE", requires = "reference")]
    pub out: Option<PathBuf>,
    /// Pins the version that the tag names now, if it has moved
    #[arg(long)]
    pub update: bool,
    /// Likewise, even if it is another pack, or was signed under another name
    #[arg(long, requires = "reference")]
    pub replace: bool,
}

#[derive(Args)]
pub(super) struct DeployArgs {
    /// A .wasm, .js or .ts file, a pack's folder to build first, or an oci:// reference
    pub pack: PathBuf,
    /// The service's address
    #[arg(long, value_name = "URL")]
    pub to: String,
    /// Sends the key over plain HTTP to another machine
    #[arg(long)]
    pub allow_insecure_http: bool,
}

#[derive(Args)]
pub(super) struct CallArgs {
    /// The server's id
    #[arg(id = "server_id", value_name = "SERVER")]
    pub server: String,
    /// The tool's name
    pub tool: String,
    /// The arguments, typed by the tool's schema; repeat a name for a list, and write NAME:=JSON for exact JSON
    #[arg(value_name = "NAME=VALUE", conflicts_with = "args")]
    pub pairs: Vec<String>,
    /// The arguments, as an object
    #[arg(long, value_name = "JSON", default_value = "{}")]
    pub args: String,
    /// An idempotency key: a write is sent at most once for each
    #[arg(long, value_name = "KEY")]
    pub key: Option<String>,
    /// Shows which rule would decide the call in a run, and does not send it
    #[arg(long, conflicts_with = "key")]
    pub explain: bool,
    /// With --explain: the name that rules see as `pack`
    #[arg(long, value_name = "NAME", requires = "explain")]
    pub pack: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum WritesArg {
    Send,
    /// Each waits for approval
    Ask,
    /// Each is rejected as `forbidden`
    Refuse,
}

impl From<WritesArg> for Writes {
    fn from(writes: WritesArg) -> Self {
        match writes {
            WritesArg::Send => Self::Send,
            WritesArg::Ask => Self::Ask,
            WritesArg::Refuse => Self::Refuse,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum TypesLanguage {
    #[value(aliases = ["typescript", "js", "javascript"])]
    Ts,
    #[value(alias = "py")]
    Python,
}

#[derive(Args)]
pub(super) struct StateArgs {
    /// The pack's name
    pub pack: Option<String>,
    /// Only this key
    pub key: Option<String>,
    /// Deletes the key, or with no key all of the pack's
    #[arg(long, requires = "pack")]
    pub clear: bool,
    /// How many to list
    #[arg(long, default_value_t = 1000)]
    pub limit: usize,
}

#[derive(Args)]
#[command(group = ArgGroup::new("decision").required(true))]
pub(super) struct DecideArgs {
    /// The interrupt's id, from `packhost waiting`
    pub interrupt: String,
    /// Approves what was shown
    #[arg(long, group = "decision")]
    pub accept: bool,
    /// Answers the question with this object
    #[arg(long, group = "decision", value_name = "JSON")]
    pub answer: Option<String>,
    /// Says no; for an unknown write, lets the pack see that it is unknown
    #[arg(long, group = "decision")]
    pub decline: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("verdict").required(true))]
pub(super) struct ReconcileArgs {
    /// The effect's id, from `packhost effects --state unknown`
    pub effect: String,
    /// It succeeded, with this whole CallToolResult
    #[arg(long, group = "verdict", value_name = "JSON")]
    pub result: Option<String>,
    /// It succeeded, with a result of this one text block
    #[arg(long, group = "verdict")]
    pub text: Option<String>,
    /// It failed, having taken effect or not
    #[arg(long, group = "verdict", value_name = "EFFECT")]
    pub failed: Option<Failed>,
    /// With --failed: what callers of its key are told
    #[arg(long, conflicts_with_all = ["result", "text"])]
    pub message: Option<String>,
    /// How you know, for the audit
    #[arg(long)]
    pub evidence: Option<String>,
    /// The attempt that you looked into [default: the latest]
    #[arg(long, value_name = "ID")]
    pub attempt: Option<String>,
    /// Names this request [default: derived from it]
    #[arg(long, value_name = "UUID")]
    pub event_id: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Failed {
    Applied,
    #[value(alias = "not_applied")]
    NotApplied,
}

#[derive(Args)]
#[group(multiple = true, conflicts_with = "run")]
pub(super) struct SearchArgs {
    /// Only those whose `<pack name>.<node name>` has this in it
    #[arg(long)]
    pub node: Option<String>,
    /// Only those with this status, such as failed or waiting-approval
    #[arg(long, value_parser = by_name::<RunStatus>)]
    pub status: Option<RunStatus>,
    /// Only those that are asleep
    #[arg(long)]
    pub asleep: bool,
    /// Only those with this tag
    #[arg(long)]
    pub tag: Option<String>,
    /// Only those started at this time or later, as in 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_timestamp)]
    pub since: Option<u64>,
    /// Only those started before this time
    #[arg(long, value_name = "TIME", value_parser = parse_timestamp)]
    pub until: Option<u64>,
}

/// Reads a value by the name that it has in JSON.
fn by_name<T: DeserializeOwned>(name: &str) -> serde_json::Result<T> {
    serde_json::from_value(name.into())
}

fn effect_state() -> impl TypedValueParser<Value = EffectState> {
    let names = PossibleValuesParser::new(EffectState::ALL.iter().map(|state| state.as_str()));
    names.try_map(|name| by_name(&name))
}
