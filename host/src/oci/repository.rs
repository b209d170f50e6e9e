//! [`Repository`]: the OCI distribution API, for one repository.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, LINK};
use reqwest::{Client, Method, Response, StatusCode};
use url::Url;

use super::authorization::{Access, Authorizer};
use super::manifest::{Descriptor, IMAGE_MANIFEST, Manifest};
use crate::config::{Config, Reference, is_insecure, is_loopback, without_secrets};
use crate::error::{Error, ErrorKind, Result, error};
use crate::hash::ContentDigest;
use crate::http::{
    Activity, BodyError, ProgressLine, default_client, location_of, read_body, unreachable_cause,
    upload_body,
};
use crate::text::shorten;

const MAX_MANIFEST_SIZE: usize = 4 << 20;
const MAX_ERROR_SIZE: usize = 64 << 10;
const MAX_REDIRECTS: usize = 10;
const MAX_REFERRER_PAGES: usize = 10;
/// Until the answer to a request with no body begins.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_TRANSFER: Duration = Duration::from_secs(30 * 60);
/// With any of these missing, a registry says that a manifest of that type does not exist.
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";

pub(super) struct Repository {
    http: Client,
    reference: Reference,
    access: Access,
    /// The registry's `/v2/`.
    api: Url,
    /// Whether the config allows plain HTTP for it, and for wherever it sends us.
    is_insecure: bool,
    progress: Arc<dyn ProgressLine>,
    /// Made at the first 401, since finding credentials may start a program.
    authorizer: Option<Authorizer>,
    authorization: Option<HeaderValue>,
}

struct Request {
    method: Method,
    url: Url,
    /// With its media type.
    body: Option<(&'static str, Bytes)>,
}

impl Repository {
    pub(super) async fn open(
        config: &Config,
        reference: &Reference,
        access: Access,
        progress: Arc<dyn ProgressLine>,
    ) -> Result<Self> {
        let api_over = |scheme| {
            let url = Url::parse(&format!("{scheme}://{}/v2/", reference.api_host()));
            url.map_err(|why| error!(Invalid, "the registry's address is malformed: {why}"))
        };
        let mut api = api_over("https")?;
        let http = default_client(is_loopback(&api), LONGEST_TRANSFER).await?;

        let is_insecure = config.registries.insecure.contains(&reference.registry);
        if is_insecure || is_loopback(&api) && is_registry(&http, api_over("http")?).await {
            api = api_over("http")?;
        }
        Ok(Self {
            http,
            reference: reference.clone(),
            access,
            api,
            is_insecure,
            progress,
            authorizer: None,
            authorization: None,
        })
    }

    /// `None` if there is no such tag.
    pub(super) async fn tagged_manifest(&mut self, tag: &str) -> Result<Option<Bytes>> {
        let Some(response) = self.get(self.url(&format!("manifests/{tag}"))).await? else {
            return Ok(None);
        };
        read_manifest(response).await.map(Some)
    }

    /// `None` if the registry does not have it.
    pub(super) async fn manifest(&mut self, digest: ContentDigest) -> Result<Option<Bytes>> {
        match self.tagged_manifest(&digest.to_string()).await? {
            Some(bytes) => checked(bytes, digest, "manifest").await.map(Some),
            None => Ok(None),
        }
    }

    /// The caller has judged the size that the descriptor gives. `None` if the registry does not have it.
    pub(super) async fn blob(&mut self, blob: &Descriptor) -> Result<Option<Bytes>> {
        let mut activity = Activity::begin(&self.progress, format!("Pulling {}", self.reference));
        let Some(response) = self.get(self.url(&format!("blobs/{}", blob.digest))).await? else {
            return Ok(None);
        };
        let size = blob.size as usize;
        match read_body(response, size, |done| activity.advance(done, size)).await {
            Ok(bytes) => checked(bytes, blob.digest, "layer").await.map(Some),
            Err(BodyError::TooLarge(_)) => Err(altered("layer", blob.digest)),
            Err(why) => Err(error!(Server, "{why}; try again")),
        }
    }

    /// The manifests that are about this one, such as its signatures. There are none if the
    /// registry has no API for them.
    pub(super) async fn referrers(&mut self, subject: ContentDigest) -> Result<Vec<Descriptor>> {
        let mut url = self.url(&format!("referrers/{subject}"));
        let mut referrers = Vec::new();
        for _ in 0..MAX_REFERRER_PAGES {
            let Some(response) = self.get(url).await? else { break };
            let next = next_page(&response);
            referrers.extend(Manifest::read(&read_manifest(response).await?)?.manifests);
            let Some(next) = next else { break };
            url = next;
        }
        Ok(referrers)
    }

    /// Does nothing if the repository has it.
    pub(super) async fn put_blob(&mut self, digest: ContentDigest, bytes: Bytes) -> Result<()> {
        let url = self.url(&format!("blobs/{digest}"));
        if self.send(Request { method: Method::HEAD, url, body: None }).await?.status().is_success()
        {
            return Ok(());
        }
        let url = self.url("blobs/uploads/");
        let begun = self.send(Request { method: Method::POST, url, body: None }).await?;
        let mut url = location(&self.successful(begun).await?)?;
        url.query_pairs_mut().append_pair("digest", &digest.to_string());
        self.put(url, "application/octet-stream", bytes).await
    }

    pub(super) async fn put_manifest(&mut self, tag: &str, bytes: Bytes) -> Result<()> {
        self.put(self.url(&format!("manifests/{tag}")), IMAGE_MANIFEST, bytes).await
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.api.clone();
        url.set_path(&format!("/v2/{}/{path}", self.reference.repository));
        url
    }

    /// `None` for a 404.
    async fn get(&mut self, url: Url) -> Result<Option<Response>> {
        let response = self.send(Request { method: Method::GET, url, body: None }).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        self.successful(response).await.map(Some)
    }

    async fn put(&mut self, url: Url, media_type: &'static str, bytes: Bytes) -> Result<()> {
        let body = Some((media_type, bytes));
        let response = self.send(Request { method: Method::PUT, url, body }).await?;
        self.successful(response).await.map(drop)
    }

    /// Follows redirects, and answers one 401, if it is the registry's own.
    async fn send(&mut self, mut request: Request) -> Result<Response> {
        let mut may_authorize = true;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_once(&request).await?;
            match response.status().as_u16() {
                401 if may_authorize && self.is_own(&request.url) => {
                    may_authorize = false;
                    self.authorize(&response).await?;
                }
                301..=303 if request.method.is_safe() => request.url = location(&response)?,
                307 | 308 => request.url = location(&response)?,
                _ => return Ok(response),
            }
        }
        Err(error!(Server, "the registry redirects more than {MAX_REDIRECTS} times"))
    }

    async fn send_once(&self, request: &Request) -> Result<Response> {
        self.check_url(&request.url)?;
        let mut builder = self.http.request(request.method.clone(), request.url.clone());
        builder = builder.header(ACCEPT, format!("{MANIFEST_TYPES}, */*"));
        if let Some(authorization) = &self.authorization
            && self.is_own(&request.url)
        {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        let mut patience = LONGEST_WAIT;
        if let Some((media_type, bytes)) = &request.body {
            let activity = Activity::begin(&self.progress, format!("Pushing {}", self.reference));
            builder =
                upload_body(builder.header(CONTENT_TYPE, *media_type), bytes.clone(), activity);
            patience = LONGEST_TRANSFER;
        } else if request.method == Method::POST {
            builder = builder.header(CONTENT_LENGTH, 0);
        }
        let origin = without_secrets(&request.url);
        let sent = tokio::time::timeout(patience, builder.send()).await;
        let sent = sent.map_err(|_| error!(Server, "{origin} does not answer; try again"))?;
        sent.map_err(|why| unreachable(&origin, why))
    }

    async fn authorize(&mut self, challenge: &Response) -> Result<()> {
        let authorizer = match self.authorizer.take() {
            Some(earlier) => earlier,
            None => Authorizer::new(&self.reference, self.access).await,
        };
        let answer = authorizer.answer(&self.http, challenge.headers(), |url| self.check_url(url));
        self.authorization = Some(answer.await?);
        self.authorizer = Some(authorizer);
        Ok(())
    }

    fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.api.origin()
    }

    /// A registry must not lead us off TLS, or from afar to this machine's own services.
    fn check_url(&self, url: &Url) -> Result<()> {
        let origin = without_secrets(url);
        if is_insecure(url) && !self.is_insecure {
            return Err(error!(
                Forbidden,
                "the registry sends us to {origin}, which is plain HTTP; to allow that, add the registry to `insecure_registries`"
            ));
        }
        if is_loopback(url) && !is_loopback(&self.api) {
            return Err(error!(Forbidden, "the registry sends us to {origin}, on this machine"));
        }
        Ok(())
    }

    /// The response if it is a success, and otherwise its error.
    async fn successful(&self, response: Response) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let is_own = self.is_own(response.url());
        let origin = without_secrets(response.url());
        let body = read_body(response, MAX_ERROR_SIZE, drop).await.unwrap_or_default();
        let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let message = body["errors"][0]["message"].as_str();
        let message = message.map(|it| format!(": {}", shorten(it, 500))).unwrap_or_default();
        let answer = format!("{origin} answered {status}{message}");
        Err(match (status.as_u16(), &self.authorizer) {
            (401, Some(authorizer)) if is_own => authorizer.refusal(),
            (403, Some(authorizer)) if is_own => authorizer.refusal().about(answer),
            (401 | 403, _) => Error::new(ErrorKind::Forbidden, answer),
            _ => Error::new(ErrorKind::Server, answer),
        })
    }
}

/// A registry on this machine may speak either protocol.
async fn is_registry(http: &Client, api: Url) -> bool {
    let answer = http.get(api).timeout(LONGEST_WAIT).send().await;
    // A server that wants TLS answers 400, or hangs up.
    answer.is_ok_and(|response| response.status() != StatusCode::BAD_REQUEST)
}

async fn read_manifest(response: Response) -> Result<Bytes> {
    read_body(response, MAX_MANIFEST_SIZE, drop).await.map_err(|why| match why {
        BodyError::TooLarge(limit) => error!(Pack, "its manifest is larger than {limit}"),
        BodyError::Broken(_) => error!(Server, "{why}; try again"),
    })
}

async fn checked(bytes: Bytes, digest: ContentDigest, what: &'static str) -> Result<Bytes> {
    let check = move || match ContentDigest::of(&bytes) == digest {
        true => Ok(bytes),
        false => Err(altered(what, digest)),
    };
    tokio::task::spawn_blocking(check).await?
}

fn altered(what: &str, digest: ContentDigest) -> Error {
    error!(
        Pack,
        "the registry's {what} does not match its digest {digest}, so it was damaged or tampered with; delete it there, and push the pack again"
    )
    .with_code("pack_integrity_failure")
}

fn unreachable(origin: &str, why: reqwest::Error) -> Error {
    let cause = unreachable_cause(why);
    // That is what TLS makes of an answer in plain HTTP.
    let fix = match cause.contains("corrupt message") {
        true => "; if it speaks plain HTTP, add it to `insecure_registries`",
        false => "",
    };
    error!(Server, "{origin} cannot be reached: {cause}{fix}")
}

fn location(response: &Response) -> Result<Url> {
    location_of(response).ok_or_else(|| {
        error!(Server, "the registry answered {} with no location", response.status())
    })
}

/// From `Link: <URL>; rel="next"`.
fn next_page(response: &Response) -> Option<Url> {
    let link = response.headers().get(LINK)?.to_str().ok()?;
    let (target, _) = link.strip_prefix('<')?.split_once('>')?;
    response.url().join(target).ok()
}
