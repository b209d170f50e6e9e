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
    pub(super) const WITH_SDK: [Self; 3] = [Self::Rust, Self::Python, Self::Js];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
            Self::Ts => "ts",
        }
    }

    /// The language whose SDK and builder it uses.
    pub(super) fn of_sdk(self) -> Self {
        if self == Self::Ts { Self::Js } else { self }
    }

    pub(super) fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "pyproject.toml",
            Self::Js | Self::Ts => "package.json",
        }
    }

    pub(crate) fn test_command(self) -> &'static str {
        match self {
            Self::Rust => "cargo test",
            Self::Python => "pytest",
            Self::Js | Self::Ts => "node --test",
        }
    }
}
