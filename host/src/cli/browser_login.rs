//! Takes the person at the terminal through one login.

use std::time::Duration;

use super::context::Context;
use super::loopback::{Arrival, Loopback};
use super::prompt::typed_lines;
use crate::error::{Error, ErrorKind, Result, error};
use crate::host::{LoggedIn, TenantLogins};
use crate::time::now_ms;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Browser {
    Open,
    /// The link is only printed.
    Leave,
}

/// Ends when the browser comes back, or its address is pasted.
pub(super) async fn log_in(
    context: &Context,
    logins: &TenantLogins,
    server_id: &str,
    browser: Browser,
) -> Result<LoggedIn> {
    let server = logins.server(server_id)?;
    if logins.has_login_elsewhere(server).await? {
        return Err(error!(
            Conflict,
            "there is a login to `{0}` at another URL, which a new one would replace; run `packhost logout {0}` first, or give this server another id",
            server.id
        ));
    }
    let mut loopback = Loopback::listen(server).await?;
    let spinner = context.terminal.spinner("Finding where to log in");
    let link = logins.begin(server_id, &loopback.redirect_uri).await?;
    drop(spinner);

    let terminal = &context.terminal;
    terminal.note(&format!("To log in to `{}`, open this link:", server.id));
    terminal.note(&link.url);
    terminal.note("If your browser is on another machine, it ends on a page that does not load. Paste that page's address here.");
    if browser == Browser::Open && has_own_browser() {
        // Not the runtime's, since a browser that runs in the terminal returns only when it ends.
        std::thread::spawn(move || webbrowser::open(&link.url));
    }

    let time_left = Duration::from_millis(link.expires_at.saturating_sub(now_ms()));
    let ended = tokio::time::timeout(time_left, wait(context, logins, &mut loopback)).await;
    loopback.close().await;
    let logged_in = ended.map_err(|_| error!(Stopped, "the link has expired; log in again"))??;
    terminal.note(&format!("Logged in to `{}`.", server.id));
    Ok(logged_in)
}

/// Over SSH, a browser would open on the wrong machine, unless `BROWSER` forwards it.
fn has_own_browser() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    is_set("BROWSER") || !is_set("SSH_CONNECTION")
}

async fn wait(
    context: &Context,
    logins: &TenantLogins,
    loopback: &mut Loopback,
) -> Result<LoggedIn> {
    let mut lines = typed_lines().await;
    loop {
        let outcome = tokio::select! {
            Some(Arrival { query, outcome: page }) = loopback.arrivals.recv() => {
                let outcome = logins.finish_and_wake(&format!("?{query}")).await;
                let _ = page.send(outcome.as_ref().map(drop).map_err(Error::to_string));
                outcome
            }
            Some(line) = lines.recv() => {
                let outcome = logins.finish_and_wake(line.trim().trim_matches(['"', '\''])).await;
                if let Err(why) = &outcome && is_stray(why) && !line.trim().is_empty() {
                    context.terminal.warning(&why.to_string());
                }
                outcome
            }
            else => return Err(error!(Internal, "the port for the browser was closed")),
        };
        if !outcome.as_ref().is_err_and(is_stray) {
            return outcome;
        }
    }
}

/// Any page can send a browser to the port, and a paste can slip. Neither ends the login.
fn is_stray(why: &Error) -> bool {
    matches!(why.kind(), ErrorKind::Invalid | ErrorKind::NotFound)
}
