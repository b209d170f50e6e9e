//! A `[schedules.<name>]` table.

use serde::Deserialize;

use super::names::check_user_name;
use super::tenant::toml_as_json;
use crate::json::Json;
use crate::schedules::{Overlap, ScheduleDefinition, check_schedule_name};
use crate::time::now_ms;

#[derive(Clone, Debug)]
pub(crate) struct ConfiguredSchedule {
    pub name: String,
    pub tenant: String,
    pub user: Option<String>,
    pub definition: ScheduleDefinition,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Schedule")]
#[serde(deny_unknown_fields, expecting = "a table with `node`, and `cron` or `every`")]
pub(super) struct ScheduleEntry {
    cron: Option<String>,
    every: Option<String>,
    timezone: Option<String>,
    node: String,
    #[schemars(with = "Option<serde_json::Value>")]
    input: Option<toml::Value>,
    #[serde(default)]
    overlap: Overlap,
    tenant: Option<String>,
    user: Option<String>,
}

impl ScheduleEntry {
    /// `only_tenant` is set unless the config has several.
    pub(super) fn validate(
        self,
        name: &str,
        only_tenant: Option<&str>,
    ) -> Result<ConfiguredSchedule, String> {
        let Self { cron, every, timezone, node, input, overlap, tenant, user } = self;
        check_schedule_name(name)?;
        user.as_deref().map_or(Ok(()), check_user_name)?;
        let input = input.map_or_else(Json::empty_object, |input| toml_as_json(input).into());
        let definition = ScheduleDefinition { cron, every, timezone, node, input, overlap };
        definition.first_firing(now_ms())?;
        let tenant = tenant.or(only_tenant.map(Into::into));
        let tenant =
            tenant.ok_or("the config has several tenants, so say whose it is with `tenant`")?;
        Ok(ConfiguredSchedule { name: name.into(), tenant, user, definition })
    }
}
