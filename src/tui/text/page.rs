//! A report's page as styled lines.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::standup::{Block, Page, Tone};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();

/// Only the terminal's own palette, which suits its background. Its yellow is left out: on white it cannot be read.
pub fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Good => Style::new().green(),
        Tone::Warning => Style::new().magenta(),
        Tone::Bad => Style::new().red(),
    }
}

/// Images are left out, since they are drawn apart.
pub fn lines(page: &Page) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for block in &page.0 {
        if matches!(block, Block::Heading(_)) && !lines.is_empty() {
            lines.push(Line::default());
        }
        for (index, text) in block.lines().into_iter().enumerate() {
            let text = text.replace('\t', "    ");
            lines.push(match (block, index) {
                (Block::Image { .. }, _) => continue,
                (Block::Heading(_), _) => Line::styled(format!(" {text}"), BOLD),
                (Block::Line(tone, _), 0) => Line::styled(text, style(*tone)),
                (Block::Field(name, _), 0) => parts(&text, 3 + name.len().max(10), [DIM, Style::new()]),
                (Block::Table(_), 0) => Line::styled(text, DIM),
                (Block::Next(..), _) => parts(&text, text.rfind("   # ").unwrap_or(text.len()), [BOLD, DIM]),
                _ => Line::raw(text),
            });
        }
    }
    lines
}

fn parts(text: &str, at: usize, [first, second]: [Style; 2]) -> Line<'static> {
    let (head, rest) = text.split_at_checked(at).unwrap_or((text, ""));
    Line::from(vec![Span::styled(head.to_owned(), first), Span::styled(rest.to_owned(), second)])
}
