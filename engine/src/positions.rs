//! Makes QuickJS record where each statement is.
//!
//! It notes a position at an expression statement, a name or a call, but not at a `return` or a
//! declaration. An error in one of those could then be shown on the line of the statement before.

use oxc::allocator::{Allocator, TakeIn, Vec as ArenaVec};
use oxc::ast::ast::{Expression, Program, Statement};
use oxc::ast::builder::AstBuilder;
use oxc::ast_visit::{VisitMut, walk_mut};
use oxc::span::GetSpan;

/// Puts `null;` before each such statement, with that statement's place in the source.
pub(crate) fn mark<'a>(allocator: &'a Allocator, program: &mut Program<'a>) {
    Marker(AstBuilder::new(allocator)).visit_program(program);
}

struct Marker<'a>(AstBuilder<'a>);

impl<'a> VisitMut<'a> for Marker<'a> {
    fn visit_statements(&mut self, statements: &mut ArenaVec<'a, Statement<'a>>) {
        walk_mut::walk_statements(self, statements);
        let ast = &self.0;
        for statement in statements.take_in(ast) {
            if matches!(
                statement,
                Statement::ReturnStatement(_) | Statement::VariableDeclaration(_)
            ) {
                let nothing = Expression::new_null_literal(statement.span(), ast);
                statements.push(Statement::new_expression_statement(
                    statement.span(),
                    nothing,
                    ast,
                ));
            }
            statements.push(statement);
        }
    }
}
