//! Parses TOML, with errors that name a line and a fix.

use std::ops::Range;

use serde::de::DeserializeOwned;

use super::secret::STORED_SECRET;
use crate::error::{Error, Result, error};
use crate::text::nearest;

/// The text being read, for saying where a problem is.
pub(super) struct Document<'a> {
    /// Empty for a table that was not written as TOML, and so has no lines.
    pub text: &'a str,
    pub name: &'a str,
}

impl Document<'_> {
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.text).map_err(|why| self.malformed(&why))
    }

    /// Names what is easily pasted from a web page, and hard to see.
    fn malformed(&self, error: &toml::de::Error) -> Error {
        let (before, after) = error
            .span()
            .and_then(|span| self.text.split_at_checked(span.start))
            .unwrap_or_default();
        let line = [before.rsplit('\n').next(), after.lines().next()]
            .map(Option::unwrap_or_default)
            .concat();
        let hint = match line {
            _ if line.contains('\u{a0}') => {
                "; the line has a no-break space, so type its spaces again"
            }
            _ if line.contains(['“', '”', '‘', '’']) => {
                "; the line has curly quotes, so type straight ones"
            }
            _ if line.contains('\\') && error.message().contains("escape") => {
                "; write a path with backslashes in 'single quotes'"
            }
            _ => "",
        };
        self.error(error.span(), explain(error.message()) + hint)
    }

    /// The line is not quoted, since it may hold a secret.
    pub(super) fn error(
        &self,
        span: Option<Range<usize>>,
        problem: impl std::fmt::Display,
    ) -> Error {
        let span = span.filter(|_| !self.text.is_empty());
        match span.and_then(|span| self.text.as_bytes().get(..span.start)) {
            Some(before) => {
                let line = memchr::memchr_iter(b'\n', before).count() + 1;
                error!(Config, "{}, line {line}: {problem}", self.name)
            }
            None => error!(Config, "{}: {problem}", self.name),
        }
    }
}

/// Rewords serde's messages: suggests the nearest key, and leaves out a misplaced value.
pub(super) fn explain(message: &str) -> String {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    if let (true, [key, known @ ..]) = (message.starts_with("unknown field"), quoted.as_slice())
        && let Some(nearest) = nearest(key, known.iter().copied().filter(|it| *it != STORED_SECRET))
    {
        let hint = if strsim::jaro_winkler(key, nearest) < 0.7
            && known.contains(&"command")
            && known.contains(&"url")
        {
            ", and an id with dots needs quotes: [servers.\"a.b\"]"
        } else {
            ""
        };
        return format!("unknown key `{key}`; the nearest known key is `{nearest}`{hint}");
    }
    match message
        .strip_prefix("invalid type: string")
        .and_then(|rest| rest.rsplit_once("\", expected"))
    {
        Some((_, expected)) => format!("found a string, expected{expected}"),
        None => {
            message.replace("unknown variant", "unknown value").replace("invalid type:", "found")
        }
    }
}
