//! [`Host`] and [`TenantHost`]: the front door, for the command line, the API and embedders alike.

mod check;
mod handle;
mod listing;
mod logins;
mod parts;
mod scheduler;
mod schedules;
mod servers;
mod started;
mod state;
mod tenant;

pub use check::{Finding, Severity};
pub use handle::{Host, HostBuilder};
pub use listing::Listed;
pub(crate) use logins::LoggedIn;
pub use logins::TenantLogins;
pub use schedules::{Schedule, TenantSchedules};
pub(crate) use servers::ServerStatus;
pub use started::StartedRun;
pub use state::TenantState;
pub use tenant::TenantHost;
