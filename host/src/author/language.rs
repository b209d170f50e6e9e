//! The languages that packs are written in.

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Language {
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "py")]
    Python,
    /// JavaScript, whose packs may be written in TypeScript too
    #[value(aliases = ["javascript", "ts", "typescript"])]
    Js,
}

impl Language {
    pub(super) const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::Js];

    pub(super) fn name(self) -> &'static str {
        ["rust", "python", "js"][self as usize]
    }

    pub(super) fn manifest(self) -> &'static str {
        ["Cargo.toml", "pyproject.toml", "package.json"][self as usize]
    }

    pub(crate) fn test_command(self) -> &'static str {
        ["cargo test", "pytest", "node --test"][self as usize]
    }
}
