//! [`Attempts`]: a login from its link to its tokens. Each step is in the store, so any host can
//! take the next.
//!
//! ```text
//! begin ──> the browser comes back ──> finish                   in one program
//!                                  └─> redeem ──> confirm       in the service
//! ```
//!
//! In the service the browser may be anyone's, since a link can be passed on. So it only gets a
//! code, and the login counts once whoever began it brings that code.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clients::ClientSearch;
use super::keeper::Keeper;
use super::probe::challenge_of;
use super::record::LoginLink;
use crate::config::Server;
use crate::error::{Error, Result, error};
use crate::hash::hash_parts;
use crate::mcp::oauth::{
    AuthorizationRequest, Callback, Challenge, CodeFlow, Scopes, Ticket, Tokens, random_secret,
};
use crate::store::{AttemptRow, SavedLogin};
use crate::tenants::{LoginId, Principal, Tenant};
use crate::text::shorten;

/// How long a link works, and then its code.
const LINK_LIFE: Duration = Duration::from_secs(15 * 60);
/// For finding the authorization server and a client of it.
const PREPARATION_TIME: Duration = Duration::from_secs(120);

pub(crate) struct Attempts(pub Arc<Keeper>);

/// Where a login's browser comes back to.
pub(crate) enum Redirect {
    /// To the program that began it, which has one person to serve.
    Own { uri: String },
    Service {
        uri: String,
        /// Where the service describes itself as a client.
        document_url: String,
        /// Where the browser goes on to, with its code.
        return_url: Option<String>,
    },
}

/// What is stored under a login's `state`.
#[derive(Serialize, Deserialize)]
struct Begun {
    ticket: Ticket,
    registration_id: Option<String>,
    is_for_service: bool,
    return_url: Option<String>,
}

/// What is stored under a login's code.
#[derive(Serialize, Deserialize)]
struct Redeemed {
    tokens: Tokens,
    asked_at: u64,
}

/// A login that waits to be confirmed.
pub(crate) struct Unconfirmed {
    pub code: String,
    pub login: LoginId,
    pub return_url: Option<String>,
}

/// What an owner's earlier login, or lack of one, has to tell the next.
#[derive(Default)]
struct Earlier {
    tokens: Option<Tokens>,
    challenge: Option<Challenge>,
}

impl Earlier {
    /// A stated `scope` takes the place of earlier ones, unless the server has asked for more.
    fn scopes_to_keep(self, issuer: &str, has_stated_scope: bool) -> Scopes {
        let challenge = self.challenge.unwrap_or_default();
        if has_stated_scope && !challenge.is_step_up {
            return Scopes::default();
        }
        let tokens = self.tokens.filter(|tokens| tokens.issuer() == issuer);
        tokens.map(|tokens| tokens.asked_scopes).unwrap_or_default().with(&challenge.scopes)
    }
}

impl Attempts {
    /// The server that the principal can log in to under this id.
    pub(crate) fn server<'a>(principal: &'a Principal, server_id: &str) -> Result<&'a Arc<Server>> {
        let grant = principal.tenant.grant(server_id).ok_or_else(|| {
            error!(
                NotFound,
                "no MCP server `{}` is configured and granted; if it came from --server or --mcp-config, pass that again",
                shorten(server_id, 128)
            )
        })?;
        let id = &grant.server.id;
        match (grant.server.login(), grant.server.is_per_user(), &principal.user) {
            (None, ..) => Err(error!(
                Invalid,
                "server `{id}` takes no login, since it has no `url` or has a credential of its own"
            )),
            (_, true, None) => Err(error!(
                Invalid,
                "each user has their own login to server `{id}`; name one with --user or the Packhost-User header"
            )),
            // Or one user could have everyone's calls go to their own account.
            (_, false, Some(_)) => Err(error!(
                Forbidden,
                "the login to server `{id}` is the whole tenant's; make it for no user, or set `login.per = \"user\"`"
            )),
            _ => Ok(&grant.server),
        }
    }

    pub(crate) async fn begin(
        &self,
        principal: &Principal,
        server_id: &str,
        redirect: Redirect,
    ) -> Result<LoginLink> {
        let server = Self::server(principal, server_id)?;
        let login = LoginId::new(&principal.tenant.name, principal.user.as_deref(), server);
        let slow = |_| error!(Server, "it or its authorization server is too slow");
        let begun =
            tokio::time::timeout(PREPARATION_TIME, self.prepare(server, login, redirect)).await;
        let link = begun.map_err(slow).flatten();
        link.map_err(|why| why.about(format!("cannot log in to server `{}`", server.id)))
    }

    async fn prepare(
        &self,
        server: &Arc<Server>,
        login: LoginId,
        redirect: Redirect,
    ) -> Result<LoginLink> {
        let keeper = &self.0;
        let flow = self.flow(&login, server)?;
        let earlier = self.earlier(&login).await?;
        let cipher = keeper.cipher_for_new_secret().await?;

        let challenge = challenge_of(server, &login.tenant, &keeper.resources).await;
        let challenge = challenge.or_else(|| earlier.challenge.clone());
        let authority = flow.discover(challenge.as_ref()).await.map_err(of_server)?;

        let is_for_service = matches!(redirect, Redirect::Service { .. });
        let (redirect_uri, document_url, return_url) = match redirect {
            Redirect::Own { uri } => (uri, None, None),
            Redirect::Service { uri, document_url, return_url } => {
                (uri, Some(document_url), return_url)
            }
        };
        let search = ClientSearch {
            keeper,
            flow: &flow,
            authority: &authority,
            login: &login,
            server,
            redirect_uri: &redirect_uri,
            own_document: document_url.as_deref(),
            patience: if is_for_service { LINK_LIFE } else { Duration::ZERO },
        };
        let found = search.find().await?;

        let state = random_secret();
        let request = AuthorizationRequest {
            authority: &authority,
            client: found.client,
            redirect_uri: &redirect_uri,
            state: &state,
            challenged: &challenge.unwrap_or_default().scopes,
            kept: &earlier.scopes_to_keep(authority.issuer(), flow.settings.scope.is_some()),
        };
        let (url, ticket) = flow.authorize(request).map_err(of_server)?;
        let id = attempt_id("state", &state);
        let registration_id = found.registration_id;
        let begun = Begun { ticket, registration_id, is_for_service, return_url };
        let attempt = AttemptRow { sealed: cipher.seal(&context(&id, &login), &begun)?, id, login };
        let expires_at =
            keeper.store.insert_attempt(attempt, LINK_LIFE, begun.registration_id).await?;
        Ok(LoginLink { url: url.into(), expires_at })
    }

    /// Fails if no key opens it, since a new login would then destroy one that is still good.
    async fn earlier(&self, login: &LoginId) -> Result<Earlier> {
        let LoginId { tenant, user, server_id, .. } = login;
        let found = self.0.store.of_owner(tenant, user.clone(), server_id.clone()).await?;
        let Some(row) = found else { return Ok(Earlier::default()) };
        let tokens = match &row.tokens {
            Some(stored) => Some(self.0.open(&row.id, stored).await?),
            None => None,
        };
        if row.id != *login {
            return Ok(Earlier::default());
        }
        Ok(Earlier { tokens, challenge: row.challenge.and_then(|json| json.parse().ok()) })
    }

    /// The login that a browser has come back from. `tenant` is given where it is known.
    pub(crate) async fn find(
        &self,
        tenant: Option<&str>,
        callback: &Callback,
    ) -> Result<AttemptRow> {
        let found = self.0.store.find_attempt(tenant, attempt_id("state", &callback.state)).await?;
        found.ok_or_else(unknown_link)
    }

    /// Stores the login at once, for a caller that has seen the browser come back itself.
    pub(crate) async fn finish(
        &self,
        principal: &Principal,
        callback: &Callback,
    ) -> Result<SavedLogin> {
        let attempt = self.find(Some(&principal.tenant.name), callback).await?;
        let begun = self.open::<Begun>(&attempt).await?;
        if !is_of(principal, &attempt) || begun.is_for_service {
            return Err(unknown_link());
        }
        let Redeemed { tokens, asked_at } =
            self.exchange(&principal.tenant, &attempt, begun, callback).await?;
        self.0.save(&attempt.login, &tokens, asked_at, None).await?.ok_or_else(unknown_link)
    }

    /// Gets the tokens, and keeps them aside until they are [confirmed](Self::confirm).
    pub(crate) async fn redeem(
        &self,
        tenant: &Tenant,
        attempt: AttemptRow,
        arrived_at_path: &str,
        callback: &Callback,
    ) -> Result<Unconfirmed> {
        let mut begun = self.open::<Begun>(&attempt).await?;
        if !begun.is_for_service {
            return Err(unknown_link());
        }
        if !begun.ticket.redirect_uri().ends_with(arrived_at_path) {
            return Err(error!(
                Invalid,
                "the answer came from the authorization server of another server"
            ));
        }
        let return_url = begun.return_url.take();
        let redeemed = self.exchange(tenant, &attempt, begun, callback).await?;
        let code = hex::encode(rand::random::<[u8; 16]>());
        let id = attempt_id("code", &code);
        let sealed = self.0.cipher().await?.seal(&context(&id, &attempt.login), &redeemed)?;
        let login = attempt.login.clone();
        self.0.store.insert_attempt(AttemptRow { id, sealed, ..attempt }, LINK_LIFE, None).await?;
        Ok(Unconfirmed { code, login, return_url })
    }

    /// Another's code fails just as an unknown one does.
    pub(crate) async fn confirm(&self, principal: &Principal, code: &str) -> Result<SavedLogin> {
        let unknown = || {
            error!(
                NotFound,
                "the code is used or has expired, or its login was begun for another tenant or user; begin a new login"
            )
        };
        let id = attempt_id("code", code.trim());
        let found = self.0.store.find_attempt(Some(&principal.tenant.name), id).await?;
        let attempt = found.filter(|attempt| is_of(principal, attempt)).ok_or_else(unknown)?;
        let Redeemed { tokens, asked_at } = self.open(&attempt).await?;
        self.0.save(&attempt.login, &tokens, asked_at, Some(attempt.id)).await?.ok_or_else(unknown)
    }

    /// Uses the attempt up, whatever the callback says.
    async fn exchange(
        &self,
        tenant: &Tenant,
        attempt: &AttemptRow,
        begun: Begun,
        callback: &Callback,
    ) -> Result<Redeemed> {
        let login = &attempt.login;
        let failed =
            |why: Error| why.about(format!("the login to server `{}` failed", login.server_id));
        let grant = tenant.grant(&login.server_id).ok_or_else(unknown_link)?;
        let flow = self.flow(login, &grant.server)?;
        let asked_at = self.0.store.take_attempt(attempt).await?.ok_or_else(unknown_link)?;
        let code =
            begun.ticket.code_in(callback).map_err(|why| failed(error!(Forbidden, "{why}")))?;
        let tokens = flow.redeem(begun.ticket, code).await.map_err(|why| failed(of_server(why)))?;
        if let Some(id) = &begun.registration_id {
            self.0.store.trust_client(&login.tenant, id).await?;
        }
        Ok(Redeemed { tokens, asked_at })
    }

    async fn open<T: serde::de::DeserializeOwned>(&self, attempt: &AttemptRow) -> Result<T> {
        self.0.cipher().await?.open(&context(&attempt.id, &attempt.login), &attempt.sealed)
    }

    fn flow(&self, login: &LoginId, server: &Server) -> Result<CodeFlow> {
        let flow = self.0.flow(&login.tenant, server);
        flow.ok_or_else(|| error!(Invalid, "server `{}` no longer takes a login", server.id))
    }
}

/// The store has only a hash of the secret.
fn attempt_id(kind: &str, secret: &str) -> String {
    hex::encode(hash_parts(&[kind.as_bytes(), secret.as_bytes()]))
}

fn context<'a>(id: &'a str, login: &'a LoginId) -> [&'a str; 5] {
    ["attempt", id, &login.key, &login.tenant, login.user.as_deref().unwrap_or_default()]
}

fn is_of(principal: &Principal, attempt: &AttemptRow) -> bool {
    attempt.login.tenant == principal.tenant.name && attempt.login.user == principal.user
}

fn unknown_link() -> Error {
    error!(NotFound, "this login is unknown, was used before or has expired; begin a new one")
}

fn of_server(why: String) -> Error {
    error!(Server, "{why}")
}
