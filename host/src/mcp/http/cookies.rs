//! The cookies of one session, by which a load balancer keeps it on one node.

use std::sync::Mutex;

use cookie_store::{Cookie, CookieStore};
use reqwest::header::{COOKIE, HeaderMap, HeaderValue, SET_COOKIE};
use url::Url;

use crate::sync::lock;

/// What RFC 6265 §6.1 asks a client to hold. A cookie past either is ignored.
const MAX_COOKIES: usize = 50;
const MAX_COOKIE_SIZE: usize = 4096;

#[derive(Default)]
pub(super) struct Cookies(Mutex<CookieStore>);

impl Cookies {
    /// Takes in the cookies of a response.
    pub(super) fn keep(&self, response: &HeaderMap, url: &Url) {
        let values = response.get_all(SET_COOKIE).iter();
        let values = values.filter(|value| value.len() <= MAX_COOKIE_SIZE);
        for text in values.filter_map(|value| value.to_str().ok()) {
            let Ok(cookie) = Cookie::parse(text.to_owned(), url) else { continue };
            let domain = String::from(&cookie.domain);
            let mut jar = lock(&self.0);
            if cookie.is_expired() {
                jar.remove(&domain, &cookie.path, cookie.name());
            } else if jar.iter_any().count() < MAX_COOKIES
                || jar.contains_any(&domain, &cookie.path, cookie.name())
            {
                let _ = jar.insert(cookie, url);
            }
        }
    }

    /// Adds them to a request, after any `Cookie` that the operator configured.
    pub(super) fn add_to(&self, request: &mut HeaderMap, url: &Url) {
        let jar = lock(&self.0);
        let pairs = jar.get_request_values(url).map(|(name, value)| format!("{name}={value}"));
        let mut pairs: Vec<_> = pairs.collect();
        if pairs.is_empty() {
            return;
        }
        if let Some(configured) = request.get(COOKIE).and_then(|value| value.to_str().ok()) {
            pairs.insert(0, configured.to_owned());
        }
        if let Ok(mut value) = HeaderValue::try_from(pairs.join("; ")) {
            value.set_sensitive(true);
            request.insert(COOKIE, value);
        }
    }
}
