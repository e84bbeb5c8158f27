//! Copying the files that `.worktreeinclude` names from the owner's checkout into a worktree.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::ignored::{BUILD_MARKS, OUTPUT_FOLDERS, TOOLS_FOLDERS, TOOLS_MARKS, is_compiled};
use super::{CheckoutMode, Git, Worktree};
use crate::engine::TreeId;
use crate::error::{Context, Result};
use crate::files;

/// A file of one of these types is taken for generated code, unless its path has one of `CONFIGURATION_WORDS`.
const SOURCE_EXTENSIONS: [&str; 22] = [
    "py", "pyi", "js", "mjs", "cjs", "jsx", "ts", "tsx", "rs", "go", "c", "cc", "cpp", "cu", "h", "hpp", "java", "kt",
    "cs", "rb", "jar", "wasm",
];
const CONFIGURATION_WORDS: [&str; 6] = ["conf", "setting", "local", "secret", "credential", "env"];
const ELF_MAGIC: [u8; 4] = *b"\x7fELF";
/// 1980-01-02. It is before any source file's time, and ZIP archives can still store it.
const OLD_MODIFICATION_TIME: Duration = Duration::from_secs(315_619_200);

/// The files that `.worktreeinclude` names, relative to the checkout.
#[derive(Default)]
pub struct IncludedFiles {
    pub configuration: Vec<PathBuf>,
    /// What was built from the owner's sources, and could stand in for a build of the commit under test.
    pub build_output: Vec<PathBuf>,
}

impl Git {
    /// Returns the included files of `checkout`. `tree` says which directories git tracks.
    pub fn classify_included_files(&self, checkout: &Path, tree: &TreeId) -> Result<IncludedFiles> {
        let mut output_directories = HashMap::new();
        let mut included = IncludedFiles::default();
        for path in self.included(checkout)? {
            let mut directories = path.ancestors().skip(1).filter(|directory| directory.file_name().is_some());
            let is_in_output_directory = directories.any(|directory| {
                let inspect = || self.is_output_directory(checkout, tree, directory);
                *output_directories.entry(directory.to_owned()).or_insert_with(inspect)
            });
            let is_source = path.extension().is_some_and(|found| SOURCE_EXTENSIONS.iter().any(|known| found == *known));
            let lowercase_path = path.to_string_lossy().to_lowercase();
            let is_generated_source =
                is_source && !CONFIGURATION_WORDS.iter().any(|word| lowercase_path.contains(word));
            let is_binary = is_compiled(&path) || is_elf_file(&checkout.join(&path));
            let is_env_file = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"));
            if !is_env_file && (is_in_output_directory || is_generated_source || is_binary) {
                included.build_output.push(path);
            } else {
                included.configuration.push(path);
            }
        }
        Ok(included)
    }

    fn is_output_directory(&self, checkout: &Path, tree: &TreeId, directory: &Path) -> bool {
        let has_output_name = OUTPUT_FOLDERS.iter().chain(&TOOLS_FOLDERS).any(|name| directory.ends_with(name));
        let has_marker =
            TOOLS_MARKS.iter().chain(&BUILD_MARKS).any(|name| checkout.join(directory).join(name).is_file());
        let is_tracked = || self.repository.mode(tree.as_str(), directory).is_ok_and(|mode| mode.is_some());
        (has_output_name || has_marker) && !is_tracked()
    }
}

fn is_elf_file(path: &Path) -> bool {
    let mut magic = [0; ELF_MAGIC.len()];
    let file = files::open_regular(path, rustix::fs::OFlags::empty());
    file.and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == ELF_MAGIC
}

impl Worktree {
    /// Copies what `mode` allows. For checks, the copies are dated before every source, so that make rebuilds one that
    /// has a rule.
    pub(super) fn copy_included_files(&self, checkout: &Path, tree: &TreeId, mode: CheckoutMode) -> Result<()> {
        let paths = match mode {
            CheckoutMode::Reuse => self.git.included(checkout)?,
            CheckoutMode::Warm | CheckoutMode::Clean => self.git.classify_included_files(checkout, tree)?.configuration,
        };
        for path in paths {
            files::copy_into(checkout, &self.folder, &path)?;
            let is_regular_file = files::lstat_within(&self.folder, &path).is_some_and(|metadata| metadata.is_file());
            if self.runs_checks() && is_regular_file {
                File::open(self.folder.join(&path))
                    .and_then(|copy| copy.set_modified(SystemTime::UNIX_EPOCH + OLD_MODIFICATION_TIME))
                    .cannot(format_args!("set the modification time of {}", path.display()))?;
            }
        }
        Ok(())
    }
}
