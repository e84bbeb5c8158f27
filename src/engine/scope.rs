//! Sets of paths in the repository: a task's write scope, the protected files, documentation.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

/// Folders, files and globs, relative to the repository's root. `*` stays within a folder and `**` crosses them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Scope {
    patterns: Vec<String>,
    #[serde(skip)]
    globs: Globs,
}

/// Compiled on first use, since most readers of a journal never match a path.
#[derive(Clone, Default)]
struct Globs(std::sync::OnceLock<GlobSet>);

impl std::fmt::Debug for Globs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl Scope {
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// A pattern holds what it names and all that is under it. It is tried as a plain name too, since folders such as
    /// `app/[id]` look like globs.
    pub fn contains(&self, path: &str) -> bool {
        let globs = self.globs.0.get_or_init(|| compile(&self.patterns).unwrap_or_default());
        let named = |path: &str| self.names().any(|name| name == path || name == ".") || globs.is_match(path);
        named(path) || path.match_indices('/').any(|(end, _)| named(&path[..end]))
    }

    /// False for globs so intricate that `contains` could not use them.
    pub fn compiles(&self) -> bool {
        compile(&self.patterns).is_ok()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().map(|pattern| pattern.trim_end_matches('/'))
    }
}

fn glob(pattern: &str) -> Result<globset::Glob, globset::Error> {
    GlobBuilder::new(pattern.trim_end_matches('/')).literal_separator(true).build()
}

fn compile(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(glob(pattern)?);
    }
    set.build()
}

impl TryFrom<Vec<String>> for Scope {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        patterns.iter().try_for_each(|pattern| glob(pattern).map(drop))?;
        Ok(Self { patterns, globs: Globs::default() })
    }
}

impl From<Scope> for Vec<String> {
    fn from(scope: Scope) -> Self {
        scope.patterns
    }
}

impl PartialEq for Scope {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

/// Files that are never committed. As in `.gitignore`, a pattern without a slash matches at any depth.
pub struct Protected {
    listed: Scope,
    exempt: Scope,
}

const BUILT_IN: &[&str] = &[
    "/takim.toml",
    ".env*",
    "*.pkl",
    "*.db",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
    "*.jks",
    "*.keystore",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    ".netrc",
    ".git-credentials",
];

impl Protected {
    pub fn new(patterns: &[String]) -> Result<Self, globset::Error> {
        let anchored = |pattern: &str| match pattern.strip_prefix('/') {
            Some(from_root) => from_root.to_owned(),
            None if pattern.trim_end_matches('/').contains('/') => pattern.to_owned(),
            None => format!("**/{pattern}"),
        };
        let (mut listed, mut exempt) = (Vec::new(), Vec::new());
        for pattern in BUILT_IN.iter().copied().chain(patterns.iter().map(String::as_str)) {
            match pattern.strip_prefix('!') {
                Some(pattern) => exempt.push(anchored(pattern)),
                None => listed.push(anchored(pattern)),
            }
        }
        Ok(Self { listed: listed.try_into()?, exempt: exempt.try_into()? })
    }

    pub fn contains(&self, path: &str) -> bool {
        self.listed.contains(path) && !self.exempts(path) && path.rsplit('/').next() != Some(".env.example")
    }

    pub fn compiles(&self) -> bool {
        self.listed.compiles() && self.exempt.compiles()
    }

    /// Whether the owner took `path` off the list and out of the secret scan.
    pub fn exempts(&self, path: &str) -> bool {
        self.exempt.contains(path)
    }
}

pub fn is_documentation(path: &str) -> bool {
    path.ends_with(".md") || path.ends_with(".rst") || path == "agent-log.html"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(patterns: &[&str]) -> Vec<String> {
        patterns.iter().map(|pattern| pattern.to_string()).collect()
    }

    #[test]
    fn a_scope_holds_whole_names_only() {
        let scope = Scope::try_from(strings(&["src/a", "docs/", "tests/*.rs", "app/[id]"])).unwrap();
        for path in ["src/a", "src/a/b.rs", "docs/x/y.md", "tests/t.rs", "app/[id]/page.tsx"] {
            assert!(scope.contains(path), "{path}");
        }
        for path in ["src/ab", "src", "docs.md", "tests/deep/t.rs", "x/src/a"] {
            assert!(!scope.contains(path), "{path}");
        }
    }

    #[test]
    fn protected_files_are_found_at_any_depth_unless_exempt() {
        let protected = Protected::new(&strings(&["*.onnx", "!tests/data/"])).unwrap();
        for path in ["takim.toml", "a/.env", ".env.local", "m/x.onnx", "keys/id_rsa", "a.db"] {
            assert!(protected.contains(path), "{path}");
        }
        for path in ["examples/takim.toml", "a/.env.example", "tests/data/a.db", "id_rsa.pub"] {
            assert!(!protected.contains(path), "{path}");
        }
        assert!(!protected.exempts(".env.example"));
    }
}
