//! `deploy`.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{RequestBuilder, Response, StatusCode};
use url::Url;

use super::args::DeployArgs;
use super::context::Context;
use super::packs::find_pack;
use super::progress::progress_line;
use super::status::Status;
use crate::author::API_KEY_VARIABLE;
use crate::config::{is_insecure, is_loopback, parse_page_url, without_secrets};
use crate::error::{Error, Result, error};
use crate::http::{Activity, default_client, read_body, unreachable_cause, upload_body};
use crate::json::Json;
use crate::text::shorten;

/// With the time that the service takes to compile it.
const LONGEST_UPLOAD: Duration = Duration::from_secs(30 * 60);
const MAX_ANSWER_SIZE: usize = 1 << 20;

pub(super) async fn deploy(context: &Context, args: DeployArgs) -> Result<Status> {
    let url = upload_url(&args)?;
    let origin = without_secrets(&url);
    let request = authorized_request(context, url).await?;
    let pack = find_pack(context, &args.pack).await?;

    let line = progress_line(&context.terminal, &context.options);
    let activity = Activity::begin(&line, format!("Uploading to {origin}"));
    let sent = upload_body(request, pack.component().bytes(), activity).send().await;
    let response = sent.map_err(|why| {
        error!(Server, "the upload to {origin} failed: {}", unreachable_cause(why))
    })?;
    let stored = stored_pack(response, pack.digest()).await.map_err(|why| why.about(&origin))?;

    if context.options.json {
        return context.terminal.print_raw(&stored).map(|()| Status::Done);
    }
    context.terminal.note(&format!("Deployed {} {} to {origin}.", pack.name(), pack.version()));
    context.terminal.print(pack.digest()).map(|()| Status::Done)
}

fn upload_url(args: &DeployArgs) -> Result<Url> {
    let mut url = parse_page_url("--to", &args.to).map_err(|why| error!(Invalid, "{why}"))?;
    if is_insecure(&url) && !args.allow_insecure_http {
        return Err(error!(
            Invalid,
            "plain HTTP would show the key to the network; use https, or add --allow-insecure-http"
        ));
    }
    url.set_path(&format!("{}/packs", url.path().trim_end_matches('/')));
    Ok(url)
}

async fn authorized_request(context: &Context, url: Url) -> Result<RequestBuilder> {
    let key = std::env::var(API_KEY_VARIABLE).unwrap_or_default();
    let header = HeaderValue::try_from(format!("Bearer {}", key.trim()));
    let mut header = header.ok().filter(|_| !key.trim().is_empty()).ok_or_else(|| {
        error!(
            Invalid,
            "set {API_KEY_VARIABLE} to a key with the scope `packs`, from `packhost key`"
        )
    })?;
    header.set_sensitive(true);
    let client = default_client(is_loopback(&url), LONGEST_UPLOAD).await?;
    let request = client.put(url).header(AUTHORIZATION, header);
    let request = request.header(CONTENT_TYPE, "application/octet-stream");
    Ok(match &context.options.tenant {
        Some(tenant) => request.header("Packhost-Tenant", tenant),
        None => request,
    })
}

/// The service's record of the upload, or its reason for refusing.
async fn stored_pack(response: Response, digest: &str) -> Result<Json> {
    let status = response.status();
    let body = read_body(response, MAX_ANSWER_SIZE, drop).await;
    let body = body.map_err(|why| error!(Server, "{why}; deploy again"))?;
    let answer = Json::new(String::from_utf8_lossy(&body)).unwrap_or_else(|_| Json::empty_object());
    if status.is_success() && answer.field::<String>("digest").is_some_and(|it| it == digest) {
        return Ok(answer);
    }
    Err(refusal(status, answer.field("message")))
}

fn refusal(status: StatusCode, message: Option<String>) -> Error {
    let message = message.as_deref().map(|text| shorten(text, 2000));
    match (status.as_u16(), message) {
        (401, _) => error!(Forbidden, "it does not know the key in {API_KEY_VARIABLE}"),
        (403, Some(message)) => error!(Forbidden, "{message}"),
        (400, Some(message)) if message.contains("Packhost-Tenant") => {
            error!(Invalid, "the key is an operator's; name a tenant with --tenant")
        }
        (300..400, _) => {
            error!(
                Invalid,
                "it redirects, and the key does not follow; give --to the final address"
            )
        }
        (413, None) => {
            error!(Server, "a proxy finds the pack too large; raise its limit on bodies")
        }
        (_, Some(message)) => error!(Server, "it answered {status}: {message}"),
        (_, None) => error!(
            Server,
            "it answered {status}, and not as packhost does; give --to the service's own address"
        ),
    }
}
