//! Decoding, scaling and encoding, which are too slow for the console's own thread.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use image::DynamicImage;
use image::imageops::FilterType;
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::widgets::Widget;
use ratatui_image::Image;
use ratatui_image::protocol::Protocol;
use ratatui_image::protocol::{halfblocks::Halfblocks, iterm2::Iterm2, kitty::Kitty, sixel::Sixel};

use super::{Display, Graphics, Painted, Painting, Picture};
use crate::error::{Context, Result};
use crate::visual;

/// A render's three images, so that flipping and zooming decode nothing.
const MOST_KEPT: usize = 3;
/// tmux drops an escape sequence of over a megabyte.
const TMUX_BYTES: usize = 1_000_000;
/// xterm's defaults: it drops a longer sixel image, and cuts a larger one.
const SIXEL_BYTES: usize = 590_000;
const SIXEL_SIDE: u16 = 1000;
/// About what a half-block with its two colours takes.
const BLOCK_BYTES: usize = 38;

#[derive(Default)]
pub struct Painter {
    decoded: VecDeque<(PathBuf, DynamicImage)>,
}

impl Painter {
    /// `slot` is the picture's place among those shown. kitty keeps one image for each, and drops the one before.
    pub fn paint(&mut self, picture: &Picture, slot: usize, display: Display, link_bytes: usize) -> Painted {
        let image = self.decode(&picture.path)?;
        let (mut room, mut is_reduced) = (picture.area.as_size(), false);
        let most_bytes = match display.graphics {
            Graphics::Sixel => {
                room.width = room.width.min(SIXEL_SIDE / display.cell.0);
                room.height = room.height.min(SIXEL_SIDE / display.cell.1);
                SIXEL_BYTES
            }
            Graphics::Iterm2 if display.tmux => TMUX_BYTES,
            _ => usize::MAX,
        };
        loop {
            let (part, size) = fit(image, picture, room, display);
            let id = std::process::id() % (1 << 22) * 4 + slot as u32 + 1;
            let protocol = match display.graphics {
                Graphics::Kitty => {
                    Kitty::new(part, size, id, display.tmux, display.compress, false).map(Protocol::Kitty)
                }
                Graphics::Sixel => Sixel::new(part, size, display.tmux).map(Protocol::Sixel),
                Graphics::Iterm2 => Iterm2::new(part, size, display.tmux).map(Protocol::ITerm2),
                Graphics::Blocks | Graphics::Auto => Halfblocks::new(part, size).map(Protocol::Halfblocks),
            };
            let area = Rect::from((picture.area.as_position(), size));
            let mut cells = Buffer::empty(area);
            Image::new(&protocol.cannot("encode the image")?).render(area, &mut cells);
            let bytes = match display.graphics {
                Graphics::Blocks | Graphics::Auto => cells.content.len() * BLOCK_BYTES,
                _ => cells.content[0].symbol().len(),
            };
            let excess = bytes as f32 / most_bytes.min(link_bytes) as f32;
            if excess <= 1.0 || cells.content.len() == 1 {
                return Ok(Painting { cells, is_reduced });
            }
            is_reduced = link_bytes < most_bytes;
            let shrunk = |cells: u16| (f32::from(cells) * 0.95 / excess.sqrt()) as u16;
            room = Size::new(shrunk(size.width), shrunk(size.height));
        }
    }

    fn decode(&mut self, path: &Path) -> Result<&DynamicImage> {
        if let Some(kept) = self.decoded.iter().position(|(kept, _)| kept == path) {
            return Ok(&self.decoded[kept].1);
        }
        self.decoded.truncate(MOST_KEPT - 1);
        self.decoded.push_front((path.to_owned(), visual::open_for_screen(path)?));
        Ok(&self.decoded[0].1)
    }
}

/// The part that is looked at, scaled to whole cells.
fn fit(image: &DynamicImage, picture: &Picture, room: Size, display: Display) -> (DynamicImage, Size) {
    let (cell_width, cell_height) = (f32::from(display.cell.0), f32::from(display.cell.1));
    let (width, height) = (image.width() as f32, image.height() as f32);
    let (room_width, room_height) = (f32::from(room.width) * cell_width, f32::from(room.height) * cell_height);
    let scale = (room_width / width).min(room_height / height) * picture.zoom as f32;
    let window = |whole: f32, room: f32, centre: f32| {
        let length = (room / scale).round().clamp(1.0, whole);
        ((centre * whole - length / 2.0).clamp(0.0, whole - length) as u32, length)
    };
    let ((x, across), (y, down)) =
        (window(width, room_width, picture.centre.0), window(height, room_height, picture.centre.1));
    let cells = |pixels: f32, cell: f32, most: u16| ((pixels * scale / cell).round() as u16).min(most).max(1);
    let size = Size::new(cells(across, cell_width, room.width), cells(down, cell_height, room.height));
    let (columns, rows) = (u32::from(size.width), u32::from(size.height));
    let (to_width, to_height) = match display.graphics {
        Graphics::Blocks | Graphics::Auto => (columns, rows * 2),
        // Sixels come in bands of six rows, and a band too many would spill into the next row of cells.
        Graphics::Sixel => (columns * u32::from(display.cell.0), (rows * u32::from(display.cell.1) / 6 * 6).max(1)),
        _ => (columns * u32::from(display.cell.0), rows * u32::from(display.cell.1)),
    };
    // Close up, a pixel stays a square: it is the thing being judged.
    let filter = if to_width as f32 >= across * 3.0 { FilterType::Nearest } else { FilterType::Triangle };
    (image.crop_imm(x, y, across as u32, down as u32).resize_exact(to_width, to_height, filter), size)
}
