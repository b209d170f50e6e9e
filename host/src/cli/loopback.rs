//! [`Loopback`]: the port on this machine that a login's browser comes back to.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use axum::Router;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::response::Response;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use url::{Host, Url};

use crate::api::MessagePage;
use crate::config::Server;
use crate::error::{Result, error};
use crate::hash::hash_parts;

/// Below those that Linux and macOS give to outgoing connections.
const USUAL_PORTS: std::ops::Range<u16> = 20_000..32_000;
/// For the browser to get its last page.
const LAST_PAGE_TIME: Duration = Duration::from_secs(1);

pub(super) struct Loopback {
    pub redirect_uri: String,
    pub arrivals: mpsc::Receiver<Arrival>,
    stop: CancellationToken,
    serving: AbortOnDropHandle<()>,
}

/// A browser's request, which waits to be told what came of it.
pub(super) struct Arrival {
    pub query: String,
    pub outcome: oneshot::Sender<Result<(), String>>,
}

impl Loopback {
    pub(super) async fn listen(server: &Server) -> Result<Self> {
        let (listener, redirect_uri) = bind(server).await?;
        let (sender, arrivals) = mpsc::channel(1);
        let router = Router::new().fallback(arrive).with_state(sender);
        let stop = CancellationToken::new();
        let serve =
            axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned());
        let serving = AbortOnDropHandle::new(tokio::spawn(async move { drop(serve.await) }));
        Ok(Self { redirect_uri, arrivals, stop, serving })
    }

    pub(super) async fn close(self) {
        drop(self.arrivals);
        self.stop.cancel();
        let _ = tokio::time::timeout(LAST_PAGE_TIME, self.serving).await;
    }
}

async fn bind(server: &Server) -> Result<(TcpListener, String)> {
    let on_port = |port| format!("http://127.0.0.1:{port}/callback");
    let settings = server.login();
    let stated = settings.and_then(|it| {
        it.redirect_uri.clone().or(it.redirect_port.map(|port| on_port(port.get())))
    });
    let cannot = |why| {
        error!(
            Config,
            "cannot listen for the browser at {}: {why}; end the program that has the port, or change `login.redirect_port`",
            stated.as_deref().unwrap_or("127.0.0.1")
        )
    };
    let listener = match stated.as_ref().and_then(|uri| Url::parse(uri).ok()) {
        Some(url) => TcpListener::bind(address_of(&url)).await,
        None => match TcpListener::bind((Ipv4Addr::LOCALHOST, usual_port(server))).await {
            Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await,
            bound => bound,
        },
    };
    let listener = listener.map_err(cannot)?;
    let port = listener.local_addr().map_err(cannot)?.port();
    Ok((listener, stated.unwrap_or_else(|| on_port(port))))
}

/// The same each time, so that the client which was registered for it serves again.
fn usual_port(server: &Server) -> u16 {
    let [high, low, ..] =
        hash_parts(&[server.folder.as_os_str().as_encoded_bytes(), server.id.as_bytes()]);
    USUAL_PORTS.start + u16::from_be_bytes([high, low]) % (USUAL_PORTS.end - USUAL_PORTS.start)
}

fn address_of(url: &Url) -> SocketAddr {
    let port = url.port_or_known_default().unwrap_or_default();
    match url.host() {
        Some(Host::Ipv4(address)) => (address, port).into(),
        Some(Host::Ipv6(_)) => (Ipv6Addr::LOCALHOST, port).into(),
        _ => (Ipv4Addr::LOCALHOST, port).into(),
    }
}

async fn arrive(
    State(arrivals): State<mpsc::Sender<Arrival>>,
    RawQuery(query): RawQuery,
) -> Response {
    let (outcome, told) = oneshot::channel();
    let _ = arrivals.send(Arrival { query: query.unwrap_or_default(), outcome }).await;
    match told.await.unwrap_or_else(|_| Err("the command has ended".into())) {
        Ok(()) => MessagePage::new("You are logged in")
            .text("You can close this page, and go back to the terminal.")
            .respond(StatusCode::OK),
        Err(why) => MessagePage::new("The login did not succeed")
            .text(&why)
            .respond(StatusCode::BAD_REQUEST),
    }
}
