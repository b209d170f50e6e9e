//! [`SilentCollector`].

use std::net::TcpListener;

use crate::project::Project;

/// A collector of traces that never answers, so that a host's spans pile up.
pub struct SilentCollector(TcpListener);

impl SilentCollector {
    /// It listens until it is dropped.
    pub fn start() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    /// The project, with its traces sent here.
    pub fn collect_from(&self, project: Project) -> Project {
        let url = format!("http://{}", self.0.local_addr().unwrap());
        project.env("OTEL_EXPORTER_OTLP_ENDPOINT", url)
    }
}
