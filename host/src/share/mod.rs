//! Each tenant's share of the host's memory and CPU. Whatever a tenant makes the host hold or
//! compute goes through its [`Share`], so that it can slow or stop only that tenant.

mod cpu;
mod memory;
mod meter;
mod registry;
mod transit;

pub(crate) use cpu::{CountedInstance, Cpu};
pub(crate) use memory::{Account, Charge, Shortage, Use};
pub(crate) use meter::CpuMeter;
pub(crate) use registry::{Share, Shares};
pub(crate) use transit::Room;
