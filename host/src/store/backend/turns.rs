//! [`Turns`]: shares the store among tenants.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::job::{Access, Lane, Task};
use crate::error::{Result, error};
use crate::store::sql::Statement;
use crate::sync::lock;

/// How much work a tenant may have in one lane at once, in statements. The rest waits outside, so
/// no more than this stands before another tenant's.
pub(super) const SLICE: usize = 256;
/// So that a slice is 4 MiB.
const BYTES_PER_STATEMENT: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<String, [Arc<Semaphore>; Lane::ALL.len()]>>);

impl Turns {
    pub(super) async fn wait(&self, access: &Access, task: &Task) -> Result<OwnedSemaphorePermit> {
        let slice = self.slice(access);
        let turn = slice.acquire_many_owned(weight(task, access) as u32).await;
        turn.map_err(|why| error!(Internal, "{why}"))
    }

    fn slice(&self, access: &Access) -> Arc<Semaphore> {
        let mut by_tenant = lock(&self.0);
        // Idle slices are as good as new ones. Without this, each tenant that is gone would keep its own.
        if by_tenant.len() == by_tenant.capacity() {
            by_tenant.retain(|_, slices| slices.iter().any(|slice| Arc::strong_count(slice) > 1));
        }
        let new = || Lane::ALL.map(|_| Arc::new(Semaphore::new(SLICE)));
        by_tenant.entry(access.tenant.clone()).or_insert_with(new)[access.lane as usize].clone()
    }
}

/// Work holds a connection for as long as it takes, so a tenant gets few at once.
fn weight(task: &Task, access: &Access) -> usize {
    match task {
        _ if access.is_alone => SLICE,
        Task::Work(_) if access.lane == Lane::Outcome => SLICE / 2,
        Task::Work(_) => SLICE / 3,
        Task::Batch(statements) => {
            let bytes: usize = statements.iter().map(Statement::size).sum();
            (statements.len() + bytes / BYTES_PER_STATEMENT).min(SLICE)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tenants_that_use_the_store_are_remembered() {
        let turns = Turns::default();
        let slice = |tenant: &str| turns.slice(&Access::new(tenant, "test"));
        let _turn = slice("busy").try_acquire_owned().unwrap();
        for number in 0..1000 {
            slice(&number.to_string());
        }
        assert!(lock(&turns.0).len() < 20);
        assert_eq!(slice("busy").available_permits(), SLICE - 1);
    }
}
