//! [`HostKind`].

/// What kind of process a host is. A run is resumed only by the kind that started it, since
/// another kind may have other servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HostKind {
    /// It resumes its runs by itself, and those of other services on the same store.
    Service,
    CommandLine,
    Library,
}

impl HostKind {
    /// What the store's `origin` column holds.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Service => "service",
            Self::CommandLine => "command line",
            Self::Library => "library",
        }
    }
}
