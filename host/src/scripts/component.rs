//! [`Component`].

use std::sync::Arc;

use bytes::Bytes;
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::BinaryReader;

use super::engine::Engine;
use super::script::Script;
use crate::error::{Result, error};
use crate::hash::ContentDigest;
use crate::json::Json;

/// The custom section that holds a script, which is its component's last.
const SECTION_NAME: &str = "packhost:script";
const CUSTOM_SECTION_ID: u8 = 0;
const HEADER_SIZE: usize = 8;
/// Of that section, with a bundle and its source map.
const MAX_SECTION_SIZE: usize = 32 << 20;
/// Begins the stored form of a component whose engine is stored apart. A newline ends the engine's
/// digest, and the section follows.
const ENGINE_MARK: &[u8] = b"packhost-engine ";

/// A pack's bytes, and the script in them if there is one. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Component {
    pub digest: String,
    pub script: Option<Arc<Script>>,
    /// Set if it begins with an engine of packhost's own, which all such components share.
    pub engine: Option<Arc<Engine>>,
    /// All that follows the engine.
    rest: Bytes,
}

/// What the store holds for a component.
pub(crate) enum StoredForm {
    Whole(Bytes),
    OnEngine { engine_digest: String, section: Bytes },
}

impl StoredForm {
    pub(crate) fn read(stored: Bytes) -> Self {
        let end = stored.starts_with(ENGINE_MARK).then(|| memchr::memchr(b'\n', &stored)).flatten();
        match end {
            Some(end) => Self::OnEngine {
                engine_digest: String::from_utf8_lossy(&stored[ENGINE_MARK.len()..end]).into(),
                section: stored.slice(end + 1..),
            },
            None => Self::Whole(stored),
        }
    }

    /// The script alone, which needs no engine.
    pub(crate) fn script(&self) -> Result<Option<Script>> {
        match self {
            Self::Whole(bytes) => {
                last_section(bytes).map_or(Ok(None), |at| script_in(&bytes[at..]))
            }
            Self::OnEngine { section, .. } => script_in(section),
        }
    }
}

impl Component {
    /// Hashes all the bytes, so it is not for an async thread.
    pub(crate) fn from_bytes(bytes: Bytes) -> Result<Self> {
        let start = last_section(&bytes).unwrap_or(bytes.len());
        let script = script_in(&bytes[start..])?.map(Arc::new);
        let engine = script.as_ref().map(|_| Engine::built_in());
        Ok(match engine.filter(|engine| engine.bytes == bytes[..start]) {
            // A copy, so that the file's own engine is freed.
            Some(engine) => Self::join(engine, Bytes::copy_from_slice(&bytes[start..]), script),
            None => {
                let digest = ContentDigest::of(&bytes).to_string();
                Self { digest, script, engine: None, rest: bytes }
            }
        })
    }

    /// The script on this release's engine.
    pub(crate) fn of_script(script: Script) -> Self {
        let json = Json::of(&script);
        let custom =
            CustomSection { name: SECTION_NAME.into(), data: json.as_str().as_bytes().into() };
        let mut section = Vec::new();
        custom.append_to_component(&mut section);
        Self::join(Engine::built_in(), section.into(), Some(script.into()))
    }

    /// Puts [`StoredForm::OnEngine`] together again.
    pub(crate) fn on_engine(engine: Arc<Engine>, section: Bytes) -> Result<Self> {
        let script = script_in(&section)?.map(Arc::new);
        Ok(Self::join(engine, section, script))
    }

    fn join(engine: Arc<Engine>, section: Bytes, script: Option<Arc<Script>>) -> Self {
        Self { digest: engine.digest_with(&section), script, engine: Some(engine), rest: section }
    }

    /// The whole `.wasm` file.
    pub(crate) fn bytes(&self) -> Bytes {
        match &self.engine {
            Some(engine) => [&engine.bytes[..], &self.rest].concat().into(),
            None => self.rest.clone(),
        }
    }

    /// What [`StoredForm::read`] reads.
    pub(crate) fn stored_bytes(&self) -> Bytes {
        match &self.engine {
            Some(engine) => {
                [ENGINE_MARK, engine.digest.as_bytes(), b"\n", &self.rest].concat().into()
            }
            None => self.rest.clone(),
        }
    }
}

impl std::fmt::Debug for Component {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.digest)
    }
}

/// Where it starts. `None` if the bytes are not a list of sections, which compiling will explain.
fn last_section(component: &[u8]) -> Option<usize> {
    let mut reader = BinaryReader::new(component, 0);
    reader.read_bytes(HEADER_SIZE).ok()?;
    let mut start = None;
    while !reader.eof() {
        start = Some(reader.current_position());
        reader.read_u8().ok()?;
        reader.read_reader().ok()?;
    }
    start
}

/// `None` if it is another section.
fn script_in(section: &[u8]) -> Result<Option<Script>> {
    let content = || {
        let mut reader = BinaryReader::new(section.strip_prefix(&[CUSTOM_SECTION_ID])?, 0);
        let mut content = reader.read_reader().ok()?;
        (content.read_string().ok()? == SECTION_NAME).then_some(())?;
        content.read_bytes(content.bytes_remaining()).ok()
    };
    let Some(content) = content() else { return Ok(None) };
    if content.len() > MAX_SECTION_SIZE {
        return Err(error!(Pack, "its script is larger than 32 MiB, with all that it imports"));
    }
    let script = serde_json::from_slice(content);
    script.map_err(|why| error!(Pack, "its script is damaged, so build it again: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_pack_is_an_ordinary_component_with_an_ordinary_digest() {
        for size in [0, 40, 127, 128, 20_000] {
            let source = "é".repeat(size);
            let component = Component::of_script(Script::new(&source));
            let file = component.bytes();
            assert!(wasmparser::Parser::new(0).parse_all(&file).all(|payload| payload.is_ok()));
            assert_eq!(component.digest, ContentDigest::of(&file).to_string());

            let read = Component::from_bytes(file).unwrap();
            assert_eq!(read.digest, component.digest);
            assert!(read.stored_bytes().len() < source.len() + 200);
            let stored = StoredForm::read(read.stored_bytes());
            assert_eq!(stored.script().unwrap().unwrap().source(), source);
        }
    }

    #[test]
    fn fuzz_component() {
        let seed = "\0asm\r\0\x01\0\0\x1f\x0fpackhost:script{\"main\":\"a.ts\"}";
        crate::fuzz::run(&[seed], |input| {
            let read = Component::from_bytes(Bytes::copy_from_slice(input));
            read.is_ok_and(|component| {
                assert_eq!(component.bytes(), input);
                component.script.is_some()
            })
        });
    }
}
