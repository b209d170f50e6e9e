//! Accepts connections, and bounds what a silent or slow one can hold.

use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use super::state::Api;

const MAX_CONNECTIONS: usize = 10_000;
const MAX_HEAD_SIZE: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Connections(TaskTracker);

impl Connections {
    pub(super) async fn accept(&self, listener: &TcpListener, router: axum::Router, api: &Api) {
        let mut http = hyper::server::conn::http1::Builder::new();
        // This also closes a connection that is idle between requests.
        http.timer(TokioTimer::new())
            .header_read_timeout(api.host.config().service.request_timeout)
            .max_buf_size(MAX_HEAD_SIZE);
        let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(place) = room.clone().acquire_owned().await {
            let socket = match listener.accept().await {
                Ok((socket, _)) => socket,
                Err(why) => {
                    tracing::warn!("cannot accept a connection: {why}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let _ = socket.set_nodelay(true);
            let connection = http
                .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router.clone()));
            let draining = api.draining.clone();
            self.0.spawn(async move {
                let _place = place;
                let mut connection = std::pin::pin!(connection);
                if draining.run_until_cancelled(connection.as_mut()).await.is_none() {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
            });
        }
    }

    pub(super) async fn closed(&self) {
        self.0.close();
        self.0.wait().await;
    }
}
