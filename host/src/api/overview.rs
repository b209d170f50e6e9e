//! Whose a key is, how its servers are, and how busy it has been.

use schemars::JsonSchema;
use serde::Serialize;

use super::call::Call;
use super::reply::{Reply, ok};
use crate::config::Scope;
use crate::host::{Caller, ServerStatus};
use crate::store::Minute;

#[derive(Serialize, JsonSchema)]
pub(super) struct Me {
    /// The key's name.
    name: String,
    operator: bool,
    /// Those that it may act as.
    tenants: Vec<String>,
    scopes: Vec<Scope>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Servers {
    servers: Vec<ServerStatus>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Stats {
    minutes: Vec<Minute>,
}

pub(super) async fn me(call: Call) -> Reply {
    let (api, headers) = (call.api, call.parts.headers);
    ok(&match api.caller(&headers).await? {
        Caller::Operator { name } => {
            let tenants =
                api.host.tenants().await?.iter().map(|tenant| tenant.name().into()).collect();
            Me { name, operator: true, tenants, scopes: Scope::ALL.into() }
        }
        Caller::Tenant(key) => Me {
            name: key.name,
            operator: false,
            tenants: vec![key.tenant],
            scopes: key.scopes.into_iter().collect(),
        },
    })
}

pub(super) async fn servers(call: Call) -> Reply {
    let tenant = call.tenant()?;
    ok(&Servers { servers: tenant.servers().await })
}

pub(super) async fn stats(call: Call) -> Reply {
    let tenant = call.tenant()?;
    ok(&Stats { minutes: tenant.activity().await? })
}
