//! [`Walk`]: checks a parsed condition, notes the keys that it reads, and replaces its operators.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};

use super::operators::{ENVIRONMENT, NOT_NAN, SPLITTABLE, regex, replacement_of};
use crate::text::nearest;

/// The interpreter recurses, on what a pack has left of its stack.
pub(super) const MAX_DEPTH: u16 = 32;

const VARIABLES: [&str; 5] = ["args", "tool", "tenant", "user", "pack"];
const TYPES: [&str; 10] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

/// Nothing can interrupt a function, and with two operands from a pack these take their product in time or memory.
const TAKE_ONLY_LITERALS: [&str; 5] = ["matches", "replace", "join", "indexOf", "lastIndexOf"];

/// The keys that conditions look for.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    /// In `args` itself.
    pub top: BTreeSet<String>,
    /// In any other object, which may still be `args`.
    pub anywhere: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Walk {
    pub names: Names,
    depth: u16,
    /// The variables of the loops around the current place.
    bound: Vec<String>,
    /// Inside what a `map` makes of each element, how many of `bound` are from outside it.
    outside_map: Option<usize>,
}

impl Walk {
    pub(super) fn visit(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        if self.depth == MAX_DEPTH {
            return Err(format!("nests more than {MAX_DEPTH} deep; make several rules of it"));
        }
        self.depth += 1;
        self.visit_parts(&mut node.expr)?;
        self.depth -= 1;
        match &mut node.expr {
            Expr::Call(call) if call.func_name == "double" => wrap(node, NOT_NAN),
            Expr::Call(CallExpr { func_name, target: Some(text), .. }) if func_name == "split" => {
                // The parts of every element would be held at once.
                if self.outside_map.is_some() {
                    return Err(
                        "uses `split` in what a `map` makes; write it with `all` or `exists`"
                            .into(),
                    );
                }
                wrap(text, SPLITTABLE);
            }
            _ => {}
        }
        Ok(())
    }

    fn visit_parts(&mut self, expression: &mut Expr) -> Result<(), String> {
        match expression {
            Expr::Ident(name) => self.check_variable(name),
            Expr::Select(select) => {
                self.names_in(&select.operand).insert(select.field.clone());
                self.visit(&mut select.operand)
            }
            Expr::Call(call) => self.visit_call(call),
            Expr::List(list) => list.elements.iter_mut().try_for_each(|it| self.visit(it)),
            Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(it) => {
                    self.names.anywhere.extend(text_of(&it.key));
                    self.visit(&mut it.key)?;
                    self.visit(&mut it.value)
                }
                EntryExpr::StructField(field) => self.visit(&mut field.value),
            }),
            Expr::Comprehension(each) => self.visit_loop(each),
            Expr::Struct(message) => Err(format!("has the unknown type `{}`", message.type_name)),
            Expr::Literal(_) | Expr::Unspecified => Ok(()),
        }
    }

    fn visit_loop(&mut self, each: &mut ComprehensionExpr) -> Result<(), String> {
        // These become a loop that never runs, with the work in parts that are not checked here.
        if matches!(&each.loop_cond.expr, Expr::Literal(LiteralValue::Boolean(it)) if !*it.inner())
        {
            return Err("has `optMap` or `optFlatMap`, which rules do not have; use `has`".into());
        }
        self.names.anywhere.extend(texts_of(&each.iter_range));
        self.visit(&mut each.iter_range)?;
        let outer = self.bound.len();
        self.bound.push(each.iter_var.clone());
        self.visit(&mut each.loop_step)?;
        self.bound.truncate(outer);
        Ok(())
    }

    fn visit_call(&mut self, call: &mut CallExpr) -> Result<(), String> {
        check_function(call)?;
        self.note_keys(call);
        // A macro's own addition stays as it is, since the interpreter makes that in place.
        if let (operators::ADD, [accumulator, added]) = (&*call.func_name, &mut call.args[..])
            && matches!(&accumulator.expr, Expr::Ident(name) if name.starts_with('@'))
        {
            let before = self.outside_map.replace(self.bound.len().saturating_sub(1));
            self.visit(added)?;
            self.outside_map = before;
            return Ok(());
        }
        if let Some(replacement) = replacement_of(&call.func_name) {
            call.func_name = replacement.into();
            call.args.splice(..0, call.target.take().map(|target| *target));
        }
        let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
        operands.try_for_each(|operand| self.visit(operand))
    }

    fn note_keys(&mut self, call: &CallExpr) {
        match (&*call.func_name, &call.args[..]) {
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [object, key]) => {
                self.names_in(object).extend(text_of(key));
            }
            (operators::IN, [key, object]) if text_of(key).is_some() => {
                self.names_in(object).extend(text_of(key));
            }
            // A loop's variable may be a key.
            (operators::IN | operators::EQUALS | operators::NOT_EQUALS, operands) => {
                let is_bound = |it: &IdedExpr| matches!(&it.expr, Expr::Ident(name) if self.bound.contains(name));
                if operands.iter().any(is_bound) {
                    self.names.anywhere.extend(operands.iter().flat_map(texts_of));
                }
            }
            _ => {}
        }
    }

    fn names_in(&mut self, object: &IdedExpr) -> &mut BTreeSet<String> {
        match &object.expr {
            Expr::Ident(name) if name == "args" && !self.bound.contains(name) => {
                &mut self.names.top
            }
            _ => &mut self.names.anywhere,
        }
    }

    fn check_variable(&self, name: &str) -> Result<(), String> {
        let is_own = self.bound[self.outside_map.unwrap_or(0)..].iter().any(|bound| bound == name);
        if is_own || name.starts_with('@') || TYPES.contains(&name) {
            return Ok(());
        }
        if VARIABLES.contains(&name) || self.bound.iter().any(|bound| bound == name) {
            // It would be copied once for each element.
            let refusal =
                || format!("uses `{name}` in what a `map` makes; write it with `all` or `exists`");
            return self.outside_map.map_or(Ok(()), |_| Err(refusal()));
        }
        let hint = match nearest(name, VARIABLES).filter(|it| strsim::jaro(it, name) > 0.75) {
            Some(variable) => format!("write `{variable}`"),
            None => format!("write `args.{name}` for an argument, or '{name}' for text"),
        };
        Err(format!("has `{name}`, which is none of args, tool, tenant, user and pack; {hint}"))
    }
}

/// Passes the value through one of the host's own functions.
fn wrap(node: &mut IdedExpr, function: &str) {
    let args = vec![std::mem::take(node)];
    node.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args });
}

fn check_function(call: &CallExpr) -> Result<(), String> {
    let name = call.func_name.as_str();
    let is_operator = !name.starts_with(char::is_alphabetic);
    if name == "format" || !is_operator && ENVIRONMENT.function(name).is_none() {
        return Err(format!("calls `{name}`, which is no function that rules have"));
    }
    let operands = call.args.get(usize::from(call.target.is_none())..).unwrap_or_default();
    let is_literal = |it: &IdedExpr| matches!(it.expr, Expr::Literal(_));
    if TAKE_ONLY_LITERALS.contains(&name) && !operands.iter().all(is_literal) {
        return Err(format!(
            "gives `{name}` a value that is not written out, which could cost without bound"
        ));
    }
    let Some(pattern) = operands.first().and_then(text_of).filter(|_| name == "matches") else {
        return Ok(());
    };
    regex(&pattern).map(drop).map_err(|why| {
        let why = why.to_string();
        format!("has a wrong regular expression: {}", why.rsplit("error: ").next().unwrap_or(&why))
    })
}

fn text_of(node: &IdedExpr) -> Option<String> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner().to_owned()),
        _ => None,
    }
}

/// That of a string, or those of a list of strings.
fn texts_of(node: &IdedExpr) -> Vec<String> {
    match &node.expr {
        Expr::List(list) => list.elements.iter().filter_map(text_of).collect(),
        _ => Vec::from_iter(text_of(node)),
    }
}
