//! [`NodeTool`].

use super::descriptor::{ToolDescriptor, ToolSource};
use crate::config::{Approval, Egress, Grant, ReplayPolicy, SafetyTier, ToolRules};
use crate::json::Json;
use crate::tenants::Tenant;

/// A node, as the catalog needs to know it.
pub(crate) struct NodeTool {
    pub type_id: String,
    pub description: Option<String>,
    pub input_schema: Option<Json>,
    pub output_schema: Option<Json>,
    pub has_effects: bool,
    /// The only servers that its pack asks for, if it lists them.
    pub servers: Option<Vec<String>>,
}

impl NodeTool {
    /// Those of the tenant's servers that it can call.
    pub(super) fn grants<'a>(&self, tenant: &'a Tenant) -> Vec<&'a Grant> {
        match &self.servers {
            _ if !self.has_effects => Vec::new(),
            Some(listed) => listed.iter().filter_map(|id| tenant.grant(id)).collect(),
            None => tenant.grants.values().collect(),
        }
    }

    pub(crate) fn into_descriptor(self, tier: SafetyTier) -> ToolDescriptor {
        let is_pure = tier == SafetyTier::Pure;
        let rules = ToolRules {
            safety_tier: tier,
            replay_policy: if is_pure {
                ReplayPolicy::Idempotent
            } else {
                ReplayPolicy::NonDeterministic
            },
            egress: if is_pure { Egress::None } else { Egress::HostMediated },
            approval: Approval::Never,
        };
        let id = format!("openwop:{}", self.type_id);
        ToolDescriptor {
            description: self.description,
            input_schema: self.input_schema.filter(Json::is_object),
            output_schema: self.output_schema.filter(Json::is_object),
            ..ToolDescriptor::new(id, ToolSource::NodePack, self.type_id, rules)
        }
    }
}
