//! An effect's id, which is the hash of its key. Stores hold these, so they never change.

use std::collections::{HashMap, HashSet};

use crate::hash::hash_parts;
use crate::tenants::hashed_id;

/// The id of a write whose caller named it.
pub(crate) fn explicit_id(tenant: &str, server_id: &str, tool: &str, key: &str) -> String {
    hashed_id(tenant, &[b"explicit", server_id.as_bytes(), tool.as_bytes(), key.as_bytes()])
}

/// The id of a write that its caller named, given whose keys they are. `user` is set on a server
/// where each has their own.
pub(crate) fn owned_id(tenant: &str, user: Option<&str>, tenants_id: String) -> String {
    match user {
        Some(user) => hashed_id(tenant, &[b"user", user.as_bytes(), tenants_id.as_bytes()]),
        None => tenants_id,
    }
}

/// The id of a write that its caller named, in a run with a throwaway ledger. Its retries share it.
pub(crate) fn throwaway_id(tenant: &str, first_run_id: &str, tenants_id: &str) -> String {
    hashed_id(tenant, &[b"throwaway", first_run_id.as_bytes(), tenants_id.as_bytes()])
}

/// Numbers one run's identical writes that have no key.
///
/// A call gets the lowest number that has not been answered. So a retry loop follows a
/// tool's error with a new send, but meets the same effect again after a lost reply.
pub(crate) struct DerivedKeys {
    tenant: String,
    run_id: String,
    answered: HashSet<String>,
    /// For each distinct call, a number below which all are answered.
    floors: HashMap<[u8; 32], u64>,
    /// For each distinct call of this step, the number after the last one given out.
    cursors: HashMap<[u8; 32], u64>,
}

impl DerivedKeys {
    pub(crate) fn new(tenant: &str, run_id: &str) -> Self {
        Self {
            tenant: tenant.to_owned(),
            run_id: run_id.to_owned(),
            answered: HashSet::new(),
            floors: HashMap::new(),
            cursors: HashMap::new(),
        }
    }

    /// The id of the step's next such call. `taken` are the ids that the journal has for the step.
    pub(crate) fn next(
        &mut self,
        server_id: &str,
        tool: &str,
        digest: &[u8; 32],
        taken: &HashSet<String>,
    ) -> String {
        let call =
            hash_parts(&[self.run_id.as_bytes(), server_id.as_bytes(), tool.as_bytes(), digest]);
        let numbered =
            |number: u64| hashed_id(&self.tenant, &[b"derived", &call, &number.to_be_bytes()]);
        let floor = self.floors.entry(call).or_default();
        while self.answered.contains(&numbered(*floor)) {
            *floor += 1;
        }
        let cursor = self.cursors.entry(call).or_insert(*floor);
        loop {
            let id = numbered(*cursor);
            *cursor += 1;
            if !self.answered.contains(&id) && !taken.contains(&id) {
                return id;
            }
        }
    }

    pub(crate) fn is_answered(&self, effect_id: &str) -> bool {
        self.answered.contains(effect_id)
    }

    /// Ends a step, given its writes that got a result or a JSON-RPC error.
    pub(crate) fn end_step(&mut self, answered: impl IntoIterator<Item = String>) {
        self.answered.extend(answered);
        self.cursors.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_after_a_batch_meets_the_call_that_was_not_answered() {
        let mut keys = DerivedKeys::new("t", "run");
        let next = |keys: &mut DerivedKeys| keys.next("s", "tool", &[0; 32], &HashSet::new());
        let first = next(&mut keys);
        let second = next(&mut keys);
        assert_ne!(first, second);
        keys.end_step([second.clone()]);
        assert_eq!(next(&mut keys), first);
        keys.end_step([first.clone()]);
        assert!(![first, second].contains(&next(&mut keys)));
    }

    #[test]
    fn ids_are_stable() {
        assert_eq!(explicit_id("t", "s", "tool", "key"), "t/40814ca883e24a05c7de27b83edab51b");
        assert_eq!(owned_id("t", Some("ada"), "t/0".into()), "t/6d9dad72c438bde9fe0fcfd38ef08534");
        assert_eq!(
            DerivedKeys::new("t", "run").next("s", "tool", &[0; 32], &HashSet::new()),
            "t/41a69b5ec865cb22a564f03bf1937ba4"
        );
    }
}
