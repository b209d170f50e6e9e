//! [`Route`].

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use axum::routing;
use axum::routing::MethodRouter;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::guard::Access;
use super::state::Api;

/// A media type, and the schema of what has it.
pub(super) type Content = (&'static str, fn(&mut SchemaGenerator) -> Schema);

const JSON: &str = "application/json";

/// A response other than a route's usual one and a refusal.
pub(super) struct OtherResponse {
    pub status: StatusCode,
    pub description: &'static str,
    pub content: Option<Content>,
}

/// A handler, with who may use it and what the OpenAPI document says of it.
pub(super) struct Route {
    pub method: Method,
    pub path: &'static str,
    /// Another spelling of the path, which is served but not documented.
    pub alias: Option<&'static str>,
    pub handler: MethodRouter<Arc<Api>>,
    pub access: Access,
    pub summary: &'static str,
    pub query: &'static [&'static str],
    pub takes: Option<Content>,
    pub status: StatusCode,
    pub gives: Option<Content>,
    pub other_responses: Vec<OtherResponse>,
}

impl Route {
    pub(super) fn get<T: 'static>(
        path: &'static str,
        access: Access,
        handler: impl Handler<T, Arc<Api>>,
    ) -> Self {
        Self::new(Method::GET, path, access, routing::get(handler))
    }

    pub(super) fn post<T: 'static>(
        path: &'static str,
        access: Access,
        handler: impl Handler<T, Arc<Api>>,
    ) -> Self {
        Self::new(Method::POST, path, access, routing::post(handler))
    }

    pub(super) fn put<T: 'static>(
        path: &'static str,
        access: Access,
        handler: impl Handler<T, Arc<Api>>,
    ) -> Self {
        Self::new(Method::PUT, path, access, routing::put(handler))
    }

    pub(super) fn delete<T: 'static>(
        path: &'static str,
        access: Access,
        handler: impl Handler<T, Arc<Api>>,
    ) -> Self {
        Self::new(Method::DELETE, path, access, routing::delete(handler))
    }

    fn new(
        method: Method,
        path: &'static str,
        access: Access,
        handler: MethodRouter<Arc<Api>>,
    ) -> Self {
        Self {
            method,
            path,
            handler,
            access,
            alias: None,
            summary: "",
            query: &[],
            takes: None,
            status: StatusCode::OK,
            gives: None,
            other_responses: Vec::new(),
        }
    }

    pub(super) fn alias(self, path: &'static str) -> Self {
        Self { alias: Some(path), ..self }
    }

    pub(super) fn summary(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub(super) fn query(self, query: &'static [&'static str]) -> Self {
        Self { query, ..self }
    }

    pub(super) fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(super) fn takes<T: JsonSchema>(self) -> Self {
        self.takes_as::<T>(JSON)
    }

    pub(super) fn takes_as<T: JsonSchema>(self, media_type: &'static str) -> Self {
        Self { takes: Some((media_type, SchemaGenerator::subschema_for::<T>)), ..self }
    }

    pub(super) fn gives<T: JsonSchema>(self) -> Self {
        self.gives_as::<T>(JSON)
    }

    pub(super) fn gives_as<T: JsonSchema>(self, media_type: &'static str) -> Self {
        Self { gives: Some((media_type, SchemaGenerator::subschema_for::<T>)), ..self }
    }

    /// What [`Self::gives`] has named may also come under this status.
    pub(super) fn also_gives(mut self, status: StatusCode, description: &'static str) -> Self {
        self.other_responses.push(OtherResponse { status, description, content: self.gives });
        self
    }

    pub(super) fn or_no_body(mut self, status: StatusCode, description: &'static str) -> Self {
        self.other_responses.push(OtherResponse { status, description, content: None });
        self
    }
}
