//! [`Place`].

use rquickjs::{Ctx, IntoJs, Object, Value};

use crate::bindings::source;
use crate::compile::Compiled;

/// The most of a line that an error shows, in characters.
const MAX_SHOWN: usize = 200;

/// A position in the source as it was written. Lines and columns count from 1, as editors do.
pub(crate) struct Place {
    path: String,
    line: usize,
    /// In UTF-16 units.
    column: usize,
    text: String,
}

impl Place {
    /// `None` if the script does not have the file, as with a bundle's dependencies.
    pub(crate) fn at_offset(path: &str, offset: usize) -> Option<Self> {
        let text = source::read(path)?;
        let before = &text[..text.floor_char_boundary(offset)];
        let in_line = before.rsplit('\n').next().unwrap_or_default();
        Some(Self::new(path, &text, before.split('\n').count(), in_line.encode_utf16().count() + 1))
    }

    /// For a frame of a stack trace, whose column QuickJS counts in bytes.
    pub(crate) fn of_frame(compiled: &Compiled, line: usize, column: usize) -> Option<Self> {
        let map = compiled.map.as_ref()?;
        let line = line.checked_sub(1)?;
        let code = compiled.code.split('\n').nth(line)?;
        let before = &code[..code.floor_char_boundary(column.saturating_sub(1))];
        // A frame with no column of its own means the line's first token.
        let indentation = code.len() - code.trim_start().len();
        let column = before.encode_utf16().count().max(indentation);
        // The nearest may be on an earlier line, where two statements have one place in the source.
        let frame = (line as u32, column as u32);
        let tokens = map.get_tokens();
        let token =
            tokens.take_while(|it| (it.get_dst_line(), it.get_dst_col()) <= frame).last()?;
        let path = map.get_source(token.get_source_id()?)?;
        let line = token.get_src_line() as usize + 1;
        Some(Self::new(path, &source::read(path)?, line, token.get_src_col() as usize + 1))
    }

    fn new(path: &str, file: &str, line: usize, column: usize) -> Self {
        let text = file.split('\n').nth(line - 1).unwrap_or_default();
        Self {
            path: path.into(),
            line,
            column,
            text: text.trim().chars().take(MAX_SHOWN).collect(),
        }
    }
}

impl<'js> IntoJs<'js> for Place {
    fn into_js(self, js: &Ctx<'js>) -> rquickjs::Result<Value<'js>> {
        let place = Object::new(js.clone())?;
        place.set("path", self.path)?;
        place.set("line", self.line)?;
        place.set("column", self.column)?;
        place.set("text", self.text)?;
        Ok(place.into_value())
    }
}
