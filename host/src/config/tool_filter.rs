//! [`ToolFilter`]: the tools that an editor's file leaves a server with.

use wildmatch::WildMatch;

/// A tool is usable only if every gate lets it through. With no gates, all are.
#[derive(Clone, Debug, Default)]
pub(crate) struct ToolFilter {
    gates: Vec<Gate>,
}

/// One list of a file. The last rule that matches a tool decides.
#[derive(Clone, Debug)]
struct Gate {
    rules: Vec<(Pattern, Verdict)>,
    otherwise: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Allow,
    Deny,
}

impl Verdict {
    pub(super) fn allow_if(is_allowed: bool) -> Self {
        if is_allowed { Self::Allow } else { Self::Deny }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Pattern {
    Exact(String),
    /// With `*` and `?`.
    Glob(WildMatch),
    /// A glob over the name that an editor shows its model: a prefix for the server, then the tool.
    Qualified {
        prefix: String,
        glob: WildMatch,
    },
}

impl Pattern {
    pub(super) fn exact(name: &str) -> Self {
        Self::Exact(name.to_owned())
    }

    pub(super) fn glob(pattern: &str) -> Self {
        Self::Glob(WildMatch::new(pattern))
    }

    pub(super) fn qualified(prefix: &str, pattern: &str) -> Self {
        Self::Qualified { prefix: prefix.to_owned(), glob: WildMatch::new(&for_model(pattern)) }
    }

    pub(super) fn matches(&self, tool: &str) -> bool {
        match self {
            Self::Exact(name) => name == tool,
            Self::Glob(glob) => glob.matches(tool),
            Self::Qualified { prefix, glob } => {
                glob.matches(&for_model(&format!("{prefix}{tool}")))
            }
        }
    }
}

/// Editors put `_` for what models' APIs do not take in a tool's name. Wildcards stay.
fn for_model(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-*?".contains(c), "_")
}

impl ToolFilter {
    pub(crate) fn allows(&self, tool: &str) -> bool {
        self.gates.iter().all(|gate| {
            let last_match = gate.rules.iter().rfind(|(pattern, _)| pattern.matches(tool));
            last_match.map_or(gate.otherwise, |(_, verdict)| *verdict) == Verdict::Allow
        })
    }

    pub(super) fn keep_only(&mut self, patterns: impl IntoIterator<Item = Pattern>) {
        self.apply(patterns.into_iter().map(|pattern| (pattern, Verdict::Allow)), Verdict::Deny);
    }

    pub(super) fn remove(&mut self, patterns: impl IntoIterator<Item = Pattern>) {
        self.apply(patterns.into_iter().map(|pattern| (pattern, Verdict::Deny)), Verdict::Allow);
    }

    /// The last rule that matches a tool decides, and `otherwise` where none does.
    pub(super) fn apply(
        &mut self,
        rules: impl IntoIterator<Item = (Pattern, Verdict)>,
        otherwise: Verdict,
    ) {
        let rules: Vec<_> = rules.into_iter().collect();
        if !rules.is_empty() || otherwise == Verdict::Deny {
            self.gates.push(Gate { rules, otherwise });
        }
    }
}
