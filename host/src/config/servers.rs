//! All of a config's servers: its own tables, and those of its `mcp.json`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use toml::Spanned;

use super::document::Document;
use super::mcp_json;
use super::mcp_json::{Imported, SkippedServer};
use super::server::Server;
use super::server_entry::ServerEntry;
use crate::error::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct Servers {
    pub by_id: BTreeMap<String, Arc<Server>>,
    /// The entries of `mcp.json` files that cannot be used.
    pub skipped: Vec<SkippedServer>,
}

impl Servers {
    /// A table with no endpoint of its own adds rules to the imported server with its id.
    pub(super) fn read(
        tables: BTreeMap<Spanned<String>, ServerEntry>,
        mut imported: Imported,
        folder: &Path,
        document: &Document<'_>,
    ) -> Result<Self> {
        let mut servers = Self { by_id: BTreeMap::new(), skipped: imported.skipped };
        for (id, mut entry) in tables {
            let namesake = imported.entries.remove(id.get_ref());
            if !entry.has_endpoint() {
                if let Some(namesake) = namesake {
                    mcp_json::fill_endpoint(&mut entry, namesake);
                } else if let Some(skipped) =
                    servers.skipped.iter_mut().find(|it| it.name == *id.get_ref())
                {
                    skipped.is_relied_on = true;
                    continue;
                }
            }
            let server = Server::new(id.get_ref(), entry, folder)
                .map_err(|why| document.error(Some(id.span()), format!("server `{id}`: {why}")))?;
            servers.insert(server);
        }
        for (id, entry) in imported.entries {
            match Server::new(&id, entry, folder) {
                Ok(server) => drop(servers.insert(server)),
                Err(reason) => servers.skipped.push(SkippedServer::new(id, reason)),
            }
        }
        Ok(servers)
    }

    pub(super) fn insert(&mut self, server: Server) -> Arc<Server> {
        let server = Arc::new(server);
        self.by_id.insert(server.id.clone(), server.clone());
        server
    }

    pub(super) fn is_skipped(&self, id: &str) -> bool {
        self.skipped.iter().any(|skipped| skipped.name == id)
    }
}
