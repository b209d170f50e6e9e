//! Counts the bytes that are held for each tenant.
//!
//! A run never waits for memory, since runs that each hold some and wait for more would wait for
//! ever. It is handed back, which frees what it holds, and goes on later from its journal.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::sync::lock;
use crate::time::Backoff;

/// However small `max_memory` is, a tenant has room for its largest input, reply and output.
const LEAST_FOR_TENANT: usize = 128 << 20;
const MOST_FOR_REQUESTS: usize = 256 << 20;
/// How many pages of listings are read at once for a tenant.
const PAGES_AT_ONCE: usize = 2;
/// How long after a shortage a tenant's new runs may be kept waiting.
const CALMING_TIME: Duration = Duration::from_secs(5);

/// What bytes are held for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    /// A pack's own memory.
    Sandbox,
    /// A run's calls, answers and journal.
    Calls,
    /// Bodies of requests and responses, and the inputs of unfinished runs.
    Requests,
}

/// Why bytes were not granted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shortage {
    /// The tenant's sandboxes together would pass half of `max_memory`.
    Sandboxes,
    /// This one run would pass all that its tenant may have.
    Run,
    /// The tenant has too much just now.
    Tenant,
    /// All tenants together have.
    Host,
}

/// Bytes, by [`Use`].
#[derive(Default)]
struct Held([usize; 3]);

impl Held {
    fn of(&self, kind: Use) -> usize {
        self.0[kind as usize]
    }

    fn total(&self) -> usize {
        self.0.iter().sum()
    }
}

/// What all tenants hold.
pub(super) struct Budget {
    max_memory: usize,
    held: Mutex<Held>,
}

impl Budget {
    pub(super) fn new(max_memory: usize) -> Self {
        Self { max_memory, held: Mutex::default() }
    }

    fn for_all(&self) -> usize {
        (self.max_memory / 4 * 3).max(2 * LEAST_FOR_TENANT)
    }

    /// So one tenant can never leave the others none.
    fn for_tenant(&self) -> usize {
        (self.max_memory / 2).max(LEAST_FOR_TENANT)
    }

    fn for_requests(&self) -> usize {
        (self.for_tenant() / 2).min(MOST_FOR_REQUESTS)
    }
}

/// What one tenant holds.
pub(crate) struct Memory {
    budget: Arc<Budget>,
    held: Mutex<Held>,
    last_shortage: Mutex<Option<Instant>>,
    pages: Semaphore,
}

impl Memory {
    pub(super) fn new(budget: Arc<Budget>) -> Self {
        Self {
            budget,
            held: Mutex::default(),
            last_shortage: Mutex::default(),
            pages: Semaphore::new(PAGES_AT_ONCE),
        }
    }

    /// For one run or request.
    pub(crate) fn account(self: &Arc<Self>) -> Arc<Account> {
        Arc::new(Account { memory: self.clone(), held: AtomicUsize::new(0), can_be_refused: true })
    }

    /// For work that cannot be handed back. Others are refused in its place.
    pub(crate) fn unrefusable_account(self: &Arc<Self>) -> Arc<Account> {
        Arc::new(Account { memory: self.clone(), held: AtomicUsize::new(0), can_be_refused: false })
    }

    /// Whether the tenant may be given one more response, whatever its size.
    pub(crate) fn has_room_for_response(&self) -> bool {
        self.shortage(&lock(&self.held), &lock(&self.budget.held), Use::Requests, 1).is_none()
    }

    /// A permit to read one page of a listing. The page's size is not known yet, so the reader
    /// charges it before dropping the permit.
    pub(crate) async fn turn_to_read(&self) -> Option<SemaphorePermit<'_>> {
        let turn = self.pages.acquire().await.ok();
        let mut backoff = Backoff::new(Duration::from_millis(1), Duration::from_millis(100));
        while !self.has_room_for_response() {
            backoff.wait().await;
        }
        turn
    }

    /// After a shortage, lets the runs that have begun finish before more take their memory.
    pub(crate) async fn until_calm(&self) {
        let is_tight = || {
            lock(&self.last_shortage).is_some_and(|when| when.elapsed() < CALMING_TIME)
                && lock(&self.held).of(Use::Calls) > self.budget.for_tenant() / 4
        };
        let mut backoff = Backoff::new(Duration::from_millis(5), Duration::from_millis(200));
        while is_tight() {
            backoff.wait().await;
        }
    }

    fn shortage(&self, own: &Held, all: &Held, kind: Use, bytes: usize) -> Option<Shortage> {
        let budget = &self.budget;
        let passes = |held: usize, limit| held.saturating_add(bytes) > limit;
        Some(match kind {
            Use::Sandbox if passes(own.of(kind), budget.max_memory / 2) => Shortage::Sandboxes,
            Use::Sandbox if passes(all.of(kind), budget.max_memory) => Shortage::Host,
            Use::Requests if passes(own.of(kind), budget.for_requests()) => Shortage::Tenant,
            // A little more, so that its own runs cannot keep a tenant from cancelling them.
            Use::Requests if passes(own.total(), budget.for_tenant() / 16 * 17) => Shortage::Tenant,
            Use::Sandbox | Use::Calls if passes(own.total(), budget.for_tenant()) => {
                Shortage::Tenant
            }
            _ if passes(all.total(), budget.for_all()) => Shortage::Host,
            _ => return None,
        })
    }
}

/// What one run or request holds.
pub(crate) struct Account {
    memory: Arc<Memory>,
    held: AtomicUsize,
    can_be_refused: bool,
}

impl Account {
    /// Of no bytes yet.
    pub(crate) fn charge(self: &Arc<Self>, kind: Use) -> Charge {
        Charge { account: self.clone(), kind, bytes: 0 }
    }
}

/// Bytes that count against a tenant until this is dropped.
pub(crate) struct Charge {
    account: Arc<Account>,
    kind: Use,
    bytes: usize,
}

impl Charge {
    pub(crate) fn try_add(&mut self, bytes: usize) -> Result<(), Shortage> {
        let memory = &self.account.memory;
        let mut own = lock(&memory.held);
        let mut all = lock(&memory.budget.held);
        let alone = self.account.held.load(Ordering::Relaxed).saturating_add(bytes);
        match memory.shortage(&own, &all, self.kind, bytes).filter(|_| self.account.can_be_refused)
        {
            None => {}
            Some(Shortage::Tenant) if alone > memory.budget.for_tenant() => {
                return Err(Shortage::Run);
            }
            Some(shortage) => {
                drop((own, all));
                *lock(&memory.last_shortage) = Some(Instant::now());
                return Err(shortage);
            }
        }
        own.0[self.kind as usize] += bytes;
        all.0[self.kind as usize] += bytes;
        self.account.held.fetch_add(bytes, Ordering::Relaxed);
        self.bytes += bytes;
        Ok(())
    }

    /// For bytes that are held already and cannot be given up. Others are refused in their place.
    pub(crate) fn set(&mut self, bytes: usize) {
        if bytes == self.bytes {
            return;
        }
        let change = bytes.wrapping_sub(self.bytes);
        let memory = &self.account.memory;
        for held in [&memory.held, &memory.budget.held] {
            let count = &mut lock(held).0[self.kind as usize];
            *count = count.wrapping_add(change);
        }
        self.account.held.fetch_add(change, Ordering::Relaxed);
        self.bytes = bytes;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha20Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const MIB: usize = 1 << 20;

    fn tenants<const N: usize>(max_memory: usize) -> [Arc<Memory>; N] {
        let budget = Arc::new(Budget::new(max_memory));
        [(); N].map(|()| Arc::new(Memory::new(budget.clone())))
    }

    fn take(tenant: &Arc<Memory>, kind: Use, bytes: usize) -> Result<Charge, Shortage> {
        let mut charge = tenant.account().charge(kind);
        charge.try_add(bytes).map(|()| charge)
    }

    #[test]
    fn a_shortage_says_whose_it_is() {
        let [a, b] = tenants(1024 * MIB);
        assert_eq!(take(&a, Use::Sandbox, 513 * MIB).err(), Some(Shortage::Sandboxes));
        assert_eq!(take(&a, Use::Calls, 513 * MIB).err(), Some(Shortage::Run));
        let held = take(&a, Use::Calls, 512 * MIB);
        assert_eq!(take(&a, Use::Sandbox, 1).err(), Some(Shortage::Tenant));
        assert!(take(&a, Use::Requests, 32 * MIB).is_ok());
        assert_eq!(take(&a, Use::Requests, 33 * MIB).err(), Some(Shortage::Tenant));
        assert_eq!(take(&b, Use::Calls, 257 * MIB).err(), Some(Shortage::Host));
        assert!(take(&b, Use::Calls, 256 * MIB).is_ok());
        drop(held);
        assert!(take(&b, Use::Calls, 512 * MIB).is_ok());
    }

    #[test]
    fn what_is_granted_stays_within_the_budget_and_all_comes_back() {
        let tenants: [_; 3] = tenants(1024 * MIB);
        let mut random = ChaCha20Rng::seed_from_u64(1);
        let mut charges = Vec::new();
        for _ in 0..10_000 {
            let tenant = &tenants[random.random_range(0..3)];
            let kind = [Use::Sandbox, Use::Calls, Use::Requests][random.random_range(0..3)];
            match take(tenant, kind, random.random_range(0..100 * MIB)) {
                Ok(charge) => charges.push(charge),
                Err(_) => drop(charges.swap_remove(random.random_range(0..charges.len()))),
            }
            assert!(charges.iter().map(|charge| charge.bytes).sum::<usize>() <= 768 * MIB);
        }
        drop(charges);
        for tenant in tenants {
            assert_eq!(lock(&tenant.held).total() + lock(&tenant.budget.held).total(), 0);
        }
    }
}
