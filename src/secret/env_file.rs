//! The secrets in files such as `.env`, which jobs read though no environment holds them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use rustix::fs::OFlags;

use crate::{files, text};

const MOST_BYTES: u64 = 1 << 20;
/// A value that stands in one of these too is a placeholder.
const SAMPLES: [&str; 4] = [".env.example", ".env.sample", ".env.template", ".env.dist"];

static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r#"(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|([^\s#]\S*))"#)
});

pub fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".env") || name.ends_with(".env")
}

/// The variables of each file, as it is now.
pub fn env_files(paths: &[PathBuf]) -> Vec<BTreeMap<String, String>> {
    let own = |path: &PathBuf| {
        let samples = Vec::from_iter(SAMPLES.iter().flat_map(|name| read(&path.with_file_name(name)).into_values()));
        read(path).into_iter().filter(|(_, value)| !samples.contains(value) && !value.starts_with('$')).collect()
    };
    paths.iter().map(own).collect()
}

fn read(path: &Path) -> BTreeMap<String, String> {
    let bytes = files::open_regular(path, OFlags::empty()).and_then(|file| files::last_bytes(&file, MOST_BYTES));
    let text = text::unix_lines(&text::decode(&bytes.unwrap_or_default()));
    let setting = |found: regex::Captures| {
        let (_, [name, value]) = found.extract();
        (name.to_owned(), value.to_owned())
    };
    SETTING.captures_iter(&text).map(setting).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_without_quotes_comments_or_placeholders() {
        let folder = tempfile::tempdir().unwrap();
        let own =
            "\u{feff}A=one # c\r\nexport B = 'two 2'\r\n# C=no\r\nD=\"x\r\ny\"\r\nE=\r\nF=${A}\r\nG=change-me\r\n";
        std::fs::write(folder.path().join(".env"), own).unwrap();
        std::fs::write(folder.path().join(".env.example"), "G=change-me").unwrap();
        let found = env_files(&[folder.path().join(".env")]);
        let found = Vec::from_iter(found[0].iter().map(|(name, value)| (name.as_str(), value.as_str())));
        assert_eq!(found, [("A", "one"), ("B", "two 2"), ("D", "x\ny")]);
    }
}
