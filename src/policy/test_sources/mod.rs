//! Separates a change's tests from its code, by path and content alone. Nothing here does I/O.

pub(super) mod definitions;
mod doc_tests;
mod edited_tests;
pub(super) mod file_role;
mod inline_tests;
pub(super) mod recipes;
mod rust_items;
mod rust_lexer;
pub(super) mod settings;
#[cfg(test)]
mod tests;

pub use edited_tests::{EditedTestIndex, is_test_edited};
pub use file_role::{FileRole, classify_file};
pub use inline_tests::combine_inline_tests;

/// A file that differs between two trees. Binary or oversized content is represented by a short digest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChangedFile {
    /// The path relative to the repository root.
    pub path: String,
    /// The content before the change, or `None` if the file was added.
    pub old: Option<String>,
    /// The content after the change, or `None` if the file was deleted.
    pub new: Option<String>,
}

impl ChangedFile {
    /// Returns the content before the change, which is empty for an added file.
    pub fn get_old_text(&self) -> &str {
        self.old.as_deref().unwrap_or_default()
    }

    /// Returns the content after the change, which is empty for a deleted file.
    pub fn get_new_text(&self) -> &str {
        self.new.as_deref().unwrap_or_default()
    }
}

/// Returns whether `file` is a runner configuration that changed, or a manifest whose test settings changed.
pub fn changes_test_selection(file: &ChangedFile) -> bool {
    match classify_file(&file.path) {
        FileRole::RunnerConfig => file.old != file.new,
        FileRole::Manifest => {
            settings::extract_test_settings(&file.path, file.get_old_text())
                != settings::extract_test_settings(&file.path, file.get_new_text())
        }
        FileRole::Code | FileRole::Test => false,
    }
}

/// Returns whether the change to `file` affects a test file, inline Rust tests, doc tests or the test selection.
pub fn changes_tests(file: &ChangedFile) -> bool {
    match classify_file(&file.path) {
        FileRole::Test => true,
        FileRole::RunnerConfig | FileRole::Manifest => changes_test_selection(file),
        FileRole::Code => inline_tests::changes_inline_tests(file),
    }
}
