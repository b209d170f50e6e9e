//! [`Callback`].

use url::form_urlencoded;

use crate::text::{one_line, shorten};

/// What a browser brings back from an authorization server. It holds secrets.
#[derive(Default)]
pub(crate) struct Callback {
    pub state: String,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

impl Callback {
    /// `None` if the query has no `state`, has neither a code nor an error, or has a parameter twice.
    pub(crate) fn from_query(query: &str) -> Option<Self> {
        let mut callback = Self::default();
        let mut state = None;
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let field = match &*name {
                "state" => &mut state,
                "code" => &mut callback.code,
                "iss" => &mut callback.iss,
                "error" => &mut callback.error,
                "error_description" => &mut callback.error_description,
                _ => continue,
            };
            if field.replace(value.into_owned()).is_some() {
                return None;
            }
        }
        callback.code.as_ref().or(callback.error.as_ref())?;
        Some(Self { state: state?, ..callback })
    }

    /// The authorization code, if the callback is from `issuer` (RFC 9207). The words of any other
    /// are not shown.
    pub(super) fn code_from(&self, issuer: &str, must_name_issuer: bool) -> Result<&str, String> {
        match &self.iss {
            Some(named) if named != issuer => {
                return Err(
                    "the answer came from another issuer than the one that was asked".into()
                );
            }
            None if must_name_issuer => {
                return Err("the answer does not name its issuer, as that one's always do".into());
            }
            _ => {}
        }
        if let Some(error) = &self.error {
            let more = self.error_description.as_ref().map(|text| format!(": {text}"));
            let said = format!("{error}{}", more.unwrap_or_default());
            let said = shorten(&said, 500);
            return Err(format!("the authorization server refused it ({})", one_line(&said)));
        }
        let code = self.code.as_deref().filter(|code| !code.is_empty());
        code.ok_or_else(|| "the answer has no `code`".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_callbacks() {
        crate::fuzz::run(
            &["state=s&code=a%20b&iss=i", "state=s&error=e&error_description=%1b%0a"],
            |input| {
                let Some(callback) = Callback::from_query(&String::from_utf8_lossy(input)) else {
                    return false;
                };
                match callback.code_from("i", false) {
                    Ok(_) => {
                        assert!(callback.error.is_none() && callback.iss.iter().all(|it| it == "i"))
                    }
                    Err(said) => assert!(!said.contains(char::is_control)),
                }
                true
            },
        );
    }
}
