//! [`Problem`].

use oxc::diagnostics::OxcDiagnostic;

/// Why a file does not compile.
pub(crate) struct Problem {
    pub message: String,
    /// In bytes, from the start of the file.
    pub offset: usize,
}

impl Problem {
    pub(crate) fn new(message: &str, offset: usize) -> Self {
        Self { message: message.into(), offset }
    }
}

impl From<&OxcDiagnostic> for Problem {
    fn from(error: &OxcDiagnostic) -> Self {
        // The earlier labels show a first declaration, or an opening bracket.
        let offset = error.labels.iter().map(|label| label.offset()).max().unwrap_or(0);
        Self::new(&error.message, offset as usize)
    }
}
