//! Keeping a job's imports within its worktree. A search path or an editable install that leads to the owner's
//! checkout would have the checks pass on code that is not the code under test.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Variables;
use crate::files;

const SEARCH_PATHS: [&str; 4] = ["PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB"];

/// Puts the worktree's own folder ahead of each folder of the checkout that is searched.
pub(super) fn redirect(variables: &mut Variables, checkout: &Path, worktree: &Path) {
    let is_python = ["pyproject.toml", "setup.py"].iter().any(|name| worktree.join(name).exists());
    for name in SEARCH_PATHS {
        let named = Vec::from_iter(variables.get(name).into_iter().flat_map(std::env::split_paths));
        let installed = if name == "PYTHONPATH" && is_python { editable(variables, checkout) } else { Vec::new() };
        let own = |folder: &PathBuf| Some(worktree.join(folder.canonicalize().ok()?.strip_prefix(checkout).ok()?));
        let own = named.iter().filter(|folder| folder.is_absolute()).chain(&installed).filter_map(own);
        let own = Vec::from_iter(own.filter(|folder| folder.is_dir()));
        if let (false, Ok(joined)) = (own.is_empty(), std::env::join_paths(own.iter().chain(&named))) {
            variables.insert(name.to_owned(), joined.to_string_lossy().into_owned());
        }
    }
}

/// The folders that editable installs import from, for every Python that a command is likely to name.
fn editable(variables: &Variables, checkout: &Path) -> Vec<PathBuf> {
    let within = |folder: &Path| files::entries(folder).map(|entry| entry.path());
    let programs = variables.get("PATH").into_iter().flat_map(std::env::split_paths);
    let user = variables.get("HOME").map(|home| Path::new(home).join(".local"));
    let prefixes = programs.filter_map(|bin| Some(bin.parent()?.to_owned())).chain(user);
    let prefixes = BTreeSet::from_iter(prefixes.chain([".venv", "venv"].map(|name| checkout.join(name))));
    let is_named = |path: &PathBuf, start| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(start));
    let versions = prefixes.iter().flat_map(|prefix| within(&prefix.join("lib"))).filter(|it| is_named(it, b"python"));
    let sites = versions.flat_map(|version| ["site-packages", "dist-packages"].map(|name| version.join(name)));
    let mut folders = Vec::new();
    for file in sites.flat_map(|site| within(&site)) {
        let text = || std::fs::read_to_string(&file).unwrap_or_default();
        if file.extension().is_some_and(|kind| kind == "pth") {
            folders.extend(text().lines().map(PathBuf::from));
        } else if is_named(&file, b"__editable__") {
            // setuptools maps each package's name to its own folder.
            let text = text();
            let mapped = text.lines().filter(|line| line.starts_with("MAPPING")).flat_map(|line| line.split('\''));
            folders.extend(mapped.filter_map(|package| Some(Path::new(package).parent()?.to_owned())));
        }
    }
    folders.retain(|folder| folder.is_absolute());
    folders
}
