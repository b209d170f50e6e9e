//! The OpenAPI document, generated from the route table and the types that it names.

use axum::http::Method;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::guard::Access;
use super::reply::Refusal;
use super::route::{Content, Route};
use super::{effects, event_frames, events, pages, runs};
use crate::ledger::EffectState;
use crate::run_state::RunStatus;

pub(super) fn document(routes: &[Route]) -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let mut paths = json!({});
    for route in routes {
        paths[route.path][route.method.as_str().to_lowercase()] = operation(route, &mut generator);
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "packhost", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": {
            "schemas": generator.take_definitions(true),
            "securitySchemes": { "key": { "type": "http", "scheme": "bearer" } },
        },
    })
}

fn operation(route: &Route, generator: &mut SchemaGenerator) -> Value {
    let mut content =
        |(media_type, schema): Content| json!({ media_type: { "schema": schema(generator) } });
    let parameter = |name: &str, place: &str| json!({ "name": name, "in": place, "required": place == "path", "schema": schema_of(route, name) });
    let in_path = route.path.split('{').filter_map(|rest| Some(rest.split_once('}')?.0));
    let mut parameters: Vec<_> = in_path
        .map(|name| parameter(name, "path"))
        .chain(route.query.iter().map(|name| parameter(name, "query")))
        .collect();
    let refusal = content(("application/json", SchemaGenerator::subschema_for::<Refusal>));
    let mut operation = json!({
        "summary": route.summary,
        "responses": { route.status.as_str(): { "description": route.summary }, "default": { "description": "A refusal", "content": refusal } },
    });
    if let Some(gives) = route.gives {
        operation["responses"][route.status.as_str()]["content"] = content(gives);
    }
    for other in &route.other_responses {
        let response = &mut operation["responses"][other.status.as_str()];
        response["description"] = other.description.into();
        if let Some(gives) = other.content {
            response["content"] = content(gives);
        }
    }
    if let Some(takes) = route.takes {
        operation["requestBody"] =
            json!({ "content": content(takes), "required": route.method == Method::PUT });
        parameters.push(parameter("Idempotency-Key", "header"));
    }
    operation["security"] = match route.access {
        Access::Probe | Access::Public => json!([]),
        Access::Key => json!([{ "key": [] }]),
        Access::Operator => json!([{ "key": ["operator"] }]),
        Access::AnyOf(scopes) | Access::HostWide(scopes) => {
            parameters.push(parameter("Packhost-Tenant", "header"));
            parameters.push(parameter("Packhost-User", "header"));
            scopes.iter().map(|scope| json!({ "key": [scope] })).collect()
        }
    };
    operation["parameters"] = parameters.into();
    operation
}

fn schema_of(route: &Route, parameter: &str) -> Value {
    let whole =
        |least: u64, most: u64| json!({ "type": "integer", "minimum": least, "maximum": most });
    let inline = || {
        SchemaSettings::draft2020_12().with(|settings| settings.meta_schema = None).into_generator()
    };
    match (parameter, route.path) {
        ("limit", "/runs") => whole(1, runs::MAX_LISTED),
        ("limit", "/effects") => whole(1, effects::MAX_LISTED),
        ("limit", _) => whole(1, pages::MAX_LISTED),
        ("timeout", _) => whole(1, events::LONGEST_POLL),
        ("afterSequence", _) => whole(0, u64::MAX),
        ("status", _) => inline().into_root_schema_for::<RunStatus>().to_value(),
        ("force", _) => json!({ "type": "boolean" }),
        ("state", "/effects") => inline().into_root_schema_for::<EffectState>().to_value(),
        ("streamMode", _) => {
            let mode = event_frames::MODES.join("|");
            json!({ "type": "string", "pattern": format!("^({mode})(,({mode}))*$") })
        }
        ("bufferMs", _) => whole(0, events::LONGEST_BUFFER),
        ("Idempotency-Key", _) => {
            json!({ "type": "string", "pattern": "^[A-Za-z0-9._~-]{22,128}$" })
        }
        ("runId" | "effectId", _) => {
            json!({ "type": "string", "examples": ["local/0123456789abcdef0123456789abcdef"] })
        }
        _ => json!({ "type": "string" }),
    }
}
