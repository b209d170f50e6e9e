//! Turns a file as it was written into a module that QuickJS can run.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::codegen::{Codegen, CodegenOptions};
use oxc::diagnostics::Diagnostics;
use oxc::parser::{ParseOptions, Parser};
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::transformer::{TransformOptions, Transformer};
use oxc_sourcemap::SourceMap;

use crate::bindings::context::{Level, log};
use crate::bindings::source;
use crate::fence::unfence;
use crate::problem::Problem;
use crate::{positions, snippet};

pub(crate) struct Compiled {
    pub code: String,
    /// Leads from the code to the source as written.
    pub map: Option<SourceMap<'static>>,
}

/// A map is needed only to explain an error, so the file is then compiled again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mapping {
    Skip,
    Make,
}

pub(crate) fn compile(path: &str, mapping: Mapping) -> Result<Compiled, Problem> {
    let text = source::read(path).unwrap_or_default();
    if path.ends_with(".json") {
        return Ok(Compiled { code: format!("export default {text}"), map: None });
    }
    if path.ends_with(".bundle") {
        let map = (mapping == Mapping::Make).then(|| bundlers_map(path)).flatten();
        return Ok(Compiled { code: text, map });
    }
    if path != source::main() {
        return translate(path, &text, mapping);
    }
    translate(path, &unfence(&text)?, mapping)
}

fn bundlers_map(path: &str) -> Option<SourceMap<'static>> {
    let text = source::read(&format!("{path}.map"))?;
    SourceMap::from_json_string(&text).ok().map(SourceMap::into_owned)
}

/// Strips types, and makes a module of the main file if that is a snippet.
fn translate(path: &str, text: &str, mapping: Mapping) -> Result<Compiled, Problem> {
    let is_main = path == source::main();
    let is_javascript = path.ends_with(".js") || path.ends_with(".mjs");
    let language =
        if is_javascript { SourceType::mjs() } else { SourceType::ts().with_module(true) };
    let allocator = Allocator::default();

    let options = ParseOptions { allow_return_outside_function: is_main, ..Default::default() };
    let parsed = Parser::new(&allocator, text, language).with_options(options).parse();
    let mut program = parsed.program;
    match first_problem(&parsed.diagnostics) {
        Err(why) if is_main => {
            program = snippet::parse_as_value(&allocator, text, language).ok_or(why)?
        }
        checked => checked?,
    }

    let checker = SemanticBuilder::new().with_check_syntax_error(true).with_enum_eval(true);
    let checked = checker.build(&program);
    first_problem(&checked.diagnostics)?;
    let scoping = checked.semantic.into_scoping();
    let uncalled = snippet::unreferenced_names(&scoping);
    if !is_javascript {
        let transformer =
            Transformer::new(&allocator, Path::new(path), &TransformOptions::default());
        first_problem(&transformer.build_with_scoping(scoping, &mut program).diagnostics)?;
    }
    if is_main && !snippet::exports_pack(&program) {
        let forgotten = snippet::wrap(&allocator, &mut program, &uncalled)?;
        if let Some(name) = forgotten.filter(|_| mapping == Mapping::Skip) {
            log(Level::Warn, &format!("nothing calls the function `{name}`"));
        }
    }
    positions::mark(&allocator, &mut program);

    let source_map_path = (mapping == Mapping::Make).then(|| path.into());
    let options = CodegenOptions { source_map_path, ..Default::default() };
    let printed = Codegen::new().with_options(options).build(&program);
    Ok(Compiled { code: printed.code, map: printed.map.map(SourceMap::into_owned) })
}

fn first_problem(diagnostics: &Diagnostics) -> Result<(), Problem> {
    diagnostics.errors().next().map_or(Ok(()), |error| Err(error.into()))
}
