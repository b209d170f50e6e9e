//! [`Host`] and [`TenantHost`]: the front door, for the command line, the API and embedders alike.

mod attention;
mod check;
mod erasure;
mod handle;
mod history;
mod listing;
mod logins;
mod parts;
mod reload;
mod scheduler;
mod schedules;
mod server;
mod servers;
mod started;
mod state;
mod stored_tenants;
mod tenant;
mod tenant_record;

pub use attention::{Attention, AttentionQuery};
pub use check::{Finding, Severity};
pub use handle::{Host, HostBuilder};
pub use history::TenantHistory;
pub use listing::Listed;
pub(crate) use listing::collect;
pub(crate) use logins::LoggedIn;
pub use logins::TenantLogins;
pub use reload::Reloaded;
pub use schedules::{Schedule, TenantSchedules};
pub use server::TenantServer;
pub(crate) use servers::ServerStatus;
pub use started::StartedRun;
pub use state::TenantState;
pub use stored_tenants::StoredTenants;
pub use tenant::TenantHost;
pub use tenant_record::{IssuedKey, NewKey, TenantRecord, TenantSummary};
