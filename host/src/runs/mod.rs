//! A run's life: start, execute, park, resume, finish.

mod adopter;
mod config;
mod decide;
mod details;
mod drafts;
mod events;
mod executor;
mod held;
mod interrupt;
mod labels;
mod lineage;
mod progress;
mod quota;
mod record;
mod request_key;
mod resumer;
mod retrier;
mod starter;
mod suspects;
mod waiter;

pub(crate) use adopter::Adopter;
pub(crate) use decide::Decider;
pub(crate) use details::DetailsReader;
pub(crate) use events::Polled;
pub use events::{RunEvent, RunEvents};
pub(crate) use executor::Executor;
pub(crate) use held::HeldRuns;
pub use interrupt::{Decision, Interrupt};
pub(crate) use labels::Labels;
pub(crate) use quota::{Quota, Quotas};
pub use record::{CallRecord, Run, RunDetails, RunSummary};
pub(crate) use request_key::RequestKey;
pub(crate) use resumer::Resumer;
pub(crate) use retrier::{Retrier, RetryRequest};
pub(crate) use starter::{Started, Starter, Submission, check_input};
pub(crate) use waiter::{Waiter, must_resume};
