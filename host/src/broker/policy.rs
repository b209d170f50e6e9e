//! [`Policy`]: whether a call may be sent. No I/O.

use std::sync::Arc;

use super::rejection;
use crate::calls::{CallError, Failure, Request, ToolCall, Writes};
use crate::config::{Approval, Grant, SafetyTier, Server};
use crate::json::Json;
use crate::ledger::{explicit_id, owned_id, throwaway_id};
use crate::mcp::{Fault, LoginNeed};
use crate::rules::{Budget, Caller, Judgement, RuleAction, judge};
use crate::tenants::{LoginId, Principal};
use crate::text::shorten;
use crate::waits::InterruptState;

/// The rules for the calls of one run, with its tenant as it is at one moment.
#[derive(Clone)]
pub(super) struct Policy {
    pub principal: Principal,
    /// What rules see as `pack`. It is empty for a submitted script and a direct call.
    pub pack: String,
    /// The only servers that the pack asks for, if it lists them.
    pub pack_servers: Option<Vec<String>>,
    pub writes: Writes,
    /// With a throwaway ledger, the run whose alone the keys are.
    pub keys_only_of: Option<String>,
    pub max_arguments_size: usize,
    /// False for a direct call, which is no run and so cannot wait for a person.
    pub can_wait: bool,
    pub budget: Arc<Budget>,
}

/// What became of a call before its run was resumed. It outranks the tool's tier and approval as
/// they are today, but not a grant that was taken away or a rule that denies.
#[derive(Clone, Copy, Default)]
pub(super) struct Earlier {
    pub was_write: bool,
    /// How its wait for approval ended.
    pub approval: Option<InterruptState>,
}

/// What [`Policy`] says of one call.
#[derive(Clone, Debug)]
pub(super) struct Ruling {
    /// A write goes through the ledger. A malformed call is never one.
    pub tier: SafetyTier,
    /// A tool call's arguments, if they are well formed.
    pub arguments: Option<Json>,
    pub permission: Permission,
    /// The rule that matched, if one did.
    pub judgement: Option<Arc<Judgement>>,
}

impl Ruling {
    /// For a call that is neither sent nor named as a write.
    pub(super) fn refusing(refusal: CallError) -> Self {
        Self {
            tier: SafetyTier::Read,
            arguments: None,
            permission: Permission::Deny(refusal),
            judgement: None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Permission {
    /// It may be sent to this server.
    Allow(Arc<Server>),
    /// A person must approve it first.
    Ask(Arc<Server>),
    /// It may not be sent, but gets the stored answer of a key that was used before.
    LedgerOnly(CallError),
    Deny(CallError),
}

impl Policy {
    pub(super) fn rule(&self, request: &Request, earlier: Earlier) -> Ruling {
        if let Request::CallTool(call) = request {
            return self.rule_on_tool(call, earlier);
        }
        let permission = self.permit_read(request).unwrap_or_else(Permission::Deny);
        Ruling { tier: SafetyTier::Read, arguments: None, permission, judgement: None }
    }

    /// A server that the tenant has and the pack lists. Any other does not exist for the pack.
    pub(super) fn grant(&self, server_id: &str) -> Result<&Grant, CallError> {
        let is_listed =
            self.pack_servers.as_ref().is_none_or(|listed| listed.iter().any(|id| id == server_id));
        let grant = self.principal.tenant.grant(server_id).filter(|_| is_listed);
        grant.ok_or_else(|| CallError::NotFound(shorten(server_id, MAX_NAME_SIZE).into()))
    }

    /// Whether rules may have to decode the request's arguments.
    pub(super) fn has_rules_for(&self, request: &Request) -> bool {
        let grant = request.server_id().and_then(|id| self.principal.tenant.grant(id));
        grant.is_some_and(|it| it.rule_lists().iter().any(|(_, rules)| !rules.all().is_empty()))
    }

    /// The effect id that a call's idempotency key gives, if it has one.
    pub(super) fn id_of_key(&self, call: &ToolCall) -> Option<String> {
        let tenant = &self.principal.tenant;
        let tenants_id = explicit_id(&tenant.name, &call.server_id, &call.name, call.key()?);
        if let Some(first_run_id) = &self.keys_only_of {
            return Some(throwaway_id(&tenant.name, first_run_id, &tenants_id));
        }
        let grant = tenant.grant(&call.server_id);
        let user = grant.and_then(|grant| self.principal.user_on(&grant.server));
        Some(owned_id(&tenant.name, user, tenants_id))
    }

    /// The login that a run waits for when its calls to this server lack one.
    pub(super) fn awaited_login(&self, server: &Server) -> Option<LoginId> {
        let waits = self.can_wait && server.login().is_some_and(|login| login.wait);
        self.principal.login_on(server).filter(|_| waits)
    }

    fn permit_read(&self, request: &Request) -> Result<Permission, CallError> {
        let grant = self.grant(request.server_id().unwrap_or_default())?;
        match request {
            Request::ListTools { cursor: Some(cursor), .. } => check_length("cursor", cursor)?,
            Request::ReadResource { uri, .. } => {
                check_resources_are_granted(grant)?;
                check_length("URI", uri)?;
            }
            _ => {}
        }
        Ok(Permission::Allow(grant.server.clone()))
    }

    fn rule_on_tool(&self, call: &ToolCall, earlier: Earlier) -> Ruling {
        let grant = self.grant(&call.server_id);
        let arguments = match arguments_of(call, self.max_arguments_size) {
            Ok(arguments) => arguments,
            Err(malformed) => return Ruling::refusing(grant.err().unwrap_or(malformed)),
        };
        let tier = match &grant {
            _ if earlier.was_write => SafetyTier::Write,
            Ok(grant) => grant.server.tools.of(&call.name).safety_tier,
            Err(_) => SafetyTier::Read,
        };
        let judged =
            grant.and_then(|grant| Ok((grant, self.judge(grant, &call.name, &arguments)?)));
        let (permission, judgement) = match judged {
            Ok((grant, judgement)) => {
                let tool = Ruled {
                    server: &grant.server,
                    name: &call.name,
                    tier,
                    judgement: judgement.as_ref(),
                };
                (self.permit_tool(tool, earlier.approval), judgement.map(Arc::new))
            }
            Err(refusal) => (Permission::Deny(refusal), None),
        };
        Ruling { tier, arguments: Some(arguments), permission, judgement }
    }

    /// The rule that decides a well-formed call. Fails if the tool cannot be reached at all, or if
    /// rules cannot be sure of its arguments.
    fn judge(
        &self,
        grant: &Grant,
        tool: &str,
        arguments: &Json,
    ) -> Result<Option<Judgement>, CallError> {
        let server = &grant.server;
        if !grant.allows(tool) {
            return Err(tool_is_not("granted", "tool-not-granted", server, tool));
        }
        // Before the ledger, where a key with no user would be taken for the tenant's.
        if server.is_per_user() && self.principal.user.is_none() {
            let fault = Fault::login_required(LoginNeed::NoUser, server);
            return Err(rejection::harmless(server, fault.into()));
        }
        let caller = Caller {
            tool,
            tenant: &self.principal.tenant.name,
            user: self.principal.user.as_deref().unwrap_or_default(),
            pack: &self.pack,
        };
        judge(grant.rule_lists(), caller, arguments, &self.budget)
            .map_err(|unclear| invalid(unclear.reason(), format!("the arguments {unclear}")))
    }

    /// Allows, asks about or denies one call of a granted tool.
    ///
    /// The journal holds a call while it waits, and a resumed run that asks for anything else
    /// diverges, so what is sent is what was approved.
    fn permit_tool(&self, tool: Ruled<'_>, approval: Option<InterruptState>) -> Permission {
        let server = tool.server.clone();
        let action = tool.judgement.map_or(RuleAction::Allow, |judgement| judgement.action);
        let writes = if tool.tier == SafetyTier::Write { self.writes } else { Writes::Send };
        let needs_approval = action == RuleAction::Ask
            || writes == Writes::Ask
            || server.tools.of(tool.name).approval == Approval::Always;
        match approval {
            Some(InterruptState::Declined) => {
                Permission::Deny(tool.forbidden("approval-declined", "was declined"))
            }
            Some(state) if state != InterruptState::Accepted => Permission::Deny(
                tool.forbidden("approval-expired", "was not approved within `wait_timeout`"),
            ),
            _ if action == RuleAction::Deny && tool.tier == SafetyTier::Write => {
                Permission::LedgerOnly(tool.denied())
            }
            _ if action == RuleAction::Deny => Permission::Deny(tool.denied()),
            Some(_) => Permission::Allow(server),
            None if writes == Writes::Refuse => {
                let why = "is a write, and this run's writes are refused";
                Permission::LedgerOnly(tool.forbidden("writes-refused", why))
            }
            None if !needs_approval => Permission::Allow(server),
            None if self.can_wait => Permission::Ask(server),
            None => {
                let why = "needs approval, which only a pack's run can wait for";
                Permission::LedgerOnly(tool.forbidden("approval-required", why))
            }
        }
    }
}

/// A call's tool, and what the rules made of the call.
struct Ruled<'a> {
    server: &'a Arc<Server>,
    name: &'a str,
    tier: SafetyTier,
    judgement: Option<&'a Judgement>,
}

impl Ruled<'_> {
    fn denied(&self) -> CallError {
        let rule = self.judgement.map_or("", |judgement| &judgement.rule);
        match self.judgement.and_then(|judgement| judgement.failure.as_ref()) {
            None => self.forbidden("rule-denied", &format!("is denied by {rule}")),
            Some(why) => self.forbidden(
                "rule-failed",
                &format!("is denied, since {rule} cannot be evaluated ({why})"),
            ),
        }
    }

    /// It ends with the rule's own reason, if a rule is in the way.
    fn forbidden(&self, reason: &str, what: &str) -> CallError {
        let name = shorten(self.name, 128);
        let message = format!("the call of `{name}` on server `{}` {what}", self.server.id);
        let mut failure = Failure::new("forbidden", reason, message);
        if let Some(judgement) = self.judgement.filter(|it| it.action != RuleAction::Allow) {
            failure = failure.with_detail("rule", &*judgement.rule);
            if let Some(reason) = &judgement.reason {
                failure.message += &format!(": {reason}");
                failure = failure.with_detail("ruleReason", &**reason);
            }
        }
        CallError::Refused(failure)
    }
}

/// The rejection of a tool that is not granted, or not pinned.
pub(super) fn tool_is_not(what: &str, reason: &str, server: &Server, tool: &str) -> CallError {
    let message =
        format!("the tool `{}` of server `{}` is not {what}", shorten(tool, 128), server.id);
    CallError::refused("forbidden", reason, message)
}

pub(crate) fn check_resources_are_granted(grant: &Grant) -> Result<(), CallError> {
    let Server { id, profile, .. } = &*grant.server;
    if !profile.reads_resources {
        let message = format!("server `{id}` is {}, and so has no resources", profile.name);
        return Err(CallError::refused("forbidden", "resources-rejected", message));
    }
    if !grant.resources {
        let message = format!("the resources of server `{id}` are not granted");
        return Err(CallError::refused("forbidden", "resources-not-granted", message));
    }
    Ok(())
}

/// The longest tool name, idempotency key, cursor or resource URI.
const MAX_NAME_SIZE: usize = 16 << 10;

fn check_length(what: &str, text: &str) -> Result<(), CallError> {
    if text.len() > MAX_NAME_SIZE {
        Err(invalid("too-long", format!("the {what} is longer than 16 KiB")))
    } else {
        Ok(())
    }
}

/// The call's arguments, if it is well formed.
fn arguments_of(call: &ToolCall, max_size: usize) -> Result<Json, CallError> {
    check_length("tool's name", &call.name)?;
    match call.idempotency_key.as_deref() {
        Some("") => {
            return Err(invalid(
                "empty-key",
                "the idempotency key is empty; give one, or leave it out",
            ));
        }
        key => check_length("idempotency key", key.unwrap_or_default())?,
    }
    let Some(text) = &call.arguments else { return Ok(Json::empty_object()) };
    if text.len() > max_size {
        return Err(invalid(
            "arguments-too-large",
            "the arguments are larger than `limits.arguments_size`",
        ));
    }
    match Json::new(text.as_str()) {
        Ok(arguments) if arguments.is_deeper_than(Json::MAX_DEPTH) => Err(invalid(
            "arguments-too-deep",
            format!("the arguments nest more than {} deep", Json::MAX_DEPTH),
        )),
        Ok(arguments) if arguments.is_object() => Ok(arguments),
        Ok(_) => Err(invalid("arguments-not-object", "the arguments must be a JSON object")),
        Err(why) => Err(invalid("arguments-not-object", format!("the arguments are {why}"))),
    }
}

fn invalid(reason: &str, message: impl Into<String>) -> CallError {
    CallError::refused("validation_error", reason, message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::tenants::Tenant;
    use serde_json::json;

    const CONFIG: &str = r#"
        [servers.bank]
        url = "http://127.0.0.1:1/mcp"
        tools.balance.safety_tier = "read"
        tools.audit = { safety_tier = "read", approval = "always" }
        tools.wire.approval = "always"
        [servers.other]
        url = "http://127.0.0.1:1/mcp"
    "#;

    fn policy() -> Policy {
        let config = Config::from_toml(CONFIG, ".").unwrap();
        let grants = r#"servers.bank.tools = ["balance", "audit", "wire", "pay"]"#;
        let tenant = Tenant::from_toml(&config, "acme", grants).unwrap();
        Policy {
            principal: Principal::in_process(tenant.into()),
            pack_servers: None,
            writes: Writes::Send,
            keys_only_of: None,
            max_arguments_size: 100,
            can_wait: true,
            pack: String::new(),
            budget: Budget::new(std::time::Duration::MAX).into(),
        }
    }

    fn show(ruling: Ruling) -> String {
        let reason = |error: CallError| match error {
            CallError::Refused(failure) => failure.details.field::<String>("reason").unwrap(),
            other => other.code().into(),
        };
        let permission = match ruling.permission {
            Permission::Allow(_) => "allow".into(),
            Permission::Ask(_) => "ask".into(),
            Permission::LedgerOnly(error) => format!("ledger or {}", reason(error)),
            Permission::Deny(error) => reason(error),
        };
        format!("{:?}: {permission}", ruling.tier)
    }

    fn rule(policy: &Policy, tool: &str, earlier: Earlier) -> String {
        show(policy.rule(&Request::CallTool(ToolCall::new("bank", tool)), earlier))
    }

    fn rule_on_each(policy: Policy) -> [String; 4] {
        ["balance", "audit", "pay", "wire"].map(|tool| rule(&policy, tool, Earlier::default()))
    }

    #[test]
    fn the_tools_rules_and_the_runs_mode_decide() {
        assert_eq!(
            rule_on_each(policy()),
            ["Read: allow", "Read: ask", "Write: allow", "Write: ask"]
        );
        assert_eq!(
            rule_on_each(Policy { writes: Writes::Ask, ..policy() }),
            ["Read: allow", "Read: ask", "Write: ask", "Write: ask"]
        );
        let refused = "Write: ledger or writes-refused";
        assert_eq!(
            rule_on_each(Policy { writes: Writes::Refuse, ..policy() }),
            ["Read: allow", "Read: ask", refused, refused]
        );
        let [_, _, pay, wire] = rule_on_each(Policy { can_wait: false, ..policy() });
        assert_eq!([pay, wire], ["Write: allow", "Write: ledger or approval-required"]);
    }

    #[test]
    fn only_what_is_granted_and_listed_can_be_reached() {
        let fresh = Earlier::default();
        assert_eq!(rule(&policy(), "close", fresh), "Write: tool-not-granted");
        let other = Request::CallTool(ToolCall::new("other", "pay"));
        assert_eq!(show(policy().rule(&other, fresh)), "Read: not_found");
        let listing_none = Policy { pack_servers: Some(Vec::new()), ..policy() };
        assert_eq!(rule(&listing_none, "balance", fresh), "Read: not_found");
        let resource = Request::ReadResource { server_id: "bank".into(), uri: "a:b".into() };
        assert_eq!(show(policy().rule(&resource, fresh)), "Read: resources-not-granted");
    }

    #[test]
    fn what_happened_before_a_resume_outranks_the_config() {
        let after = |state| Earlier { was_write: true, approval: Some(state) };
        assert_eq!(rule(&policy(), "wire", after(InterruptState::Accepted)), "Write: allow");
        assert_eq!(
            rule(&policy(), "pay", after(InterruptState::Declined)),
            "Write: approval-declined"
        );
        assert_eq!(
            rule(&policy(), "pay", after(InterruptState::Expired)),
            "Write: approval-expired"
        );
        assert_eq!(
            rule(&policy(), "balance", Earlier { was_write: true, approval: None }),
            "Write: allow"
        );
        // An approval does not bring back a grant that was taken away.
        assert_eq!(
            rule(&policy(), "close", after(InterruptState::Accepted)),
            "Write: tool-not-granted"
        );
    }

    #[test]
    fn a_malformed_call_is_denied_and_is_no_write() {
        let pay = || ToolCall::new("bank", "pay");
        for (call, reason) in [
            (pay().arguments(json!([])), "arguments-not-object"),
            (ToolCall { arguments: Some("{".into()), ..pay() }, "arguments-not-object"),
            (pay().arguments(json!({ "text": "x".repeat(100) })), "arguments-too-large"),
            (pay().idempotency_key(""), "empty-key"),
            (pay().idempotency_key("k".repeat(MAX_NAME_SIZE + 1)), "too-long"),
        ] {
            let ruling = policy().rule(&Request::CallTool(call), Earlier::default());
            assert_eq!(show(ruling), format!("Read: {reason}"));
        }
    }
}
