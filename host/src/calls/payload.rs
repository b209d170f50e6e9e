//! JSON that a pack or an outside event gives the host to keep.

use crate::json::Json;

const MAX_PAYLOAD_SIZE: usize = 1 << 20;
/// It is stored and shown inside other JSON, which must stay within the host's own depth.
const MAX_PAYLOAD_DEPTH: usize = 128;

/// `what` names the text in the error.
pub(crate) fn read_payload(what: &str, text: &str) -> Result<Json, String> {
    if text.len() > MAX_PAYLOAD_SIZE {
        return Err(format!("{what} is larger than 1 MiB"));
    }
    let json = Json::new(text).map_err(|why| format!("{what} is {why}"))?;
    if json.is_deeper_than(MAX_PAYLOAD_DEPTH) {
        return Err(format!("{what} nests more than {MAX_PAYLOAD_DEPTH} deep"));
    }
    Ok(json)
}
