//! What `import` finds: the SDK, and the script's own files.

use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Error, Exception, Module, Object, Result};

use crate::bindings::source;
use crate::compile::{Mapping, compile};
use crate::place::Place;

/// The prelude's name, since it exports the SDK.
pub(crate) const SDK: &str = "packhost-sdk";

pub(crate) struct Files;

impl Resolver for Files {
    fn resolve<'js>(
        &mut self,
        js: &Ctx<'js>,
        importer: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        if specifier == SDK || importer == SDK {
            return Ok(specifier.into());
        }
        source::resolve(importer, specifier).ok_or_else(|| {
            let hint = if specifier.starts_with(['.', '/']) {
                "a script is one file, and a pack's folder has only the files that its imports name with a fixed string"
            } else {
                "there are none of Node's modules here, and for an npm package, run a pack's folder that has it in `dependencies`"
            };
            let message = format!("cannot import `{specifier}`: {hint}");
            invalid(js, &message, place_of_import(importer, specifier))
        })
    }
}

impl Loader for Files {
    fn load<'js>(
        &mut self,
        js: &Ctx<'js>,
        path: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        let compiled = compile(path, Mapping::Skip)
            .map_err(|why| invalid(js, &why.message, Place::at_offset(path, why.offset)))?;
        // QuickJS finds what oxc leaves to it, such as a malformed regular expression.
        let module = Module::declare(js.clone(), path, compiled.code).map_err(|why| match why {
            Error::Exception => throw_as_invalid(js, js.catch().into_object()),
            other => invalid(js, &other.to_string(), None),
        })?;
        module.meta()?.set("main", path == source::main())?;
        Ok(module)
    }
}

fn place_of_import(importer: &str, specifier: &str) -> Option<Place> {
    let text = source::read(importer)?;
    let quoted = ['"', '\''].map(|quote| text.find(&format!("{quote}{specifier}{quote}")));
    Place::at_offset(importer, quoted.into_iter().flatten().min()?)
}

fn invalid(js: &Ctx<'_>, message: &str, place: Option<Place>) -> Error {
    let error = Exception::from_message(js.clone(), message).and_then(|error| {
        error.set("name", "SyntaxError")?;
        error.set("place", place)?;
        Ok(error.into_object())
    });
    throw_as_invalid(js, error.ok())
}

/// The prelude fails the run as `script_invalid` for an error that is marked so.
fn throw_as_invalid<'js>(js: &Ctx<'js>, error: Option<Object<'js>>) -> Error {
    match error {
        Some(error) if error.set("isInvalidScript", true).is_ok() => js.throw(error.into_value()),
        _ => Error::Allocation,
    }
}
