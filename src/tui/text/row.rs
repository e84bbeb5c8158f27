//! One row of the screen. All text reaches the frame through `put`, which lets no control character by.

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use regex::bytes::Regex;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::DIM;
use crate::text;

/// kitty draws an image in place of the first, and terminals disagree on the width of the second.
const UNRULY: [char; 2] = ['\u{10eeee}', char::REPLACEMENT_CHARACTER];
const LONGEST_CELL: usize = 12;

pub(super) type Glyph = (char, Style);

fn width(c: char) -> usize {
    c.width().unwrap_or(1)
}

/// Draws `line` on the first row of `area`, without its first `skip` columns. `…` marks a cut.
pub fn put(buffer: &mut Buffer, area: Rect, line: &Line, skip: usize) {
    if area.is_empty() {
        return;
    }
    let (start, room) = (buffer.index_of(area.x, area.y), usize::from(area.width));
    let cells = &mut buffer.content[start..start + room];
    let (mut column, mut last) = (0, None);
    for span in &line.spans {
        let style = line.style.patch(span.style);
        let mut blank = Cell::EMPTY;
        blank.set_style(style);
        for c in span.content.chars() {
            // Nearly all that is drawn takes this way.
            if let (' '..='~', Some(at)) = (c, usize::checked_sub(column, skip).filter(|at| *at < room)) {
                cells[at] = blank.clone();
                cells[at].set_char(c);
                (column, last) = (column + 1, Some(at));
                continue;
            }
            let c = if text::is_control(c) || UNRULY.contains(&c) || width(c) > 2 { '?' } else { c };
            let at = usize::checked_sub(column, skip);
            column += width(c);
            match (at, last) {
                // Terminals disagree on the width of joined emoji, so only accents are kept.
                (_, Some(last)) if matches!(c, '\u{300}'..='\u{1dff}') && width(c) == 0 => {
                    let cell: &mut Cell = &mut cells[last];
                    let joined = format!("{}{c}", cell.symbol());
                    if joined.len() <= LONGEST_CELL && joined.width() == cell.symbol().width() {
                        cell.set_symbol(&joined);
                    }
                }
                (None, _) => {}
                _ if width(c) == 0 => {}
                (Some(at), _) if at + width(c) > room => {
                    cells[if at < room { at } else { last.unwrap_or(room - 1) }].set_char('…');
                    return;
                }
                (Some(at), _) => {
                    cells[at..at + width(c)].iter_mut().for_each(|cell| cell.reset());
                    cells[at].set_char(c).set_style(style);
                    last = Some(at);
                }
            }
        }
    }
}

fn glyphs(line: &Line) -> Vec<Glyph> {
    line.spans.iter().flat_map(|span| span.content.chars().map(|c| (c, line.style.patch(span.style)))).collect()
}

pub(super) fn join(glyphs: &[Glyph]) -> Line<'static> {
    let span = |run: &[Glyph]| Span::styled(run.iter().map(|glyph| glyph.0).collect::<String>(), run[0].1);
    glyphs.chunk_by(|a, b| a.1 == b.1).map(span).collect()
}

pub(super) fn highlight(line: Line<'static>, pattern: &Regex) -> Line<'static> {
    let text = line.to_string();
    if !pattern.is_match(text.as_bytes()) {
        return line;
    }
    let (mut glyphs, mut found) = (glyphs(&line), pattern.find_iter(text.as_bytes()).peekable());
    for ((offset, _), glyph) in text.char_indices().zip(&mut glyphs) {
        while found.next_if(|found| found.end() <= offset).is_some() {}
        if found.peek().is_some_and(|found| found.start() <= offset) {
            glyph.1 = glyph.1.add_modifier(Modifier::REVERSED);
        }
    }
    join(&glyphs)
}

/// At least one row. Later rows keep the line's indent and its bar, so that quoted text never starts a row, and hang
/// clear of a mark, a time or a field's name.
pub fn wrap(line: Line<'static>, room: usize) -> Vec<Line<'static>> {
    let columns =
        |span: &Span| if span.content.is_ascii() { span.content.len() } else { span.content.chars().map(width).sum() };
    if line.spans.iter().map(columns).sum::<usize>() <= room {
        return vec![line];
    }
    let glyphs = glyphs(&line);
    let indent = glyphs.iter().take(room / 3).take_while(|glyph| matches!(glyph.0, ' ' | '│' | '✓' | '✗' | '!'));
    let margin: Vec<Glyph> = match &line.spans[..] {
        [label, _, ..] if label.style == DIM && columns(label) <= room / 2 => vec![(' ', Style::new()); columns(label)],
        _ => indent.map(|&(c, style)| (if c == '│' { c } else { ' ' }, style)).collect(),
    };
    let (mut rows, mut rest) = (Vec::new(), &glyphs[..]);
    while !rest.is_empty() {
        let indent = if rows.is_empty() { &[] } else { &margin[..] };
        let mut used = indent.len();
        let fits = rest.iter().take_while(|glyph| {
            used += width(glyph.0);
            used <= room
        });
        let fit = fits.count().max(1);
        let space = rest[..fit].iter().rposition(|glyph| glyph.0 == ' ');
        let end = space.filter(|at| fit < rest.len() && *at >= fit * 2 / 3).map_or(fit, |at| at + 1);
        rows.push(join(&[indent, &rest[..end]].concat()));
        rest = &rest[end..];
    }
    rows
}
