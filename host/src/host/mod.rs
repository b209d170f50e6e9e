//! [`Host`] and [`TenantHost`]: the front door, for the command line, the API and embedders alike.

mod check;
mod handle;
mod listing;
mod logins;
mod parts;
mod servers;
mod started;
mod tenant;

pub use check::{Finding, Severity};
pub use handle::{Host, HostBuilder};
pub use listing::Listed;
pub(crate) use logins::LoggedIn;
pub use logins::TenantLogins;
pub(crate) use servers::ServerStatus;
pub use started::StartedRun;
pub use tenant::TenantHost;
