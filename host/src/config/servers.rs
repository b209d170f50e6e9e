//! All of a config's servers: its own tables, and those of editors' files.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use toml::Spanned;

use super::document::Document;
use super::editors::{Imported, SkippedServer};
use super::server::Server;
use super::server_entry::ServerEntry;
use crate::error::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct Servers {
    pub by_id: BTreeMap<String, Arc<Server>>,
    /// The entries of editors' files that cannot be used.
    pub skipped: Vec<SkippedServer>,
    /// What was not understood in editors' files.
    pub warnings: Vec<String>,
    /// An editor's file was read, so there were meant to be servers.
    pub are_expected: bool,
}

impl Servers {
    /// A table with no endpoint of its own adds rules to the imported server with its id.
    pub(super) fn read(
        tables: BTreeMap<Spanned<String>, ServerEntry>,
        mut imported: Imported,
        folder: &Path,
        document: &Document<'_>,
    ) -> Result<Self> {
        let mut servers = Self::default();
        for (id, mut entry) in tables {
            if entry.has_endpoint() {
                imported.entries.remove(id.get_ref());
            } else if let Some(namesake) = imported.take(id.get_ref()) {
                entry.fill_endpoint(namesake);
            } else if let Some(skipped) =
                imported.skipped.iter_mut().find(|it| it.is_called(id.get_ref()))
            {
                skipped.is_relied_on = true;
                continue;
            }
            let server = Server::new(id.get_ref(), entry, folder)
                .map_err(|why| document.error(Some(id.span()), format!("server `{id}`: {why}")))?;
            servers.insert(server);
        }
        servers.import(imported, folder);
        Ok(servers)
    }

    /// Adds those that can be used, and keeps the reasons of the others.
    pub(super) fn import(&mut self, imported: Imported, folder: &Path) {
        self.are_expected |= imported.has_read_a_file;
        self.warnings.extend(imported.warnings);
        self.skipped.extend(imported.skipped);
        for (id, entry) in imported.entries {
            match Server::new(&id, entry, folder) {
                Ok(server) => self.insert(server),
                Err(reason) => self.skipped.push(SkippedServer::new(id, reason)),
            }
        }
    }

    pub(super) fn insert(&mut self, server: Server) {
        self.by_id.insert(server.id.clone(), Arc::new(server));
    }

    /// By its id or its alias.
    pub(super) fn get(&self, id: &str) -> Option<&Arc<Server>> {
        self.by_id.get(id).or_else(|| self.by_id.values().find(|server| server.is_called(id)))
    }

    pub(super) fn is_skipped(&self, id: &str) -> bool {
        self.skipped.iter().any(|skipped| skipped.is_called(id))
    }
}
