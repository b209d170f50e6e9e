//! A scripted server that takes only OAuth logins, with its authorization server on the same port.
//!
//! It is as harsh as hosted servers get: a refresh token works once, its second use ends the whole
//! login, and a refresh ends the access token before it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use url::Url;

use crate::scripted::{Act, Received, Scripted};
use crate::serving::Answer;

/// Every tool answers with the name of the person whose token the call had. The tool `admin`
/// needs the scope `admin`.
pub struct Hosted {
    /// It records every request.
    pub server: Scripted,
    accounts: Arc<Mutex<Accounts>>,
}

/// What the authorization server knows.
#[derive(Default)]
pub struct Accounts {
    /// The `expires_in` of new tokens.
    pub expires_in: Option<f64>,
    /// Every code, token and client secret that it has given out, and every verifier it was sent.
    pub secrets: Vec<String>,
    /// How many clients have registered.
    pub registrations: usize,
    /// How many refreshes have succeeded.
    pub refreshes: usize,
    /// How often a refresh token was used again.
    pub reuses: usize,
    /// The person and the tool of each call that was let in.
    pub calls: Vec<(String, String)>,
    expiring_at: Option<&'static str>,
    grants: Vec<Grant>,
    /// The grant of each code and token, good or not.
    grant_of: HashMap<String, usize>,
}

/// One login. A secret that is no longer good is `None`.
#[derive(Default)]
struct Grant {
    person: String,
    scope: String,
    code: Option<String>,
    access_token: Option<String>,
    refresh_token: Option<String>,
}

impl Hosted {
    /// One that keeps to the specification.
    pub fn start() -> Self {
        Self::with_quirk(|_, usual| usual())
    }

    /// `quirk` gets each request, and a function that does the usual thing with it.
    pub fn with_quirk(
        quirk: impl Fn(&Received, &dyn Fn() -> Act) -> Act + Send + Sync + 'static,
    ) -> Self {
        let hosted = Self { server: Scripted::plain(), accounts: Arc::default() };
        hosted.set_quirk(quirk);
        hosted
    }

    /// Replaces its quirk.
    pub fn set_quirk(
        &self,
        quirk: impl Fn(&Received, &dyn Fn() -> Act) -> Act + Send + Sync + 'static,
    ) {
        let accounts = self.accounts.clone();
        self.server
            .rewrite(move |request| quirk(request, &|| accounts.lock().unwrap().answer(request)));
    }

    /// Also its issuer.
    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.port())
    }

    /// The server answers nothing while this is held.
    pub fn accounts(&self) -> MutexGuard<'_, Accounts> {
        self.accounts.lock().unwrap()
    }

    /// The requests to one path.
    pub fn requests_to(&self, path: &str) -> Vec<Received> {
        self.server.received().into_iter().filter(|request| request.path == path).collect()
    }

    /// A person follows a login's link and agrees. Gives the URL that their browser is sent to.
    pub fn consent(&self, link: &str, person: &str) -> String {
        let query = query_of(link);
        let mut accounts = self.accounts();
        let scope = query.get("scope").cloned().unwrap_or_default();
        accounts.grants.push(Grant { person: person.into(), scope, ..Grant::default() });
        let index = accounts.grants.len() - 1;
        let code = accounts.mint(index);
        accounts.grants[index].code = Some(code.clone());
        let answer = [("code", code), ("state", query["state"].clone())];
        Url::parse_with_params(&query["redirect_uri"], answer).unwrap().into()
    }
}

/// The code that the service shows a browser.
#[track_caller]
pub fn code_on(page: Answer) -> String {
    let page = page.is(200).body;
    let is_code = |word: &&str| word.len() == 32 && word.bytes().all(|it| it.is_ascii_hexdigit());
    page.split(['<', '>']).find(is_code).unwrap_or_else(|| panic!("no code in {page}")).into()
}

/// The parameters of a URL.
pub fn query_of(url: &str) -> HashMap<String, String> {
    Url::parse(url).unwrap().query_pairs().into_owned().collect()
}

impl Accounts {
    /// Ends every access token.
    pub fn expire_tokens(&mut self) {
        self.grants.iter_mut().for_each(|grant| grant.access_token = None);
    }

    /// Ends them when this tool is next called.
    pub fn expire_at(&mut self, tool: &'static str) {
        self.expiring_at = Some(tool);
    }

    /// Ends every login.
    pub fn revoke_all(&mut self) {
        self.grants.iter_mut().for_each(|grant| *grant = Grant::default());
    }

    /// How many logins can still be refreshed.
    pub fn live_logins(&self) -> usize {
        self.grants.iter().filter(|grant| grant.refresh_token.is_some()).count()
    }

    fn answer(&mut self, request: &Received) -> Act {
        let origin = format!("http://{}", request.header("host"));
        match request.path.as_str() {
            "/mcp" => self.serve(request, &origin),
            "/.well-known/oauth-protected-resource/mcp" => Act::json(
                200,
                json!({ "resource": format!("{origin}/mcp"), "authorization_servers": [origin], "scopes_supported": ["basic"] }),
            ),
            "/.well-known/oauth-authorization-server" => Act::json(200, metadata(&origin)),
            "/register" => self.register(),
            "/token" => self.give_tokens(&request.form()),
            "/revoke" => {
                self.end_grant_of(&request.form()["token"]);
                Act::status(200)
            }
            _ => Act::status(404),
        }
    }

    fn serve(&mut self, request: &Received, origin: &str) -> Act {
        if self.expiring_at.take_if(|tool| *tool == request.tool()).is_some() {
            self.expire_tokens();
        }
        let challenge = |status, more: &str| {
            let metadata = format!("{origin}/.well-known/oauth-protected-resource/mcp");
            let value = format!(r#"Bearer resource_metadata="{metadata}"{more}"#);
            Act::status(status).header(request, "www-authenticate", value)
        };
        let token = request.header("authorization").trim_start_matches("Bearer ");
        let grant = self.grant_of.get(token).map(|index| &self.grants[*index]);
        let Some(grant) = grant.filter(|grant| grant.access_token.as_deref() == Some(token)) else {
            return challenge(401, "");
        };
        let person = grant.person.clone();
        match (request.method(), request.tool()) {
            ("tools/list", _) => {
                let tool = |name| json!({ "name": name, "inputSchema": { "type": "object" }, "outputSchema": { "type": "object" } });
                Act::tools(["read", "write", &format!("of_{person}")].map(tool).into())
            }
            ("tools/call", "admin") if !grant.scope.contains("admin") => {
                challenge(403, r#", error="insufficient_scope", scope="admin""#)
            }
            ("tools/call", tool) => {
                self.calls.push((person.clone(), tool.into()));
                Act::result(
                    json!({ "content": [{ "type": "text", "text": person }], "structuredContent": {} }),
                )
            }
            _ => Act::Default,
        }
    }

    fn register(&mut self) -> Act {
        self.registrations += 1;
        let secret = uuid::Uuid::new_v4().simple().to_string();
        self.secrets.push(secret.clone());
        let id = format!("client-{}", self.registrations);
        Act::json(201, json!({ "client_id": id, "client_secret": secret }))
    }

    fn give_tokens(&mut self, form: &HashMap<String, String>) -> Act {
        let invalid = Act::json(400, json!({ "error": "invalid_grant" }));
        let is_refresh = form["grant_type"] == "refresh_token";
        let given = &form[if is_refresh { "refresh_token" } else { "code" }];
        let Some(&index) = self.grant_of.get(given) else { return invalid };
        let grant = &mut self.grants[index];
        let good = if is_refresh { &mut grant.refresh_token } else { &mut grant.code };
        if good.take().as_ref() != Some(given) {
            self.reuses += 1;
            self.end_grant_of(given);
            return invalid;
        }
        self.refreshes += usize::from(is_refresh);
        self.secrets.extend(form.get("code_verifier").cloned());
        let (access, refresh) = (self.mint(index), self.mint(index));
        let reply = json!({ "access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": self.expires_in });
        self.grants[index].access_token = Some(access);
        self.grants[index].refresh_token = Some(refresh);
        Act::json(200, reply)
    }

    fn end_grant_of(&mut self, secret: &str) {
        if let Some(&index) = self.grant_of.get(secret) {
            self.grants[index] = Grant::default();
        }
    }

    fn mint(&mut self, grant: usize) -> String {
        let secret = uuid::Uuid::new_v4().simple().to_string();
        self.secrets.push(secret.clone());
        self.grant_of.insert(secret.clone(), grant);
        secret
    }
}

fn metadata(origin: &str) -> Value {
    json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "revocation_endpoint": format!("{origin}/revoke"),
        "code_challenge_methods_supported": ["S256"],
    })
}
