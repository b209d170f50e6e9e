//! [`Condition`]: a rule's `when`.

use cel::common::ast::{Expr, LiteralValue};
use cel::common::value::Val;
use cel::{Context, ExecutionError, IdedExpr, Interrupt, Value};
use serde::Deserialize;

use super::operators::ENVIRONMENT;
use super::walk::{MAX_DEPTH, Names, Walk};
use crate::text::shorten;

const MAX_SIZE: usize = 16 << 10;
/// The parser's frames are large, and a caller's thread may have little room.
const PARSER_STACK: usize = 64 << 20;

/// What a condition knows of a call beside its arguments. What is absent is empty.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub tool: &'a str,
    pub tenant: &'a str,
    pub user: &'a str,
    pub pack: &'a str,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Condition {
    pub source: String,
    expression: IdedExpr,
    pub names: Names,
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        if source.len() > MAX_SIZE {
            return Err("a rule's `when` is longer than 16 KiB; make several rules of it".into());
        }
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK);
        let compiling =
            thread.spawn(move || Self::compile(source)).map_err(|why| why.to_string())?;
        compiling.join().unwrap_or_else(|_| Err("a rule's `when` is not CEL".into()))
    }
}

impl Condition {
    fn compile(source: String) -> Result<Self, String> {
        let parsed = ENVIRONMENT.parser().max_recursion_depth(MAX_DEPTH).parse(&source);
        let mut expression = parsed.map_err(|errors| {
            let first = errors.errors.first();
            let problem = first.map(|it| format!(" at column {}: {}", it.pos.1, it.msg));
            format!("a rule's `when` is not CEL{}", shorten(&problem.unwrap_or_default(), 300))
        })?;
        let mut walk = Walk::default();
        walk.visit(&mut expression).map_err(|why| format!("a rule's `when` {why}"))?;
        if cannot_be_boolean(&expression.expr) {
            return Err("a rule's `when` must be true or false; compare it with something".into());
        }
        Ok(Self { source, expression, names: walk.names })
    }

    /// The error is fit for a pack to see, so it holds no value from the rule.
    pub(super) fn holds(&self, context: &Context<'_, '_>) -> Result<bool, String> {
        match context.resolve(&self.expression) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("it is neither true nor false".into()),
            Err(ExecutionError::NoSuchKey(key))
                if self.names.top.contains(&*key) || self.names.anywhere.contains(&*key) =>
            {
                Err(format!("there is no `{key}`"))
            }
            Err(ExecutionError::NoSuchOverload(overload)) => Err(format!(
                "`{}` does not take {}",
                overload.function().trim_matches('_'),
                overload.argument_types().join(" and ")
            )),
            Err(ExecutionError::Interrupted | ExecutionError::IterationBudgetExceeded { .. }) => {
                Err("it takes too long".into())
            }
            Err(_) => Err("a value is missing, of the wrong type or out of range".into()),
        }
    }
}

/// The variables of one call.
pub(super) fn context<'v>(
    caller: Caller<'_>,
    arguments: Box<dyn Val>,
    time_is_up: &'v dyn Interrupt,
) -> Context<'v, 'v> {
    let mut context = Context::with_env(ENVIRONMENT.clone());
    context.set_interrupt(time_is_up);
    context.add_variable_as_val("args", arguments);
    context.add_variable_from_value("tool", caller.tool);
    context.add_variable_from_value("tenant", caller.tenant);
    context.add_variable_from_value("user", caller.user);
    context.add_variable_from_value("pack", caller.pack);
    context
}

fn cannot_be_boolean(expression: &Expr) -> bool {
    match expression {
        Expr::Literal(literal) => !matches!(literal, LiteralValue::Boolean(_)),
        Expr::Call(call) => ["+", "-", "*", "/", "%", "size"].contains(&&*call.func_name),
        Expr::Ident(_) | Expr::List(_) | Expr::Map(_) => true,
        _ => false,
    }
}
