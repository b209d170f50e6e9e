//! Makes a module of a snippet, in whichever form a person or a model wrote it.

use oxc::allocator::{Allocator, TakeIn, Vec as ArenaVec};
use oxc::ast::ast::{
    Declaration, ExportDefaultDeclarationKind as Exported, Expression, FunctionType, Program,
    Statement,
};
use oxc::ast::builder::AstBuilder;
use oxc::parser::Parser;
use oxc::semantic::Scoping;
use oxc::span::{GetSpan, SPAN, SourceType};

use crate::problem::Problem;

/// A function with one of these names is called if nothing else calls it.
const ENTRY_NAMES: [&str; 2] = ["main", "run"];

/// Reads a text that is no statement but is a value: a function with no name, or an object.
pub(crate) fn parse_as_value<'a>(
    allocator: &'a Allocator,
    text: &'a str,
    language: SourceType,
) -> Option<Program<'a>> {
    let bare = text.trim_end().trim_end_matches(';');
    let value = Parser::new(allocator, bare, language).parse_expression().ok()?;
    if value.span().end as usize != bare.len() {
        return None;
    }
    let mut program = Parser::new(allocator, "", language).parse().program;
    program.source_text = text;
    let ast = AstBuilder::new(allocator);
    program.body.push(Statement::new_expression_statement(value.span(), value, &ast));
    Some(program)
}

/// The names that are declared at the top level and never used.
pub(crate) fn unreferenced_names(scoping: &Scoping) -> Vec<String> {
    let symbols = scoping.iter_bindings_in(scoping.root_scope_id());
    let unused = symbols.filter(|symbol| scoping.get_resolved_reference_ids(*symbol).is_empty());
    unused.map(|symbol| scoping.symbol_name(symbol).to_owned()).collect()
}

/// Whether it is a pack of the SDK, and so a module already.
pub(crate) fn exports_pack(program: &Program<'_>) -> bool {
    program.body.iter().any(|statement| match statement {
        Statement::ExportDeclaration(export) => match &export.declaration {
            Declaration::VariableDeclaration(variables) => {
                (variables.declarations.iter()).any(|variable| {
                    variable.id.get_identifier_name().is_some_and(|name| name == "pack")
                })
            }
            _ => false,
        },
        Statement::ExportNamedDeclaration(export) => {
            export.specifiers.iter().any(|specifier| specifier.exported.name() == "pack")
        }
        Statement::ExportFromDeclaration(export) => {
            export.specifiers.iter().any(|specifier| specifier.exported.name() == "pack")
        }
        Statement::ExportAllDeclaration(_) => true,
        _ => false,
    })
}

/// Moves all but the imports into an async function, which is the default export and returns the
/// snippet's value. If that value is a function, the prelude calls it.
///
/// Gives the name of a function that the snippet may have meant to be called, and that is not.
pub(crate) fn wrap<'a>(
    allocator: &'a Allocator,
    program: &mut Program<'a>,
    unreferenced: &[String],
) -> Result<Option<&'a str>, Problem> {
    let ast = AstBuilder::new(allocator);
    let mut body = ArenaVec::new_in(&ast);
    let mut default_export = None;
    let mut first_export = None;
    for statement in program.body.take_in(&ast) {
        match statement {
            Statement::ImportDeclaration(_) => program.body.push(statement),
            Statement::ExportDefaultDeclaration(export) => {
                default_export = Some(default_value(export.unbox().declaration, &mut body, &ast)?);
            }
            Statement::ExportDeclaration(export) => {
                first_export = first_export.or(Some(export.span.start));
                body.push(export.unbox().declaration.into());
            }
            Statement::ExportNamedDeclaration(_) | Statement::EmptyStatement(_) => {}
            other => body.push(other),
        }
    }

    // A lone string is parsed as a directive.
    if let Some(directive) = program.directives.pop().filter(|_| body.is_empty()) {
        let text = Expression::new_string_literal(SPAN, directive.expression.value, None, &ast);
        body.push(Statement::new_expression_statement(SPAN, text, &ast));
    }
    let entry = uncalled_entry(&body, unreferenced).map(|name| identifier(name, &ast));
    let value = default_export.or(entry);
    let mut names = body.iter().filter_map(function_name);
    let forgotten = names
        .rfind(|name| unreferenced.iter().any(|unused| unused == name))
        .filter(|_| value.is_none());
    // A function is hoisted, so it may follow the last expression.
    let last =
        body.iter_mut().rfind(|statement| !matches!(statement, Statement::FunctionDeclaration(_)));
    match (value, first_export, last) {
        (Some(value), ..) => body.push(Statement::new_return_statement(SPAN, Some(value), &ast)),
        (None, Some(offset), _) => {
            let message = "a module needs `export const pack = { name: \"its.name\" }`, and a snippet exports nothing";
            return Err(Problem::new(message, offset as usize));
        }
        (None, None, Some(last)) => return_value_of(last, &ast)?,
        (None, None, None) => {}
    }
    program.directives.clear();
    program.body.push(exported_function(allocator, body));
    Ok(forgotten)
}

/// A function with a name stays declared, since other statements may use it.
fn default_value<'a>(
    exported: Exported<'a>,
    body: &mut ArenaVec<'a, Statement<'a>>,
    ast: &AstBuilder<'a>,
) -> Result<Expression<'a>, Problem> {
    match exported {
        Exported::FunctionDeclaration(mut function) => match function.name() {
            Some(name) => {
                body.push(Statement::FunctionDeclaration(function));
                Ok(identifier(name.as_str(), ast))
            }
            None => {
                function.r#type = FunctionType::FunctionExpression;
                Ok(Expression::FunctionExpression(function))
            }
        },
        value if value.is_expression() => Ok(value.into_expression()),
        other => Err(Problem::new(
            "a snippet's default export is a function or a value",
            other.span().start as usize,
        )),
    }
}

/// The function that the snippet defines for its runner to call: its only statement, or a `main`
/// that no expression follows.
fn uncalled_entry<'a>(body: &[Statement<'a>], unreferenced: &[String]) -> Option<&'a str> {
    if let [only] = body {
        return function_name(only);
    }
    let ending = || {
        body.iter()
            .rev()
            .take_while(|statement| !matches!(statement, Statement::ExpressionStatement(_)))
    };
    let is_uncalled = |name: &&str| {
        unreferenced.iter().any(|unused| unused == name)
            && ending().any(|statement| function_name(statement) == Some(name))
    };
    ENTRY_NAMES.into_iter().find(is_uncalled)
}

fn function_name<'a>(statement: &Statement<'a>) -> Option<&'a str> {
    let name = match statement {
        Statement::FunctionDeclaration(function) => function.name(),
        Statement::VariableDeclaration(variables) => {
            let variable = variables.declarations.first()?;
            variable
                .id
                .get_identifier_name()
                .filter(|_| variable.init.as_ref().is_some_and(Expression::is_function))
        }
        _ => None,
    };
    name.map(|name| name.as_str())
}

/// Makes the expression that a statement ends with be returned, as a console would show it.
fn return_value_of<'a>(statement: &mut Statement<'a>, ast: &AstBuilder<'a>) -> Result<(), Problem> {
    if let Statement::BlockStatement(block) = statement
        && let [Statement::LabeledStatement(_) | Statement::ExpressionStatement(_)] =
            &block.body[..]
    {
        let message = "these braces are a block, not an object; write `return` before them";
        return Err(Problem::new(message, block.span.start as usize));
    }
    return_last_expression(statement, ast);
    Ok(())
}

fn return_last_expression<'a>(statement: &mut Statement<'a>, ast: &AstBuilder<'a>) {
    let endings: Vec<&mut Statement<'a>> = match statement {
        Statement::ExpressionStatement(last) => {
            let span = last.span;
            let value = last.expression.take_in(ast);
            *statement = Statement::new_return_statement(span, Some(value), ast);
            return;
        }
        Statement::BlockStatement(block) => block.body.last_mut().into_iter().collect(),
        Statement::IfStatement(choice) => {
            let choice = &mut **choice;
            [&mut choice.consequent].into_iter().chain(&mut choice.alternate).collect()
        }
        Statement::TryStatement(attempt) => {
            let attempt = &mut **attempt;
            let handler = attempt.handler.as_mut().and_then(|handler| handler.body.body.last_mut());
            attempt.block.body.last_mut().into_iter().chain(handler).collect()
        }
        _ => Vec::new(),
    };
    endings.into_iter().for_each(|ending| return_last_expression(ending, ast));
}

fn identifier<'a>(name: &'a str, ast: &AstBuilder<'a>) -> Expression<'a> {
    Expression::new_identifier(SPAN, name, ast)
}

/// `export default async function () { body }`, with no place in the source of its own.
fn exported_function<'a>(
    allocator: &'a Allocator,
    body: ArenaVec<'a, Statement<'a>>,
) -> Statement<'a> {
    let template = "export default async function () {}";
    let mut statement =
        Parser::new(allocator, template, SourceType::mjs()).parse().program.body.remove(0);
    if let Statement::ExportDefaultDeclaration(export) = &mut statement {
        export.span = SPAN;
        if let Exported::FunctionDeclaration(function) = &mut export.declaration {
            function.span = SPAN;
            function.params.span = SPAN;
            if let Some(function_body) = &mut function.body {
                function_body.span = SPAN;
                function_body.statements = body;
            }
        }
    }
    statement
}
