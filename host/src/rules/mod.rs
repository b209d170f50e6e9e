//! Rules on the arguments of tool calls, written in CEL. No I/O.

mod arguments;
mod budget;
mod condition;
mod judge;
mod number;
mod operators;
mod pattern;
mod rule;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use budget::Budget;
pub(crate) use condition::Caller;
pub(crate) use judge::{Judgement, judge};
pub(crate) use pattern::ToolPattern;
pub use rule::RuleAction;
pub(crate) use rule::RuleList;
