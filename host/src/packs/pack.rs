//! [`Pack`].

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::manifest;
use super::manifest::{Manifest, Node};
use crate::error::{Result, error};
use crate::json::Json;
use crate::sandbox::Program;
use crate::scripts::Component;
use crate::tenants::{PackSource, Tenant};
use crate::tools::NodeTool;

/// A loaded pack. Cloning is cheap. It serializes as `packhost inspect --json` shows it.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Pack {
    loaded: Arc<Loaded>,
    #[serde(skip)]
    source: PackSource,
}

/// What follows from a component's bytes alone, whoever supplied them.
#[derive(Serialize)]
pub(super) struct Loaded {
    #[serde(flatten)]
    pub manifest: Manifest,
    digest: String,
    imports: Arc<[String]>,
    #[serde(skip)]
    component: Component,
    #[serde(skip)]
    program: Program,
}

impl Loaded {
    pub(super) fn new(manifest: Manifest, component: Component, program: Program) -> Arc<Self> {
        let digest = component.digest.clone();
        Arc::new(Self { manifest, digest, imports: program.imports.clone(), component, program })
    }
}

impl Pack {
    pub(super) fn new(loaded: Arc<Loaded>, source: PackSource) -> Self {
        Self { loaded, source }
    }

    /// Such as `community.acme.triage`.
    pub fn name(&self) -> &str {
        &self.loaded.manifest.name
    }

    /// As its author numbered it.
    pub fn version(&self) -> &str {
        &self.loaded.manifest.version
    }

    /// What its author says that it is for.
    pub fn description(&self) -> Option<&str> {
        self.loaded.manifest.description.as_deref()
    }

    /// `sha256:` and the hash of the component.
    pub fn digest(&self) -> &str {
        &self.loaded.digest
    }

    /// The only servers that it reaches, if it lists them.
    pub fn servers(&self) -> Option<&[String]> {
        self.loaded.manifest.servers.as_deref()
    }

    /// The JSON Schema of its settings.
    pub fn settings_schema(&self) -> Option<&Json> {
        self.loaded.manifest.settings_schema.as_ref().map(|schema| &schema.text)
    }

    /// The interfaces that the component imports.
    pub fn imports(&self) -> &[String] {
        &self.loaded.imports
    }

    /// Its nodes, of which there is at least one.
    pub fn nodes(&self) -> &[Node] {
        &self.loaded.manifest.nodes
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

    pub(crate) fn component(&self) -> &Component {
        &self.loaded.component
    }

    pub(crate) fn source(&self) -> PackSource {
        self.source
    }

    pub(crate) fn program(&self) -> &Program {
        &self.loaded.program
    }

    /// Fails unless they fit its schema.
    pub(crate) async fn settings_of(&self, tenant: &Tenant) -> Result<Json> {
        let settings = tenant.settings_for(self.name(), self.source());
        let schema = self.loaded.manifest.settings_schema.as_ref();
        manifest::check(schema, &settings).await.map_err(|why| {
            let advice = tenant.how_to_give_settings(self.name(), self.source());
            error!(Config, "the pack's settings fail its schema {why}; {advice}")
        })?;
        Ok(settings)
    }

    /// Its nodes, for the catalog.
    pub(crate) fn tools(&self) -> impl Iterator<Item = NodeTool> {
        let has_effects = self.loaded.program.has_effects
            && self.servers().is_none_or(|servers| !servers.is_empty());
        self.nodes().iter().map(move |node| NodeTool {
            type_id: format!("{}.{}", self.name(), node.name()),
            description: node.description().map(str::to_owned),
            input_schema: node.input_schema().cloned(),
            output_schema: node.output_schema().cloned(),
            has_effects,
            servers: self.servers().map(<[_]>::to_vec),
        })
    }
}

impl fmt::Debug for Pack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.name(), self.version(), self.digest())
    }
}
