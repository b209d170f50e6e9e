//! `push` and `pull`.

use std::path::Path;

use serde_json::{Value, json};

use super::args::PullArgs;
use super::context::Context;
use super::packs::find_pack;
use super::status::Status;
use crate::author::write_if_changed;
use crate::config::{OCI_SCHEME, PackLocation, Reference};
use crate::error::{Result, error};
use crate::packs::{PullPolicy, Pulled};

pub(super) async fn push(context: &Context, pack: &Path, reference: &str) -> Result<Status> {
    let reference = parse(reference)?;
    let pack = find_pack(context, pack).await?;
    let digest = context.host.push(&pack, &reference.to_string()).await?;
    let exact = reference.at(&digest);
    if context.options.json {
        context.terminal.print_json(&json!({
            "reference": reference.to_string(),
            "digest": digest,
            "name": pack.name(),
            "version": pack.version(),
        }))?;
        return Ok(Status::Done);
    }
    context.terminal.note(&format!(
        "Pushed {} {} to {reference}. To sign it:\ncosign sign --key cosign.key {}",
        pack.name(),
        pack.version(),
        exact.trim_start_matches(OCI_SCHEME)
    ));
    context.terminal.print(&exact).map(|()| Status::Done)
}

pub(super) async fn pull(context: &Context, args: PullArgs) -> Result<Status> {
    let policy = match args {
        PullArgs { replace: true, .. } => PullPolicy::Replace,
        PullArgs { update: true, .. } => PullPolicy::Update,
        _ => PullPolicy::Confirm,
    };
    let references = match &args.reference {
        Some(text) => vec![parse(text)?],
        None => configured_references(context)?,
    };
    let mut described = Vec::new();
    for reference in &references {
        let pulled = context.host.pull(&reference.to_string(), policy).await?;
        if let Some(out) = &args.out {
            write_if_changed(out, &pulled.pack.component().bytes())?;
        }
        if !context.options.json {
            show(context, reference, &pulled)?;
        }
        described.push(describe(reference, &pulled));
    }
    match (context.options.json, args.reference) {
        (true, Some(_)) => context.terminal.print_json(&described[0])?,
        (true, None) => context.terminal.print_json(&json!({ "packs": described }))?,
        (false, _) => {}
    }
    Ok(Status::Done)
}

fn parse(reference: &str) -> Result<Reference> {
    reference.parse().map_err(|why| error!(Invalid, "{why}"))
}

fn configured_references(context: &Context) -> Result<Vec<Reference>> {
    let mut references = Vec::new();
    for location in &context.host.config().packs {
        if let PackLocation::Registry(reference) = location {
            references.push(reference.clone());
        }
    }
    if references.is_empty() {
        return Err(error!(
            Invalid,
            "the config's `packs` has no reference; give one, as in `packhost pull oci://HOST/NAME:TAG`"
        ));
    }
    Ok(references)
}

fn show(context: &Context, reference: &Reference, pulled: &Pulled) -> Result<()> {
    let Pulled { pack, digest, is_verified, diff, .. } = pulled;
    let trust = match is_verified {
        true => "It is signed by a trusted key.",
        false => "No signature was checked, since the config has no `trusted_keys`.",
    };
    context.terminal.note(&format!("Pulled {} {}. {trust}", pack.name(), pack.version()));
    if !diff.is_empty() {
        context.terminal.note(&format!("The lock has changed:\n{diff}"));
    }
    context.terminal.print(&reference.at(digest))
}

fn describe(reference: &Reference, pulled: &Pulled) -> Value {
    json!({
        "reference": reference.to_string(),
        "digest": pulled.digest,
        "name": pulled.pack.name(),
        "version": pulled.pack.version(),
        "verified": pulled.is_verified,
        "confirmed": pulled.is_confirmed,
    })
}
