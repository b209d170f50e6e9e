//! [`Condition`]: a rule's `when`.

use std::collections::BTreeSet;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::common::value::Val;
use cel::{Context, ExecutionError, IdedExpr, Interrupt, Value};
use serde::Deserialize;

use super::operators::{ENVIRONMENT, replacement_of};
use crate::text::{nearest, shorten};

const MAX_SIZE: usize = 16 << 10;
/// The interpreter recurses, on what a pack has left of its stack.
const MAX_DEPTH: u16 = 32;
/// The parser's frames are far larger, and a caller's thread may have little room.
const PARSER_STACK: usize = 64 << 20;

const VARIABLES: [&str; 5] = ["args", "tool", "tenant", "user", "pack"];
const TYPES: [&str; 10] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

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
    /// The keys that it looks for.
    pub names: BTreeSet<String>,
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
            Err(ExecutionError::NoSuchKey(key)) if self.names.contains(&*key) => {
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

/// Checks the names in an expression, notes the keys that it reads, and replaces its operators.
#[derive(Default)]
struct Walk {
    depth: u16,
    /// The variables of the loops around the current place.
    bound: Vec<String>,
    names: BTreeSet<String>,
}

impl Walk {
    fn visit(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        if self.depth == MAX_DEPTH {
            return Err(format!("nests more than {MAX_DEPTH} deep; make several rules of it"));
        }
        self.depth += 1;
        let visited = self.visit_parts(node);
        self.depth -= 1;
        visited
    }

    fn visit_parts(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        match &mut node.expr {
            Expr::Ident(name) => self.check_variable(name),
            Expr::Select(select) => {
                self.names.insert(select.field.clone());
                self.visit(&mut select.operand)
            }
            Expr::Call(call) => self.visit_call(call),
            Expr::List(list) => list.elements.iter_mut().try_for_each(|it| self.visit(it)),
            Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(it) => self.visit(&mut it.key).and(self.visit(&mut it.value)),
                EntryExpr::StructField(field) => self.visit(&mut field.value),
            }),
            Expr::Comprehension(each) => {
                self.visit(&mut each.iter_range)?;
                let outer = self.bound.len();
                self.bound.extend([each.iter_var.clone(), each.accu_var.clone()]);
                self.bound.extend(each.iter_var2.clone());
                let visited = self.visit(&mut each.loop_step);
                self.bound.truncate(outer);
                visited
            }
            Expr::Struct(message) => Err(format!("has the unknown type `{}`", message.type_name)),
            Expr::Literal(_) | Expr::Unspecified => Ok(()),
        }
    }

    fn visit_call(&mut self, call: &mut CallExpr) -> Result<(), String> {
        let name = call.func_name.as_str();
        let is_operator = !name.starts_with(char::is_alphabetic);
        if !is_operator && ENVIRONMENT.function(name).is_none() {
            return Err(format!("calls `{name}`, which is no function of CEL or its strings"));
        }
        match (name, &call.args[..]) {
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [_, key])
            | (operators::IN, [key, _]) => self.names.extend(text_of(key).map(str::to_owned)),
            ("matches", [.., pattern]) => text_of(pattern).map_or(Ok(()), check_regex)?,
            _ => {}
        }
        // A macro's own additions stay as they are, since the interpreter makes those in place.
        let is_of_macro = matches!(call.args.first().map(|it| &it.expr), Some(Expr::Ident(first)) if first.starts_with('@'));
        if let Some(replacement) = replacement_of(name).filter(|_| !is_of_macro) {
            call.func_name = replacement.into();
        }
        let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
        operands.try_for_each(|operand| self.visit(operand))
    }

    fn check_variable(&self, name: &str) -> Result<(), String> {
        let is_bound = self.bound.iter().any(|bound| bound == name);
        if is_bound || VARIABLES.contains(&name) || TYPES.contains(&name) {
            return Ok(());
        }
        let hint = match nearest(name, VARIABLES).filter(|it| strsim::jaro(it, name) > 0.75) {
            Some(variable) => format!("write `{variable}`"),
            None => format!("write `args.{name}` for an argument, or '{name}' for text"),
        };
        Err(format!("has `{name}`, which is none of args, tool, tenant, user and pack; {hint}"))
    }
}

fn text_of(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

fn check_regex(pattern: &str) -> Result<(), String> {
    regex::Regex::new(pattern).map(drop).map_err(|why| {
        let why = why.to_string();
        format!("has a wrong regular expression: {}", why.rsplit("error: ").next().unwrap_or(&why))
    })
}
