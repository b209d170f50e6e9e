//! [`Cipher`]: AES-256-GCM under a list of keys. No I/O.
//!
//! What is sealed is the key's id, a random nonce, and the ciphertext with its tag.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result, error};
use crate::hash::hash_parts;
use crate::json::Json;

/// The code of every error that the right `encryption_key` would put right.
pub(crate) const KEY_UNUSABLE: &str = "encryption_key_unusable";

const KEY_ID_LEN: usize = 8;

pub(super) fn key_error(message: impl std::fmt::Display) -> Error {
    error!(Store, "{message}").with_code(KEY_UNUSABLE)
}

pub(super) struct Key {
    id: [u8; KEY_ID_LEN],
    key: RandomizedNonceKey,
}

impl Key {
    /// `None` unless it is 32 bytes in hex.
    pub(super) fn from_hex(text: &str) -> Option<Self> {
        let bytes: [u8; 32] = hex::FromHex::from_hex(text).ok()?;
        Some(Self {
            id: *hash_parts(&[b"key id", &bytes]).first_chunk()?,
            key: RandomizedNonceKey::new(&AES_256_GCM, &bytes).ok()?,
        })
    }
}

pub(crate) struct Cipher {
    /// Seals everything.
    pub(super) newest: Key,
    pub(super) older: Vec<Key>,
}

impl Cipher {
    /// `context` says what the value is and whose. It opens under no other.
    pub(crate) fn seal(&self, context: &[&str], value: &impl Serialize) -> Result<Vec<u8>> {
        let mut bytes = Json::of(value).into_bytes().to_vec();
        let sealed = self.newest.key.seal_in_place_append_tag(bound_to(context), &mut bytes);
        let nonce = sealed.map_err(|_| error!(Internal, "a secret could not be encrypted"))?;
        Ok([&self.newest.id[..], nonce.as_ref(), &bytes].concat())
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, context: &[&str], sealed: &[u8]) -> Result<T> {
        let damaged = || {
            key_error(
                "a stored login is damaged, or is not its owner's; `packhost logout --force` forgets it",
            )
        };
        let (id, rest) = sealed.split_first_chunk::<KEY_ID_LEN>().ok_or_else(damaged)?;
        let (nonce, ciphertext) = rest.split_first_chunk::<NONCE_LEN>().ok_or_else(damaged)?;
        let key = [&self.newest].into_iter().chain(&self.older).find(|key| key.id == *id);
        let key = key.ok_or_else(|| {
            key_error("the login was encrypted with another key, and is left as it is; add that key to `encryption_key`, or if it is lost, run `packhost logout --force`")
        })?;
        let mut bytes = ciphertext.to_vec();
        let text = key.key.open_in_place(Nonce::from(nonce), bound_to(context), &mut bytes);
        // The parser's own error could quote a token.
        serde_json::from_slice(text.map_err(|_| damaged())?).map_err(|_| damaged())
    }

    pub(crate) fn is_under_newest_key(&self, sealed: &[u8]) -> bool {
        sealed.starts_with(&self.newest.id)
    }
}

fn bound_to(context: &[&str]) -> Aad<[u8; 32]> {
    Aad::from(hash_parts(&Vec::from_iter(context.iter().map(|part| part.as_bytes()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cipher(newest: &str, older: &[&str]) -> Cipher {
        let key = |digit: &str| Key::from_hex(&digit.repeat(64)).unwrap();
        Cipher { newest: key(newest), older: older.iter().copied().map(key).collect() }
    }

    #[test]
    fn it_opens_only_under_its_context_and_one_of_its_keys() {
        let sealed = cipher("a", &[]).seal(&["ada", "issuer"], &"secret").unwrap();
        let open = |cipher: Cipher, context: &[&str]| cipher.open::<String>(context, &sealed).ok();
        assert_eq!(open(cipher("b", &["a"]), &["ada", "issuer"]).unwrap(), "secret");
        assert_eq!(open(cipher("b", &[]), &["ada", "issuer"]), None);
        assert_eq!(open(cipher("a", &[]), &["bob", "issuer"]), None);
        assert_eq!(open(cipher("a", &[]), &["adai", "ssuer"]), None);
        assert!(!cipher("b", &["a"]).is_under_newest_key(&sealed));
    }

    #[test]
    fn any_change_is_noticed_and_no_two_are_alike() {
        let cipher = cipher("a", &[]);
        let sealed = cipher.seal(&[], &"secret").unwrap();
        assert_ne!(sealed, cipher.seal(&[], &"secret").unwrap());
        for place in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[place] ^= 1;
            assert!(cipher.open::<String>(&[], &changed).is_err());
            assert!(cipher.open::<String>(&[], &sealed[..place]).is_err());
        }
    }
}
