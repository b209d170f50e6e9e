//! [`TenantLogins`].

use std::sync::Arc;

use futures_util::future::join_all;
use url::Url;

use super::listing::{Listed, collect, read_cursor};
use super::parts::Parts;
use crate::config::Server;
use crate::error::{Result, error};
use crate::logins::{Attempts, Locked, Login, LoginLink, Redirect, Revocation};
use crate::mcp::oauth::Callback;
use crate::store::{Cursor, LoginRow, Owner, SavedLogin};
use crate::tenants::Principal;

/// The logins of one tenant or of one of its users, from
/// [`TenantHost::logins`](crate::TenantHost::logins).
///
/// ```no_run
/// # async fn example(tenant: packhost::TenantHost) -> packhost::Result<()> {
/// let logins = tenant.for_user("ada")?.logins();
/// let link = logins.begin("tracker", "https://app.example.com/oauth/tracker").await?;
/// // Send Ada's browser to `link.url`. It comes back to your page, at `arrived_at`.
/// # let arrived_at = "";
/// logins.finish(arrived_at).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct TenantLogins {
    parts: Arc<Parts>,
    principal: Principal,
}

/// A login that has just been made.
pub(crate) struct LoggedIn {
    pub login: Login,
    /// The runs that were waiting for it.
    pub run_ids: Vec<String>,
}

impl TenantLogins {
    pub(super) fn new(parts: Arc<Parts>, principal: Principal) -> Self {
        Self { parts, principal }
    }

    /// Finds the server's authorization server, and gives the link that logs in there. The
    /// browser then comes back to `redirect_uri`, which should be another for each server.
    pub async fn begin(&self, server_id: &str, redirect_uri: &str) -> Result<LoginLink> {
        if Url::parse(redirect_uri).is_err() {
            return Err(error!(
                Invalid,
                "write the redirect URI in full, as in https://app.example.com/oauth"
            ));
        }
        self.begin_with(server_id, Redirect::Own { uri: redirect_uri.to_owned() }).await
    }

    pub(crate) async fn begin_with(
        &self,
        server_id: &str,
        redirect: Redirect,
    ) -> Result<LoginLink> {
        self.parts.attempts.begin(&self.principal, server_id, redirect).await
    }

    /// Takes the URL that the browser came back to, or only its query, and stores the login.
    ///
    /// Call it for the user whom your own session says that the browser belongs to. It fails as
    /// [`ErrorKind::NotFound`](crate::ErrorKind::NotFound) if another began the login, so a link
    /// that is passed on gains nobody anything.
    pub async fn finish(&self, callback_url: &str) -> Result<Login> {
        Ok(self.finish_and_wake(callback_url).await?.login)
    }

    pub(crate) async fn finish_and_wake(&self, callback_url: &str) -> Result<LoggedIn> {
        let before_fragment = callback_url.split('#').next().unwrap_or_default();
        let query = before_fragment.split_once('?').map_or(before_fragment, |(_, query)| query);
        let callback = Callback::from_query(query).ok_or_else(|| {
            error!(
                Invalid,
                "that is not the whole address that the browser ended at, which has a `code` and a `state`"
            )
        })?;
        Ok(self.logged_in(self.parts.attempts.finish(&self.principal, &callback).await?).await)
    }

    /// Takes the code that the service gave a browser.
    pub(crate) async fn confirm(&self, code: &str) -> Result<Login> {
        Ok(self.logged_in(self.parts.attempts.confirm(&self.principal, code).await?).await.login)
    }

    async fn logged_in(&self, saved: SavedLogin) -> LoggedIn {
        self.parts.held.wake();
        let login = self.parts.keeper.describe(&self.principal.tenant, saved.row).await;
        LoggedIn { login, run_ids: saved.run_ids }
    }

    /// The first page, newest first, or the one that a `cursor` names. For no user, it has the
    /// tenant's own logins and those of all its users.
    pub async fn list(&self, cursor: Option<&str>, limit: usize) -> Result<Listed<Login>> {
        let tenant = &self.principal.tenant;
        let after = read_cursor(&tenant.name, cursor)?;
        let page =
            self.parts.store.logins.list(Owner::of(&self.principal), after, limit as u64).await?;
        let rows: Listed<LoginRow> =
            Listed::new(page, |row| Cursor::at(row.created_at, &row.id.key));
        let logins = rows.items.into_iter().map(|row| self.parts.keeper.describe(tenant, row));
        Ok(Listed { items: join_all(logins).await, next_cursor: rows.next_cursor })
    }

    pub(crate) async fn up_to(&self, limit: usize) -> Result<Vec<Login>> {
        collect(limit, |cursor: Option<String>, limit| async move {
            self.list(cursor.as_deref(), limit).await
        })
        .await
    }

    /// Forgets the login, and asks its authorization server to revoke it. One that no encryption
    /// key opens, or whose server is not in the config, is an error and is kept.
    pub async fn logout(&self, server_id: &str) -> Result<Revocation> {
        self.parts.keeper.logout(&self.principal, server_id, Locked::Keep).await
    }

    /// Like [`TenantLogins::logout`], but also forgets a login whose key or server is gone.
    pub async fn force_logout(&self, server_id: &str) -> Result<Revocation> {
        self.parts.keeper.logout(&self.principal, server_id, Locked::Forget).await
    }

    /// Fails unless it can log in to a server by this id or alias.
    pub(crate) fn server(&self, server_id: &str) -> Result<&Arc<Server>> {
        Attempts::server(&self.principal, server_id)
    }

    /// Whether a new login would take the place of one to the same id at another URL.
    pub(crate) async fn has_login_elsewhere(&self, server: &Server) -> Result<bool> {
        let Principal { tenant, user, .. } = &self.principal;
        let store = &self.parts.store.logins;
        let found = store.of_owner(&tenant.name, user.clone(), server.id.clone()).await?;
        let here = self.principal.login_on(server);
        Ok(found.is_some_and(|row| row.tokens.is_some() && Some(row.id) != here))
    }

    /// The servers that this process last saw to want a login.
    pub(crate) fn wanted(&self) -> Vec<Arc<Server>> {
        let servers = self.principal.tenant.grants.values().map(|grant| &grant.server);
        let wants_login = |server: &&Arc<Server>| {
            server.login().is_some()
                && self.parts.upstreams.get(&self.principal, server).client.wants_login()
        };
        servers.filter(wants_login).cloned().collect()
    }
}
