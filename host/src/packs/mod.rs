//! Which packs exist, by digest, and what each says about itself.

mod manifest;

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use manifest::Node;

use crate::base::call::{Answer, CallError, Halt, Level, Request};
use crate::base::deadline::Deadline;
use crate::base::error::{Result, error};
use crate::base::json::Json;
use crate::config::{Config, Limits};
use crate::sandbox::{Program, Sandbox, Services, Setup};
use crate::tools::NodeTool;
use manifest::Manifest;

const MAX_PACK_SIZE: u64 = 256 << 20;

/// A loaded pack. Cloning is cheap. It serializes as `packhost inspect --json` shows it.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Pack(Arc<Loaded>);

#[derive(Serialize)]
struct Loaded {
    #[serde(flatten)]
    manifest: Manifest,
    digest: String,
    imports: Vec<String>,
    #[serde(skip)]
    bytes: Arc<[u8]>,
    #[serde(skip)]
    program: Program,
}

impl Pack {
    /// Such as `community.acme.triage`.
    pub fn name(&self) -> &str {
        &self.0.manifest.name
    }

    /// As its author numbered it.
    pub fn version(&self) -> &str {
        &self.0.manifest.version
    }

    /// What its author says that it is for.
    pub fn description(&self) -> Option<&str> {
        self.0.manifest.description.as_deref()
    }

    /// `sha256:` and the hash of the component.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// The only servers that it reaches, if it lists them.
    pub fn servers(&self) -> Option<&[String]> {
        self.0.manifest.servers.as_deref()
    }

    /// The JSON Schema of its settings.
    pub fn settings_schema(&self) -> Option<&Json> {
        self.0.manifest.settings_schema.as_ref().map(|schema| &schema.text)
    }

    /// The interfaces that the component imports.
    pub fn imports(&self) -> &[String] {
        &self.0.imports
    }

    /// Its nodes, of which there is at least one.
    pub fn nodes(&self) -> &[Node] {
        &self.0.manifest.nodes
    }

    /// The node with this name or type id. With `None`, the pack's only node.
    pub fn node(&self, name: Option<&str>) -> Result<&Node> {
        let names = || self.nodes().iter().map(Node::name).collect::<Vec<_>>().join(", ");
        let Some(name) = name else {
            let [only] = self.nodes() else {
                return Err(error!(
                    Invalid,
                    "pack `{}` has several nodes; name one of: {}",
                    self.name(),
                    names()
                ));
            };
            return Ok(only);
        };
        let short =
            name.strip_prefix(self.name()).and_then(|rest| rest.strip_prefix('.')).unwrap_or(name);
        let found = self.nodes().iter().find(|node| node.name() == short);
        found.ok_or_else(|| {
            error!(NotFound, "pack `{}` has no node `{name}`; it has: {}", self.name(), names())
        })
    }

    pub(crate) fn bytes(&self) -> Arc<[u8]> {
        self.0.bytes.clone()
    }

    pub(crate) fn program(&self) -> &Program {
        &self.0.program
    }

    pub(crate) async fn check_settings(&self, settings: &Json) -> Result<()> {
        let checked = manifest::check(self.0.manifest.settings_schema.as_ref(), settings).await;
        checked.map_err(|why| {
            error!(
                Config,
                "the pack's settings fail its schema {why}; set them under [settings.\"{}\"]",
                self.name()
            )
        })
    }

    /// Its nodes, for the catalog.
    pub(crate) fn tools(&self) -> impl Iterator<Item = NodeTool> {
        let reaches_mcp =
            self.0.program.reaches_mcp && self.servers().is_none_or(|servers| !servers.is_empty());
        self.nodes().iter().map(move |node| NodeTool {
            type_id: format!("{}.{}", self.name(), node.name()),
            description: node.description().map(str::to_owned),
            input_schema: node.input_schema().cloned(),
            output_schema: node.output_schema().cloned(),
            reaches_mcp,
        })
    }
}

impl fmt::Debug for Pack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.name(), self.version(), self.digest())
    }
}

/// Loads packs. The engine starts with the first, so a command that needs none does not pay for it.
pub(crate) struct Loader {
    config: Arc<Config>,
    sandbox: Arc<OnceLock<Result<Sandbox>>>,
}

impl Loader {
    pub(crate) fn new(config: Arc<Config>) -> Self {
        Self { config, sandbox: Arc::default() }
    }

    pub(crate) async fn load_file(&self, path: &Path, limits: Limits) -> Result<Pack> {
        let owned = path.to_owned();
        let read = move || {
            let mut bytes = Vec::new();
            std::fs::File::open(owned)?
                .take(MAX_PACK_SIZE + 1)
                .read_to_end(&mut bytes)
                .map(|_| bytes)
        };
        let bytes = tokio::task::spawn_blocking(read).await?;
        let bytes = bytes.map_err(|why| {
            error!(
                Pack,
                "cannot read {}: {why}; give the path of a pack's .wasm file",
                path.display()
            )
        })?;
        self.load(bytes.into(), limits).await.map_err(|why| why.about(path.display()))
    }

    /// `describe` runs under `limits`.
    pub(crate) async fn load(&self, bytes: Arc<[u8]>, limits: Limits) -> Result<Pack> {
        if bytes.len() as u64 > MAX_PACK_SIZE {
            return Err(error!(Pack, "it is larger than 256 MiB"));
        }
        let (config, sandbox, component) =
            (self.config.clone(), self.sandbox.clone(), bytes.clone());
        let compile = move || {
            let sandbox =
                sandbox.get_or_init(|| Sandbox::new(config.max_runs, config.cache.clone()));
            let digest = format!("sha256:{}", hex::encode(Sha256::digest(&component)));
            sandbox
                .as_ref()
                .map_err(Clone::clone)?
                .load(&component, &digest)
                .map(|program| (program, digest))
        };
        let (program, digest) = tokio::task::spawn_blocking(compile).await??;
        let setup = Setup {
            services: Arc::new(Nothing),
            run_id: String::new(),
            settings: "{}".into(),
            seed: [0; 32],
            wall_time: Deadline::after(limits.wall_time),
            limits,
        };
        let described = program
            .describe(setup)
            .await
            .map_err(|why| error!(Pack, "its `describe` failed: {why}"))?;
        let manifest = tokio::task::spawn_blocking(move || Manifest::read(&described)).await?;
        let manifest = manifest.map_err(|why| error!(Pack, "its `describe` is wrong: {why}"))?;
        Ok(Pack(Arc::new(Loaded {
            manifest,
            digest,
            imports: program.imports.clone(),
            bytes,
            program,
        })))
    }
}

/// What `describe` can reach, which makes its answer depend on the component alone.
struct Nothing;

#[async_trait::async_trait]
impl Services for Nothing {
    async fn step(&self, requests: Vec<Request>) -> Result<Vec<Answer>, Halt> {
        let not_found = |request: &Request| {
            Err(CallError::NotFound(request.server_id().unwrap_or_default().to_owned()))
        };
        Ok(requests.iter().map(not_found).collect())
    }

    fn now_ms(&self) -> u64 {
        0
    }

    fn log(&self, _: Level, _: &str) {}
}
