//! Whose a key is, how its servers are, and how busy it has been.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;

use super::extract::AsTenant;
use super::reply::{Reply, ok};
use super::state::Api;
use crate::config::Scope;
use crate::host::ServerStatus;
use crate::store::Minute;
use crate::tenants::ApiKey;

#[derive(Serialize, JsonSchema)]
pub(super) struct Me {
    /// The key's name.
    name: String,
    operator: bool,
    /// Those that it may act as.
    tenants: Vec<String>,
    scopes: Vec<Scope>,
    /// The end user whose key it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    /// The most that `PUT /packs` takes, in bytes.
    #[serde(rename = "maxUploadSize")]
    max_upload_size: usize,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Servers {
    servers: Vec<ServerStatus>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Stats {
    minutes: Vec<Minute>,
}

pub(super) async fn me(State(api): State<Arc<Api>>, Extension(key): Extension<ApiKey>) -> Reply {
    let max_upload_size = api.host.config().service.max_upload_size;
    ok(&match key {
        ApiKey::Operator { name } => {
            let tenants = api.host.tenant_names().await?;
            Me {
                name,
                operator: true,
                tenants,
                scopes: Scope::ALL.into(),
                user: None,
                max_upload_size,
            }
        }
        ApiKey::Tenant(key) => Me {
            name: key.name,
            operator: false,
            tenants: vec![key.tenant],
            user: key.user,
            max_upload_size,
            scopes: key.scopes.into_iter().collect(),
        },
    })
}

pub(super) async fn servers(Extension(tenant): AsTenant) -> Reply {
    ok(&Servers { servers: tenant.servers().await })
}

pub(super) async fn stats(Extension(tenant): AsTenant) -> Reply {
    ok(&Stats { minutes: tenant.activity().await? })
}

pub(super) async fn usage(Extension(tenant): AsTenant) -> Reply {
    ok(&tenant.usage().await?)
}
