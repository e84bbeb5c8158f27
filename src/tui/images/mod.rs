//! Images in the frame. The console asks for pictures, a thread of its own paints them, and they are drawn when ready.

mod gallery;
mod painter;
mod probe;
mod viewer;

use std::path::PathBuf;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::error::Result;
pub use gallery::Gallery;
use painter::Painter;
use probe::Display;
pub use probe::Probe;
pub use viewer::{Side, Viewer};

/// How images are drawn.
#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Graphics {
    /// Ask the terminal
    #[default]
    Auto,
    Kitty,
    Sixel,
    Iterm2,
    /// Coloured half-blocks, which any terminal can draw
    Blocks,
}

/// A part of an image, to be fitted into a part of the screen.
#[derive(Debug, Clone, PartialEq)]
pub struct Picture {
    pub path: PathBuf,
    pub area: Rect,
    pub zoom: u32,
    /// From 0 to 1.
    pub centre: (f32, f32),
}

pub struct Painting {
    pub cells: Buffer,
    /// Whether it was made smaller to spare the link.
    pub is_reduced: bool,
}

pub type Painted = Result<Painting>;
