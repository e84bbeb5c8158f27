//! One spec, before it is set beside the others.

use std::path::Path;

use super::fields::Fields;
use super::{Spec, Status, ids};
use crate::engine::TaskId;
use crate::plan::document::Document;
use crate::plan::slug::slug;
use crate::plan::source::{MAX_BYTES, TOO_LARGE};
use crate::plan::tasks;
use crate::text;

/// This much of a spec that is too large is read, since it may be done, and others may depend on it.
const HEAD_BYTES: usize = 1 << 14;

pub struct Read {
    pub spec: Spec,
    pub has_status: bool,
    pub dependency_lines: Vec<String>,
    pub obstacle: Option<String>,
}

impl Read {
    /// `None` for a file that is no spec, by its name.
    pub fn of(path: &str, bytes: &[u8]) -> Option<Self> {
        let stem = Path::new(path).file_stem()?.to_str()?;
        let name = ids::numbered(stem).unwrap_or(stem);
        if !Path::new(path).extension()?.eq_ignore_ascii_case("md") || is_about_specs(stem) {
            return None;
        }
        let too_large = bytes.len() > MAX_BYTES;
        let document = Document::new(bytes[..if too_large { HEAD_BYTES } else { bytes.len() }].to_vec());
        let fields = Fields::of(&document);
        let (status, scope, id) = (fields.status(), fields.scope().transpose(), tasks::id(name, &[]));
        let (dependencies, garbled) = (fields.dependencies(), text::garbled_line(&document.saved.bytes));
        let obstacle = match (&status, &id, &scope) {
            _ if too_large => Some(format!("it {TOO_LARGE}")),
            _ if let Some(line) = garbled => {
                Some(format!("its line {line} is not UTF-8 text, or holds a NUL; save it as UTF-8"))
            }
            (None, ..) => Some("it has no Status line; add `**Status:** open`".into()),
            (Some(Status::Other(written)), ..) => Some(format!("its status `{written}` is neither open nor done")),
            (_, Err(error), _) => Some(format!("{}; rename the file", error.message)),
            (.., Err(error)) => Some(format!("its Write scope cannot be used: {}", error.message)),
            _ => dependencies.as_ref().err().map(|error| error.message.clone()),
        };
        let id = id.unwrap_or_else(|_| TaskId::new(format!("spec-{}", slug(name)).trim_end_matches('-')));
        let title = fields.title().map(|title| without_id(&title, name)).filter(|title| !title.is_empty());
        let spec = Spec {
            id,
            path: path.to_owned(),
            title: title.unwrap_or_else(|| text::one_line(stem, 200)),
            status: status.clone().unwrap_or(Status::Other(String::new())),
            depends: Vec::new(),
            files: fields.files(),
            scope: scope.unwrap_or_default(),
            text: if too_large { String::new() } else { text::unix_lines(&text::decode(bytes)) },
        };
        Some(Self { spec, has_status: status.is_some(), dependency_lines: dependencies.unwrap_or_default(), obstacle })
    }
}

/// `README`, `_draft`, `spec-template` and `0000-template`, but not `pkg12-template-engine`.
fn is_about_specs(stem: &str) -> bool {
    let number = ids::numbered(stem);
    let rest = stem[number.map_or(0, str::len)..].to_lowercase();
    let words = Vec::from_iter(rest.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
    stem.starts_with(['.', '_'])
        || match words[..] {
            ["template"] | ["spec" | "package" | "pkg" | "task" | "feature", "template"] => true,
            ["readme"] | ["readme", _] | ["index"] | ["template", "spec" | "package"] => number.is_none(),
            _ => false,
        }
}

fn without_id(title: &str, id: &str) -> String {
    let rest = title.get(..id.len()).filter(|start| start.eq_ignore_ascii_case(id)).map(|_| &title[id.len()..]);
    let rest = rest.filter(|rest| rest.trim_start().starts_with(['—', '–', '-', ':', '·']));
    rest.map_or(title, |rest| rest.trim_start_matches([' ', '—', '–', '-', ':', '·'])).to_owned()
}
