//! [`WriteNamer`].

use std::collections::{HashMap, HashSet};

use super::chain::{ChainWrites, Operation};
use super::key::DerivedKeys;

/// Gives each write of a run its effect id. In a retry, that is the id of the earlier write that
/// it repeats, so the ledger answers it.
pub(crate) struct WriteNamer {
    keys: DerivedKeys,
    chain: ChainWrites,
    /// For a key that a retry has put on an earlier write with none, that write's id.
    renamed: HashMap<String, String>,
    /// The ids of the step that is being named.
    taken: HashSet<String>,
}

/// Where a retry is, at one of its writes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Path {
    /// An earlier run made the same call here, and went on after it. If that was an error, the
    /// retry needs the error too in order to go the same way.
    Followed,
    Own,
}

impl WriteNamer {
    /// `first_run_id` is the run's own, unless it is a retry.
    pub(crate) fn new(tenant: &str, first_run_id: &str, chain: ChainWrites) -> Self {
        let mut keys = DerivedKeys::new(tenant, first_run_id);
        keys.end_step(chain.to_make_again().map(|write| write.effect_id.clone()));
        Self { keys, chain, renamed: HashMap::new(), taken: HashSet::new() }
    }

    /// Takes an id from the run's own journal. That comes before the step's other writes are named.
    /// `of_key` is the id that the write's key gives, if it has one.
    pub(crate) fn take(&mut self, effect_id: &str, of_key: Option<String>) {
        if let Some(of_key) = of_key.filter(|of_key| of_key != effect_id) {
            self.renamed.insert(of_key, effect_id.to_owned());
        }
        self.chain.mark_matched(effect_id);
        self.taken.insert(effect_id.to_owned());
    }

    /// The id of the step's next write.
    pub(crate) fn name(
        &mut self,
        operation: &Operation,
        of_key: Option<String>,
        path: Path,
    ) -> String {
        let Operation { server_id, tool, digest } = operation;
        let own = match &of_key {
            Some(id) => self.renamed.get(id).unwrap_or(id).clone(),
            None => self.keys.next(server_id, tool, digest, &self.taken),
        };
        let is_stale_error = path == Path::Own && self.chain.is_superseded(&own);
        let id = match self.chain.answers(&own) && !is_stale_error {
            true => own,
            false => self.equal_applied_write(operation, of_key.is_some()).unwrap_or(own),
        };
        self.take(&id, of_key);
        id
    }

    /// Adding a key to a write, or taking it off, does not make another write of it. Two keys do.
    fn equal_applied_write(&self, operation: &Operation, has_key: bool) -> Option<String> {
        let is_unused = |id: &String| !self.keys.is_answered(id) && !self.taken.contains(id);
        let mut equal = self.chain.equal_to(operation).filter(|write| !(write.has_key && has_key));
        equal.find(|write| is_unused(&write.effect_id)).map(|write| write.effect_id.clone())
    }

    /// Ask it once all the step's writes are named, so that their order in a batch does not matter.
    pub(crate) fn chain(&self) -> &ChainWrites {
        &self.chain
    }

    /// Ends a step, given its writes that got a result or a JSON-RPC error.
    pub(crate) fn end_step(&mut self, answered: impl IntoIterator<Item = String>) {
        self.keys.end_step(answered);
        self.taken.clear();
    }
}
