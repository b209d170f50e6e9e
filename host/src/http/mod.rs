//! What every HTTP client in the host has in common.

mod activity;
mod challenge;
mod client;

pub(crate) use activity::{Activity, LoggedProgress, ProgressLine};
pub(crate) use challenge::challenge_parameters;
pub(crate) use client::{
    BodyError, client_builder, default_client, location_of, read_body, unreachable_cause,
    upload_body,
};
