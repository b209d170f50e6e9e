//! The languages that packs are written in.

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Language {
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
    #[value(alias = "typescript")]
    Ts,
}

impl Language {
    /// Those with an SDK of their own.
    pub(super) const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::Js];

    pub(super) fn name(self) -> &'static str {
        ["rust", "python", "js", "ts"][self as usize]
    }

    /// The language whose SDK and builder it uses.
    pub(super) fn of_sdk(self) -> Self {
        if self == Self::Ts { Self::Js } else { self }
    }

    pub(super) fn manifest(self) -> &'static str {
        ["Cargo.toml", "pyproject.toml", "package.json"][self.of_sdk() as usize]
    }

    pub(crate) fn test_command(self) -> &'static str {
        ["cargo test", "pytest", "node --test"][self.of_sdk() as usize]
    }
}
