//! Reads what an edit of a spec's Status line says about the work.

use super::Status;
use super::fields::Fields;
use crate::plan::document::Document;
use crate::plan::slug::fold;
use crate::text;

/// A Status with one of these words is incomplete whatever its first word is: `done, except stage 2`.
const INCOMPLETE_WORDS: &[&str] = &[
    "blocked",
    "except",
    "incomplete",
    "not",
    "only",
    "open",
    "partial",
    "partially",
    "partly",
    "remaining",
    "remains",
    "todo",
    "wip",
];
/// These do not make a spec done when it is planned, but a worker that writes one claims to have finished.
const FINISHED_WORDS: &[&str] = &["closed", "fixed", "resolved", "review", "verified"];
const MAX_STATUS_LENGTH: usize = 200;

/// Returns the Status of the spec `after`, if it differs from that of `before` and says that work remains.
pub fn find_incomplete_status_edit(before: &[u8], after: &[u8]) -> Option<String> {
    let document = Document::new(after.to_vec());
    let fields = Fields::of(&document);
    let words = split_words(fields.get_status_value()?);
    let written_status = &document.prose[fields.status_place()?];
    let previous_document = Document::new(before.to_vec());
    let previous_words = Fields::of(&previous_document).get_status_value().map(split_words);
    let is_edited = previous_words != Some(words);
    (is_edited && is_incomplete(&fields)).then(|| text::one_line(written_status, MAX_STATUS_LENGTH))
}

/// Returns the text of a spec without the line that holds its Status.
pub fn remove_status_line(bytes: &[u8]) -> String {
    let document = Document::new(bytes.to_vec());
    let spec_text = &document.saved.text;
    let Some(range) = Fields::of(&document).status_place() else { return spec_text.clone() };
    let line_start = spec_text[..range.start].rfind('\n').map_or(0, |index| index + 1);
    let line_end = spec_text[range.end..].find('\n').map_or(spec_text.len(), |index| range.end + index + 1);
    [&spec_text[..line_start], &spec_text[line_end..]].concat()
}

/// Returns whether the Status says that work remains. A bare `open` does not: it is what a worker starts from.
pub(super) fn is_incomplete(fields: &Fields) -> bool {
    let words = fields.get_status_value().map(split_words).unwrap_or_default();
    let contains_any = |listed_words: &[&str]| words.iter().any(|word| listed_words.contains(&word.as_str()));
    match fields.status() {
        None => false,
        Some(Status::Open) => words.len() > 1,
        Some(Status::Done) => contains_any(INCOMPLETE_WORDS),
        Some(Status::Other(_)) => contains_any(INCOMPLETE_WORDS) || !contains_any(FINISHED_WORDS),
    }
}

fn split_words(value: &str) -> Vec<String> {
    let folded = fold(value);
    let words = folded.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::{find_incomplete_status_edit, remove_status_line};
    use crate::plan::spec::with_status;

    fn create_spec(status: &str) -> Vec<u8> {
        format!("# Title\r\n\r\n**Status:** {status}\r\n\r\nBody.\r\n").into_bytes()
    }

    #[test]
    fn status_edit_that_says_work_remains_is_incomplete() {
        let statuses = [
            "partial",
            "In Progress",
            "🚧 WIP",
            "blocked on the schema",
            "yarım",
            "open (stage 1 is done)",
            "implemented, stage 1 only",
            "~~open~~ stage 1 of 2",
            "not ready for review",
        ];
        for status in statuses {
            let found = find_incomplete_status_edit(&create_spec("open"), &create_spec(status));
            assert_eq!(found.as_deref(), Some(status));
        }
    }

    #[test]
    fn unchanged_reformatted_or_finished_status_is_not_incomplete() {
        let edits = [
            ("open", "done"),
            ("open", "✅ Implemented (PR 12)"),
            ("open", "~~open~~ done"),
            ("open", "ready for review"),
            ("open", "**Open**"),
            ("open, needs a GPU", "open, needs a GPU"),
            ("partial", "partial"),
            ("partial", "open"),
        ];
        for (before, after) in edits {
            assert_eq!(find_incomplete_status_edit(&create_spec(before), &create_spec(after)), None, "{after}");
        }
    }

    #[test]
    fn remove_status_line_keeps_every_other_line() {
        assert_eq!(remove_status_line(&create_spec("partial")), "# Title\r\n\r\n\r\nBody.\r\n");
    }

    #[test]
    fn with_status_replaces_the_whole_of_an_incomplete_status() {
        for status in ["in progress", "**partial**, stage 2 is open", "done, except stage 2"] {
            assert_eq!(with_status(&create_spec(status), "done"), Some(create_spec("done")), "{status}");
        }
        assert_eq!(with_status(&create_spec("open, needs a GPU"), "done"), Some(create_spec("done, needs a GPU")));
    }
}
