//! The shape that `docs/architecture.md` describes.

use std::path::{Path, PathBuf};

use regex::Regex;

const LAYERS: [&[&str]; 13] = [
    &["cli"],
    &["tui"],
    &["supervisor"],
    &["forge"],
    &["standup"],
    &["plan"],
    &["job"],
    &["agent"],
    &["git", "gpu", "visual", "journal"],
    &["platform"],
    &["policy", "home", "process", "secret"],
    &["engine"],
    &["files", "text", "error"],
];

/// Each file under `src`, with its top module and its code less its tests.
fn sources() -> Vec<(PathBuf, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let source = |path: PathBuf| {
        let top = Path::new(path.strip_prefix(&root).unwrap().iter().next().unwrap()).file_stem().unwrap();
        let code = std::fs::read_to_string(&path).unwrap();
        (
            path.clone(),
            top.to_str().unwrap().to_owned(),
            code.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned(),
        )
    };
    let is_product =
        |path: &PathBuf| !path.strip_prefix(&root).unwrap().iter().any(|part| part == "tests" || part == "tests.rs");
    takim::files::walk(&root)
        .into_iter()
        .filter(is_product)
        .map(source)
        .filter(|(_, top, _)| top != "lib" && top != "main")
        .collect()
}

#[test]
fn imports_point_down() {
    let depth = |module: &str| {
        LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("{module} has no layer"))
    };
    let import = Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap();
    for (path, top, code) in sources() {
        for found in import.captures_iter(&code) {
            for module in found[1]
                .split(['{', '}', ','])
                .filter_map(|name| name.trim().split("::").next())
                .filter(|name| !name.is_empty())
            {
                assert!(depth(module) >= depth(&top), "{} imports {module}", path.display());
            }
        }
    }
}

#[test]
fn the_engine_does_no_io_and_reads_no_clock() {
    let outside = Regex::new(
        r"std::(fs|io|env|net|process|thread)\b|::now\(|\b(tokio|rustix|git2|fastrand|files|tracing)::|TimeZone",
    )
    .unwrap();
    let engine: Vec<_> = sources().into_iter().filter(|(_, top, _)| top == "engine").collect();
    assert!(engine.len() > 10);
    for (path, _, code) in engine {
        assert_eq!(outside.find(&code).map(|found| found.as_str()), None, "in {}", path.display());
    }
}
