//! OpenWOP's `configurable`, with which a caller bounds a run.

use std::borrow::Cow;

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::reply::Refusal;
use crate::calls::Bounds;
use crate::config::OpenWop;
use crate::error::{Error, error};
use crate::json::Json;
use crate::schema::Schema;

const NO_MODELS: &str = "the host calls no model itself, and cannot tell what a tool spends";

/// The bounds that cannot be enforced, each with the reason.
const REFUSED: [(&str, &str, &str); 8] = [
    ("budget", "maxTokens", NO_MODELS),
    ("budget", "maxCostUsd", NO_MODELS),
    ("budget", "modelAllow", NO_MODELS),
    ("budget", "modelDeny", NO_MODELS),
    ("budget", "maxRetries", "calls are repeated as their server's `retries` say"),
    ("ai", "maxTokens", NO_MODELS),
    ("ai", "maxRefusals", NO_MODELS),
    ("distillation", "tokenBudget", NO_MODELS),
];

/// Checks the `configurable` of a new run.
pub(super) struct ConfigurableReader {
    schema: Schema,
    mode: OpenWop,
}

impl ConfigurableReader {
    pub(super) fn new(mode: OpenWop) -> Result<Self, Error> {
        let schema = Schema::compile_blocking(&schema(mode).into());
        Ok(Self { schema: schema.map_err(|why| error!(Internal, "{why}"))?, mode })
    }

    pub(super) async fn bounds(&self, configurable: &Json) -> Result<Bounds, Refusal> {
        let invalid = |why| Refusal::invalid(format!("`configurable` {why}"));
        if configurable.has_duplicate_keys() {
            return Err(invalid("has a key twice".into()));
        }
        self.schema
            .check(configurable)
            .await
            .map_err(|why| invalid(format!("is invalid {why}")))?;
        let given = configurable.to_value();
        let is_set = |section: &str, key: &str| given[section].get(key).is_some();
        if let Some((section, key, why)) = REFUSED.iter().find(|it| is_set(it.0, it.1)) {
            return Err(invalid(format!("has `{section}.{key}`, which cannot be enforced: {why}")));
        }
        if given["budget"]["onExhaustion"] == "interrupt" {
            return Err(invalid("can only have `fail` as `budget.onExhaustion`".into()));
        }
        let provider_keys = ["provider", "mockProvider", "credentialRef"];
        if self.mode == OpenWop::Strict && provider_keys.iter().any(|key| is_set("ai", key)) {
            return Err(invalid("names an AI provider, and this host has none".into()));
        }
        // `5.0` is an integer too.
        let whole = |value: &Value| value.as_u64().or(value.as_f64().map(|number| number as u64));
        Ok(Bounds {
            timeout_ms: whole(&given["run"]["runTimeoutMs"]),
            max_tool_calls: whole(&given["budget"]["maxToolCalls"]),
        })
    }
}

/// Stands for it in the OpenAPI document.
pub(super) struct Configurable;

impl JsonSchema for Configurable {
    fn schema_name() -> Cow<'static, str> {
        "Configurable".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        schema(OpenWop::Compatible).try_into().unwrap_or_default()
    }
}

/// Unless it is strict, it checks only the keys that bound a run.
fn schema(mode: OpenWop) -> Value {
    let is_strict = mode == OpenWop::Strict;
    let object =
        |keys| json!({ "type": "object", "properties": keys, "additionalProperties": !is_strict });
    let from = |least: u64| json!({ "type": "integer", "minimum": least });
    let between =
        |least: u64, most: u64| json!({ "type": "number", "minimum": least, "maximum": most });
    let text = json!({ "type": "string" });
    let mut sections = json!({
        "version": { "const": 1 },
        "run": object(json!({
            "runTimeoutMs": from(1), "recursionLimit": from(1), "maxLoopIterations": from(1),
        })),
        "budget": object(json!({
            "maxToolCalls": from(1), "onExhaustion": { "enum": ["fail", "interrupt"] },
        })),
    });
    if is_strict {
        sections["run"]["properties"]["escalationThreshold"] = from(0);
        sections["budget"]["properties"]["thresholdPercent"] = between(0, 100);
        sections["ai"] = object(json!({
            "provider": true, "mockProvider": true, "credentialRef": true, "model": text, "temperature": between(0, 2),
            "promptOverrides": { "type": "object", "additionalProperties": text },
            "reasoningVerbosity": { "enum": ["none", "summary", "full"] },
        }));
        sections["distillation"] = object(json!({}));
        sections["extensions"] = json!({
            "type": "object",
            "propertyNames": { "pattern": "^[a-z][a-z0-9]*(-[a-z0-9]+)*$" },
            "additionalProperties": { "type": "object" },
        });
        // These pass, to be refused with their reason.
        for (section, key, _) in REFUSED {
            sections[section]["properties"][key] = true.into();
        }
    }
    let mut whole = object(sections);
    whole["required"] = json!(["version"]);
    whole
}
