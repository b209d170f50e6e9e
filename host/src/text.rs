//! Text from files, and text for terminals.

use std::borrow::Cow;
use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The largest config, lock, secret or input file.
const MAX_FILE_SIZE: u64 = 64 << 20;

/// Reads a text file as people save it: UTF-8 or UTF-16, with or without a BOM, and with any
/// system's line ends.
pub(crate) fn read_file(path: &Path) -> Result<String, String> {
    read_file_with(path, read)
}

/// A file's bytes, within the same limit.
pub(crate) fn read_file_bytes(path: &Path) -> Result<Vec<u8>, String> {
    read_file_with(path, read_bytes)
}

fn read_file_with<T>(path: &Path, read: fn(File) -> Result<T, String>) -> Result<T, String> {
    let file = File::open(path).map_err(|why| why.to_string());
    file.and_then(read).map_err(|why| format!("cannot read {}: {why}", path.display()))
}

/// Like [`read_file`], from any source.
pub(crate) fn read(source: impl Read) -> Result<String, String> {
    decode(&read_bytes(source)?).map(|text| text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn read_bytes(source: impl Read) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    source.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes).map_err(|why| why.to_string())?;
    if bytes.len() as u64 > MAX_FILE_SIZE {
        return Err("it is larger than 64 MiB".into());
    }
    Ok(bytes)
}

/// A byte order mark chooses the encoding; without one it is UTF-8.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if !is_damaged {
        return Ok(text);
    }
    let readable = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    let line = readable.split('\n').count();
    Err(format!("line {line} is not {}; save the file as UTF-8", encoding.name()))
}

/// UTF-8 from a socket or an argument, without its byte order mark. `None` if it is not UTF-8.
pub(crate) fn utf8(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, is_damaged) = encoding_rs::UTF_8.decode_with_bom_removal(bytes);
    (!is_damaged).then_some(text)
}

/// Whether a terminal would act on the character, or reorder text because of it.
pub(crate) fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Spells out control characters, except line breaks and tabs, as `\u001b`.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_control(c) && !matches!(c, '\n' | '\t'))
}

/// Spells out every control character, so that the text cannot pose as another line.
pub(crate) fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, is_control)
}

fn escape(text: &str, unsafe_to_print: fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(unsafe_to_print) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if unsafe_to_print(c) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// At most `limit` bytes of the text, and an ellipsis if there was more.
pub(crate) fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)]).into()
}

/// The known word that is most like `word`.
pub(crate) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |candidate: &&str| strsim::jaro_winkler(word, candidate);
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// `1 tool`, `2 tools`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_a_file_reads_the_same() {
        let utf16 = |unit: fn(u16) -> [u8; 2]| {
            "\u{feff}é\r\n".encode_utf16().flat_map(unit).collect::<Vec<u8>>()
        };
        for saved in [
            "é\n".into(),
            "é\r".into(),
            "\u{feff}é\r\n".into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            assert_eq!(read(&saved[..]).unwrap(), "é\n");
        }
        assert_eq!(
            read(&b"a\n\xe9"[..]).unwrap_err(),
            "line 2 is not UTF-8; save the file as UTF-8"
        );
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\x1b[0m\u{9b}\r\n\u{202e}"), "a\\u001b[0m\\u009b\\u000d\n\\u202e");
        assert_eq!(one_line("a\nb"), "a\\u000ab");
    }
}
