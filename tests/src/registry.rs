//! A real OCI registry, on a loopback port until it is dropped.

use std::path::PathBuf;
use std::process::Command;

use crate::proxies::{free_port, start_listening};
use crate::{Authority, Project, Running, in_repository};

/// The user `me` with the password `hunter2`.
const PASSWORDS: &str = "me:$2b$04$abcdefghijklmnopqrstuuV3duMsC0HpUex6N9qapiuOHHWkwRXVm";

/// CNCF Distribution.
pub struct Registry {
    _process: Running,
    folder: Project,
    /// Its host and port.
    pub address: String,
}

impl Registry {
    /// Over plain HTTP, for anyone.
    pub fn open() -> Self {
        Self::start(Project::empty(), "127.0.0.1", "", "")
    }

    /// Over TLS as `localhost`, for the user `me` with the password `hunter2`.
    pub fn private(authority: &Authority) -> Self {
        let folder = Project::empty();
        let (certificate, key) = authority.issue("localhost");
        folder.write("server.pem", certificate + &key);
        folder.write("passwords", PASSWORDS);
        let tls = "tls: {certificate: server.pem, key: server.pem}";
        Self::start(folder, "localhost", tls, "auth: {htpasswd: {realm: packs, path: passwords}}")
    }

    fn start(folder: Project, host: &str, http: &str, more: &str) -> Self {
        let port = free_port();
        folder.write(
            "registry.yml",
            format!(
                "version: 0.1\nlog: {{level: error}}\n\
                 storage: {{filesystem: {{rootdirectory: data}}, delete: {{enabled: true}}}}\n\
                 http: {{addr: '127.0.0.1:{port}', {http}}}\n{more}"
            ),
        );
        let mut command = Command::new(in_repository(".tools/docker-registry"));
        command.current_dir(folder.folder()).args(["serve", "registry.yml"]);
        let process = start_listening(&mut command, port);
        Self { _process: process, folder, address: format!("{host}:{port}") }
    }

    /// The `oci://` reference of `NAME:TAG`.
    pub fn reference(&self, name: &str) -> String {
        format!("oci://{}/{name}", self.address)
    }

    /// Where it keeps the blob or manifest with this digest.
    pub fn file_of(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        self.folder.path(&format!("data/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }
}
