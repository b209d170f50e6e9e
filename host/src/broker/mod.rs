//! The one path of every call: replay it from the journal, or rule on it, send it and record it.

mod call_waits;
mod context;
mod decisions;
mod dispatcher;
mod exchange;
mod explanation;
mod factory;
mod following;
mod gathered;
mod heritage;
mod listener;
mod live_policy;
mod naming;
mod observer;
mod pack_interrupts;
mod pack_state;
mod parking;
mod past;
mod planner;
mod policy;
mod readiness;
mod rejection;
mod retries;
mod steps;
mod stray_tasks;
mod write;

pub(crate) use dispatcher::missing_server;
pub use explanation::Explanation;
pub(crate) use factory::{BrokerFactory, BrokerSetup};
pub(crate) use heritage::Heritage;
pub(crate) use observer::Observers;
pub use observer::{AnswerSource, Elicitor, Event, Observer};
pub(crate) use parking::Parking;
pub(crate) use past::Past;
pub(crate) use steps::Broker;
pub(crate) use stray_tasks::StrayTasks;
