//! Reads `WWW-Authenticate`.

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};

/// The parameters of all its challenges, in order, with their names in lower case.
pub(crate) fn challenge_parameters(answer: &HeaderMap) -> Vec<(String, &str)> {
    let mut parameters = Vec::new();
    for mut rest in answer.get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok()) {
        while let Some((before, after)) = rest.split_once('=') {
            let after = after.trim_start();
            let value;
            (value, rest) = match after.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
                None => after.split_once([',', ' ']).unwrap_or((after, "")),
            };
            let name = before.trim_end().rsplit([',', ' ']).next().unwrap_or_default();
            parameters.push((name.to_ascii_lowercase(), value));
        }
    }
    parameters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_challenges() {
        crate::fuzz::run(&[r#"Basic realm="a, b=c", Bearer Scope=x ,error = "e""#], |input| {
            let Ok(value) = input.try_into() else { return false };
            let answer = HeaderMap::from_iter([(WWW_AUTHENTICATE, value)]);
            let parameters = challenge_parameters(&answer);
            assert!(parameters.iter().all(|(name, _)| !name.contains(['=', ',', ' '])));
            !parameters.is_empty()
        });
    }
}
