//! Which packs exist, by digest, and what each says about itself.

mod loader;
mod manifest;
mod uploads;

use std::fmt;
use std::sync::Arc;

pub(crate) use loader::{Loader, Trust};
pub use manifest::Node;
use serde::Serialize;

use self::manifest::Manifest;
use crate::error::{Result, error};
use crate::json::Json;
use crate::sandbox::Program;
use crate::tools::NodeTool;

/// A loaded pack. Cloning is cheap. It serializes as `packhost inspect --json` shows it.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Pack(Arc<Loaded>);

#[derive(Serialize)]
pub(super) struct Loaded {
    #[serde(flatten)]
    manifest: Manifest,
    digest: String,
    imports: Vec<String>,
    #[serde(skip)]
    bytes: Arc<[u8]>,
    #[serde(skip)]
    program: Program,
    #[serde(skip)]
    trust: Trust,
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

    pub(crate) fn is_upload(&self) -> bool {
        self.0.trust == Trust::Tenant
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
