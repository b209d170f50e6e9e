//! Bounds the time and stack of a validation.
//!
//! References let a small schema take exponential time or unbounded stack, and the
//! validator cannot be interrupted. So each `{"$ref": R}` is rewritten to
//! `{"allOf": [{"if": <check>, "then": {"$ref": R}}]}`, where the check is a keyword of ours
//! that stops being true when the budget is spent.

use std::cell::Cell;
use std::time::{Duration, Instant};

use jsonschema::{Draft, Keyword, ValidationError};
use serde_json::{Map, Value, json};

use super::walk::{children_of, for_each_child};

pub(super) const KEYWORD: &str = "x-packhost-budget";
pub(super) const TOO_COSTLY: &str = "checking it against this schema would take too long";

const MAX_TIME: Duration = Duration::from_secs(2);
/// Half of the stack of a thread of tokio's.
const MAX_STACK: usize = 1 << 20;
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

#[derive(Default)]
pub(super) struct Cost {
    pub references: usize,
    /// How many subschemas may apply to one and the same value.
    pub branches: usize,
}

/// Puts a budget check before every reference, and counts what makes the schema costly.
pub(super) fn meter(schema: &mut Value, draft: Draft) -> Result<Cost, String> {
    let mut meter = Meter { draft, cost: Cost { references: 0, branches: 1 }, ..Meter::default() };
    meter.visit(schema);
    // Each level of `unevaluated*` evaluates all that is below it again.
    meter.cost.branches =
        meter.cost.branches.saturating_mul(3_usize.saturating_pow(meter.deepest_unevaluated));
    if meter.points_into_constant && meter.constant_has_reference {
        return Err("the schema refers into a `const` or an `enum`".into());
    }
    Ok(meter.cost)
}

#[derive(Default)]
struct Meter {
    draft: Draft,
    cost: Cost,
    unevaluated: u32,
    deepest_unevaluated: u32,
    /// Constants cannot be rewritten, so together these two would get round the budget check.
    points_into_constant: bool,
    constant_has_reference: bool,
}

impl Meter {
    fn visit(&mut self, schema: &mut Value) {
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Array(list) => return list.iter_mut().for_each(|element| self.visit(element)),
            _ => return,
        };
        let own =
            keywords.keys().filter(|keyword| keyword.starts_with("unevaluated")).count() as u32;
        self.unevaluated += own;
        self.deepest_unevaluated = self.deepest_unevaluated.max(self.unevaluated);
        for (keyword, value) in keywords.iter_mut() {
            let branches = matches!(
                keyword.as_str(),
                "allOf"
                    | "anyOf"
                    | "oneOf"
                    | "patternProperties"
                    | "dependentSchemas"
                    | "dependencies"
            );
            if matches!(keyword.as_str(), "const" | "enum") {
                let text = value.to_string();
                self.constant_has_reference |= REFERENCES.iter().any(|name| text.contains(name));
            } else if children_of(keyword).is_some() {
                for_each_child(keyword, value, |_, child| {
                    self.cost.branches += usize::from(branches);
                    self.visit(child);
                });
            } else {
                // A reference may point into any keyword, even an unknown one.
                self.visit(value);
            }
        }
        self.unevaluated -= own;
        self.guard_references(keywords);
    }

    fn guard_references(&mut self, keywords: &mut Map<String, Value>) {
        for name in REFERENCES {
            let Some(Value::String(target)) = keywords.get(name).cloned() else { continue };
            keywords.shift_remove(name);
            self.cost.references += 1;
            self.points_into_constant |=
                ["const", "enum", "%"].iter().any(|part| target.contains(part));
            if self.draft == Draft::Draft7 && name == "$ref" {
                // In draft-07, the keywords beside a `$ref` have no effect.
                keywords
                    .retain(|key, _| matches!(key.as_str(), "definitions" | "$defs" | "$schema"));
            }
            if let Value::Array(all) = keywords.entry("allOf").or_insert(json!([])) {
                all.push(json!({ "if": { KEYWORD: true }, "then": { name: target } }));
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Budget {
    until: Instant,
    stack_base: usize,
}

thread_local! {
    /// `None` once it is spent.
    static BUDGET: Cell<Option<Budget>> = const { Cell::new(None) };
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Runs a validation. `None` means that the budget ran out, so its verdict is worthless.
pub(super) fn within<T>(validate: impl FnOnce() -> T) -> Option<T> {
    BUDGET.set(Some(Budget { until: Instant::now() + MAX_TIME, stack_base: stack_position() }));
    let verdict = validate();
    BUDGET.take().map(|_| verdict)
}

pub(super) struct BudgetCheck;

impl<'i> Keyword<'i> for BudgetCheck {
    fn is_valid(&self, _: &'i Value) -> bool {
        let left = BUDGET.get().filter(|budget| {
            Instant::now() < budget.until
                && budget.stack_base.abs_diff(stack_position()) < MAX_STACK
        });
        BUDGET.set(left);
        left.is_some()
    }

    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) { Ok(()) } else { Err(ValidationError::custom(TOO_COSTLY)) }
    }
}
