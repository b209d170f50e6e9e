//! Accepts connections, and bounds what a silent or slow one can hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::io::InspectReader;
use tokio_util::task::TaskTracker;

use super::head_watch::HeadWatch;
use super::stall::StallLimit;
use super::state::Api;

const MAX_CONNECTIONS: usize = 10_000;
const MAX_HEAD_SIZE: usize = 64 << 10;
/// In the body of a request that was refused.
const LONGEST_LULL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Connections(TaskTracker);

impl Connections {
    pub(super) async fn accept(
        &self,
        listener: &TcpListener,
        router: axum::Router,
        api: &Arc<Api>,
    ) {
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
            let served = serve(socket, router.clone(), api.clone());
            self.0.spawn(async move {
                served.await;
                drop(place);
            });
        }
    }

    pub(super) async fn closed(&self) {
        self.0.close();
        self.0.wait().await;
    }
}

async fn serve(mut socket: TcpStream, router: axum::Router, api: Arc<Api>) {
    let limits = &api.host.config().service;
    let watch = &HeadWatch::new();
    let was_refused = &AtomicBool::new(false);
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        watch.began_handling();
        let response = router.call(request);
        async move {
            let response = response.await;
            watch.responded();
            let is_success = response.as_ref().is_ok_and(|it| it.status().is_success());
            was_refused.store(!is_success, Ordering::Relaxed);
            response
        }
    });
    let (reader, writer) = socket.split();
    let reader = InspectReader::new(reader, |bytes| watch.received(bytes));
    let halves = tokio::io::join(reader, StallLimit::new(writer, limits.request_timeout));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        // hyper counts this from the end of the last response.
        .header_read_timeout(limits.idle_timeout)
        .max_buf_size(MAX_HEAD_SIZE)
        .serve_connection(TokioIo::new(halves), service);
    let until_closed = async {
        let mut connection = std::pin::pin!(connection);
        if api.draining.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    };
    tokio::select! {
        () = until_closed => {}
        () = watch.overdue(limits.request_timeout) => return,
    }
    if was_refused.load(Ordering::Relaxed) {
        let discard = tokio::time::timeout(limits.request_timeout, discard_rest(&mut socket));
        api.draining.run_until_cancelled(discard).await;
    }
}

/// Some clients send their whole body before they read. Closing on it would reset the connection,
/// and they would never see why they were refused.
async fn discard_rest(socket: &mut TcpStream) {
    let mut buffer = vec![0; 16 << 10];
    while let Ok(Ok(1..)) = tokio::time::timeout(LONGEST_LULL, socket.read(&mut buffer)).await {}
}
