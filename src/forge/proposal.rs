//! A pull request's text, in which nothing that an agent wrote can mention a person, close an issue or be markup.

use crate::engine::digest;
use crate::secret::Mask;
use crate::standup::{self, Page};
use crate::text;

/// GitHub takes 65,536 characters, and the fences round a text of nothing but backticks make it three times as long.
const LONGEST_EVIDENCE: usize = 20_000;
const LONGEST_TITLE: usize = 100;

#[derive(PartialEq)]
pub struct Proposal {
    pub title: String,
    pub body: String,
    pub base: String,
}

impl Proposal {
    pub fn new(title: &str, evidence: &Page, base: &str, mask: &Mask) -> Self {
        let evidence = text::shorten(&mask.apply_with_shapes(&evidence.to_text()), LONGEST_EVIDENCE);
        Self {
            title: unlinked(&text::one_line(&mask.apply_with_shapes(title), LONGEST_TITLE)).replace('`', "'"),
            body: format!("The evidence that takim recorded:\n\n{}\n", unlinked(&standup::fenced("text", &evidence))),
            base: base.to_owned(),
        }
    }

    pub fn digest(&self) -> String {
        digest([&*self.base, &self.title, &self.body].join("\0").as_bytes())
    }
}

/// A fence is not enough: a title has none, and a squash merge can copy the body into a commit message. So each
/// `@name`, `#1`, `GH-1` and `issues/1` is parted by a space of no width.
fn unlinked(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        let ends_with = |end: &str| {
            out.get(out.len().saturating_sub(end.len())..).is_some_and(|last| last.eq_ignore_ascii_case(end))
        };
        let is_number = c.is_ascii_digit() && ["#", "gh-", "issues/", "pull/"].into_iter().any(ends_with);
        if is_number || (c.is_alphanumeric() && ends_with("@")) {
            out.push('\u{200b}');
        }
        out.push(c);
    }
    out
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn promise_10_a_pull_request_holds_no_mention_reference_markup_or_secret() {
        let token = format!("ghp_{}", "a1".repeat(18));
        let said = format!("@ann fixes #12, Gh-3, https://h/o/r/issues/4 {token} hunter2-hunter2\n```\n<img src=x>");
        let mut page = Page::default();
        page.quote(&said);
        page.quote(&"`".repeat(100_000));
        let mask = Mask::of(&[("MY_TOKEN".into(), "hunter2-hunter2".into())].into());
        let Proposal { title, body, .. } = Proposal::new(&said, &page, "main", &mask);
        for live in ["@ann", "#12", "Gh-3", "issues/4", "ghp_", "hunter2"] {
            assert!(!title.contains(live) && !body.contains(live), "{live}");
        }
        assert!(body.replace('\u{200b}', "").contains("@ann fixes #12") && body.chars().count() < 65_536);
        let parts: Vec<Event> =
            Parser::new_ext(&body, Options::all()).filter(|it| !matches!(it, Event::Text(_) | Event::End(_))).collect();
        assert!(matches!(parts[..], [Event::Start(Tag::Paragraph), Event::Start(Tag::CodeBlock(_))]), "{parts:?}");
    }
}
