//! `ctx.state`: what a pack keeps from one run to the next.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::packhost::pack::state as wit;
use crate::host::Host;
use crate::{Raw, Result};

/// JSON values by key, for this pack and this tenant or end user.
pub struct State(pub(crate) Host);

/// A key, as it was when it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateEntry<T> {
    /// The key.
    pub key: String,
    /// Its value.
    pub value: T,
    /// Rises with each change.
    pub version: u64,
}

impl State {
    /// The version of a key that is absent.
    pub const ABSENT: u64 = 0;

    /// A key's value.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.entry(key)?.map(|entry| entry.value))
    }

    /// A key's value with its version, for [`State::compare_and_set`].
    pub fn entry<T: DeserializeOwned>(&self, key: &str) -> Result<Option<StateEntry<T>>> {
        self.0.get_state(key)?.map(decode).transpose()
    }

    /// The entries whose keys start with `prefix`, in the order of their bytes.
    pub fn list<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<StateEntry<T>>> {
        let mut entries: Vec<wit::Entry> = Vec::new();
        loop {
            let page = self.0.list_state(prefix, entries.last().map(|last| &*last.key))?;
            entries.extend(page.entries);
            if !page.has_more {
                return entries.into_iter().map(decode).collect();
            }
        }
    }

    /// Sets the key if it still has this version. Of two runs that try that together, one gets `false`.
    pub fn compare_and_set(&self, key: &str, version: u64, value: &impl Serialize) -> Result<bool> {
        Ok(self.0.compare_and_set(key, version, Some(Raw::encode(value)?.as_str()))?)
    }

    /// Like [`State::compare_and_set`], but deletes the key.
    pub fn compare_and_delete(&self, key: &str, version: u64) -> Result<bool> {
        Ok(self.0.compare_and_set(key, version, None)?)
    }

    /// Sets the key to what `change` makes of its value, and gives that. If another run changes
    /// the key meanwhile, `change` is called again, so let it do nothing else.
    pub fn update<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        mut change: impl FnMut(Option<T>) -> T,
    ) -> Result<T> {
        loop {
            let entry = self.entry(key)?;
            let version = entry.as_ref().map_or(Self::ABSENT, |entry| entry.version);
            let value = change(entry.map(|entry| entry.value));
            if self.compare_and_set(key, version, &value)? {
                return Ok(value);
            }
        }
    }

    /// Sets the key, whatever it was.
    pub fn set(&self, key: &str, value: &impl Serialize) -> Result<()> {
        while !self.compare_and_set(key, self.version_of(key)?, value)? {}
        Ok(())
    }

    /// Deletes the key, whatever it was.
    pub fn delete(&self, key: &str) -> Result<()> {
        while !self.compare_and_delete(key, self.version_of(key)?)? {}
        Ok(())
    }

    fn version_of(&self, key: &str) -> Result<u64> {
        Ok(self.0.get_state(key)?.map_or(Self::ABSENT, |entry| entry.version))
    }
}

fn decode<T: DeserializeOwned>(
    wit::Entry { key, value, version }: wit::Entry,
) -> Result<StateEntry<T>> {
    let value = crate::decode::from_str(&value)
        .map_err(|why| format!("the key `{key}` of the state: {why}"))?;
    Ok(StateEntry { key, value, version })
}
