//! Tells from names and shapes which of a server's values are credentials.

use url::Url;

use crate::text::shorten;

pub(super) fn names_a_secret(name: &str) -> bool {
    const TELLING: [&str; 7] =
        ["auth", "cookie", "credential", "key", "password", "secret", "token"];
    TELLING.iter().any(|word| name.to_lowercase().contains(word))
}

/// The part of a URL in `text` that looks like a secret, in words that give nothing away.
/// The URL may follow a flag, as in `--database=postgres://…`.
pub(super) fn secret_in_url(text: &str) -> Option<String> {
    let after_flag = || Url::parse(text.split_once('=')?.1).ok();
    let url = Url::parse(text).ok().or_else(after_flag)?;
    if url.password().is_some() || looks_random(url.username()) {
        return Some("a password".into());
    }
    for (name, value) in url.query_pairs() {
        if looks_random(&name) {
            return Some("a token in its query".into());
        }
        if !value.is_empty() && (is_secret_parameter(&name) || looks_random(&value)) {
            return Some(format!("the parameter `{}`", shorten(&name, 100)));
        }
    }
    url.path_segments()?.any(looks_random).then(|| "a token in its path".into())
}

/// The short names are those that signed URLs and function hosts use.
fn is_secret_parameter(name: &str) -> bool {
    const SHORT: [&str; 8] = ["code", "jwt", "pass", "passwd", "pat", "pwd", "sig", "signature"];
    names_a_secret(name) || SHORT.iter().any(|short| name.eq_ignore_ascii_case(short))
}

/// Long, with letters and digits mixed as no word, version or date has them.
fn looks_random(text: &str) -> bool {
    const SHORTEST: usize = 20;
    const FEWEST_CHANGES: usize = 4;
    let is_change = |pair: &&[u8]| {
        pair.iter().any(u8::is_ascii_digit) && pair.iter().any(u8::is_ascii_alphabetic)
    };
    text.len() >= SHORTEST && text.as_bytes().windows(2).filter(is_change).count() >= FEWEST_CHANGES
}

/// Like [`secret_in_url`], for an argument such as `TOKEN=…` or `Authorization: Bearer …`.
pub(super) fn secret_in_argument(text: &str) -> Option<String> {
    let (name, value) = text.split_once(['=', ':']).unwrap_or(("", text));
    secret_in_url(text).or_else(|| secret_in_value(name, value))
}

/// Like [`secret_in_url`], for the value of a header or a variable.
pub(super) fn secret_in_value(name: &str, value: &str) -> Option<String> {
    let is_telling = name.split(['_', '-']).any(is_secret_parameter) && !value.is_empty();
    let is_token = !value.contains('/') && value.split_whitespace().any(looks_random);
    secret_in_url(value)
        .or_else(|| (is_telling || is_token).then(|| "a token or a password".into()))
}

/// Whether a header carries a caller's own credential, and not a role or an identity that a proxy vouches for.
pub(super) fn carries_own_credential(header: &str) -> bool {
    let name = header.to_lowercase();
    name == "authorization" || ["key", "token", "secret"].iter().any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_in_any_part_of_a_url_and_never_quoted() {
        for (text, found) in [
            ("https://x.test/mcp?api_key=hunter2", "the parameter `api_key`"),
            ("https://x.test/mcp?a=1&tavilyApiKey=hunter2", "the parameter `tavilyApiKey`"),
            ("https://x.test/mcp?code=hunter2", "the parameter `code`"),
            ("https://x.test/mcp?k=9f8e7d6c5b4a39281706f5e4", "the parameter `k`"),
            ("https://x.test/mcp?9f8e7d6c5b4a39281706f5e4", "a token in its query"),
            ("https://x.test/s/9f8e7d6c5b4a39281706f5e4/mcp", "a token in its path"),
            ("postgres://app:hunter2@db/main", "a password"),
            ("--database=postgres://app:hunter2@db/main", "a password"),
        ] {
            assert_eq!(secret_in_url(text).as_deref(), Some(found), "{text}");
        }
    }

    #[test]
    fn an_ordinary_url_has_none() {
        for text in [
            "https://x.test/mcp",
            "https://x.test/v1/issue-tracker-2026-07-28/mcp?region=eu-west-1&read_only=true",
            "https://x.test/mcp?token=",
            "postgres://app@db/main",
            "--verbose",
        ] {
            assert_eq!(secret_in_url(text), None, "{text}");
        }
    }
}
