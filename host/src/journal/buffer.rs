//! [`JournalBuffer`].

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::entry::Entry;

/// Reads are buffered up to this, so that a crash repeats little and memory stays small.
const FULL_ENTRIES: usize = 256;
const MAX_BYTES: usize = 4 << 20;
/// So that the events of a slow run can be watched.
const MAX_TIME: Duration = Duration::from_millis(250);

/// The entries that are not known to be durable. An entry stays until a commit that has it
/// succeeds, so commits may overlap, fail or be repeated and none is lost.
pub(crate) struct JournalBuffer {
    entries: VecDeque<Entry>,
    bytes: usize,
    /// How many entries have left the buffer.
    durable: usize,
    last_commit: Instant,
}

impl JournalBuffer {
    pub(crate) fn new() -> Self {
        Self { entries: VecDeque::new(), bytes: 0, durable: 0, last_commit: Instant::now() }
    }

    pub(crate) fn extend(&mut self, entries: Vec<Entry>) {
        self.bytes += entries.iter().map(Entry::size).sum::<usize>();
        self.entries.extend(entries);
    }

    /// The bytes of its entries.
    pub(crate) fn size(&self) -> usize {
        self.bytes
    }

    /// How many of its entries one commit may take: all, or a few MiB of the oldest.
    pub(crate) fn chunk_length(&self) -> usize {
        let mut bytes = 0;
        let fits = |entry: &&Entry| {
            let fits = bytes < MAX_BYTES;
            bytes += entry.size();
            fits
        };
        self.entries.iter().take(FULL_ENTRIES).take_while(fits).count()
    }

    /// Whether all of it may go in a commit that has other work to do.
    pub(crate) fn is_small(&self) -> bool {
        self.entries.len() <= FULL_ENTRIES && self.bytes < MAX_BYTES
    }

    pub(crate) fn entries(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.entries.iter()
    }

    /// How many entries it has been given, up to the end of the first `count` that it has.
    pub(crate) fn position(&self, count: usize) -> usize {
        self.durable + count
    }

    /// Drops the entries that it had been given at this [`position`](Self::position).
    pub(crate) fn mark_durable(&mut self, position: usize) {
        let count = position.saturating_sub(self.durable);
        self.bytes -= self.entries.drain(..count).map(|entry| entry.size()).sum::<usize>();
        self.durable += count;
        self.last_commit = Instant::now();
    }

    /// Whether it is worth committing while the run goes on.
    pub(crate) fn is_full(&self) -> bool {
        self.entries.len() >= FULL_ENTRIES
    }

    /// Whether the run must wait for it to be committed.
    pub(crate) fn is_overdue(&self) -> bool {
        self.entries.len() >= 2 * FULL_ENTRIES
            || self.bytes >= MAX_BYTES
            || self.last_commit.elapsed() >= MAX_TIME
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calls::Request;

    #[test]
    fn a_commit_drops_only_what_it_had_in_whatever_order_commits_end() {
        let entry = |step| Entry::new(step, 0, &Request::Sleep { ms: 1 });
        let mut buffer = JournalBuffer::new();
        buffer.extend(vec![entry(0)]);
        let first = buffer.position(1);
        buffer.extend(vec![entry(1)]);
        let second = buffer.position(2);
        buffer.extend(vec![entry(2)]);

        buffer.mark_durable(second);
        buffer.mark_durable(first);

        assert_eq!(buffer.entries().map(|entry| entry.step).collect::<Vec<_>>(), [2]);
        assert_eq!(buffer.bytes, entry(2).size());
    }
}
