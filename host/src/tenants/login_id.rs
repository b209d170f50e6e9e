//! [`LoginId`].

use url::Position;

use crate::config::Server;
use crate::hash::hash_parts;

/// Whose a login is, and where to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoginId {
    pub tenant: String,
    /// `None` for the tenant's own.
    pub user: Option<String>,
    pub server_id: String,
    /// `<tenant>/<opaque>`, from the above and the server's URL. So a server that is pointed
    /// elsewhere is not sent the token.
    pub key: String,
}

impl LoginId {
    pub(crate) fn new(tenant: &str, user: Option<&str>, server: &Server) -> Self {
        let place = server.url().map_or("", |url| &url[..Position::AfterPath]);
        let parts = ["login", tenant, user.unwrap_or_default(), &server.id, place];
        Self {
            tenant: tenant.to_owned(),
            user: user.map(str::to_owned),
            server_id: server.id.clone(),
            key: format!("{tenant}/{}", hex::encode(hash_parts(&parts.map(str::as_bytes)))),
        }
    }
}
