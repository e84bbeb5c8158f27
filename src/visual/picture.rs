//! Decoding an image file within limits, and its 8-bit form for screens.

use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, Rgba, RgbaImage};
use rustix::fs::OFlags;

use super::row::encode_srgb;
use crate::error::{Context, Error, Result};
use crate::{files, text};

/// Room for 8K (7680×4320).
const MAX_PIXELS: u64 = 40_000_000;
const MAX_SIDE: u64 = 32_768;
const MAX_BYTES: u64 = 1 << 30;

/// Why a file is no image, in words that follow its name.
pub(super) type Unreadable = Box<dyn std::error::Error + Send + Sync>;

/// An image with its samples as the file stores them.
pub struct Picture(pub(super) DynamicImage);

/// Whether the name ends as that of a PNG, JPEG, OpenEXR or Radiance file does.
pub fn is_image(path: &str) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    ["png", "jpg", "jpeg", "exr", "hdr"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

pub fn open_for_screen(path: &Path) -> Result<DynamicImage> {
    Ok(Picture::open(path)?.for_screen())
}

/// Writes in place, since a user may name a pipe or a device.
pub fn write_png(path: &Path, image: &DynamicImage) -> Result<()> {
    image.save_with_format(path, ImageFormat::Png).cannot(format_args!("write {}", path.display()))
}

impl Picture {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path, OFlags::empty()).map_err(|cause| {
            Error::input(format!("cannot read {}: {}", path.display(), text::one_line(&cause.to_string(), 200)))
        })
    }

    pub(super) fn read(path: &Path, flags: OFlags) -> std::result::Result<Self, Unreadable> {
        let file = files::open_regular(path, flags)?;
        if file.metadata()?.len() > MAX_BYTES {
            return Err("larger than the limit of 1 GiB".into());
        }
        // A decoder that trips over a damaged file must not take the supervisor with it.
        let decoded = std::panic::catch_unwind(|| decode(BufReader::with_capacity(1 << 16, &file)));
        decoded.unwrap_or_else(|_| Err("damaged".into())).map(Self)
    }

    pub fn size(&self) -> (u32, u32) {
        (self.0.width(), self.0.height())
    }

    /// The samples of an OpenEXR or Radiance file, which are linear light. Other files hold sRGB.
    pub(super) fn linear(&self) -> Option<&[f32]> {
        self.0.as_flat_samples_f32().map(|flat| flat.samples)
    }

    pub(super) fn channels(&self) -> usize {
        self.0.color().channel_count().into()
    }

    /// How many pixels hold NaN or infinity.
    pub(super) fn broken_pixels(&self) -> usize {
        let pixels = self.linear().unwrap_or_default().chunks_exact(self.channels());
        pixels.filter(|pixel| !pixel.iter().all(|sample| sample.is_finite())).count()
    }

    /// Whether no pixel has any colour, whatever its alpha.
    pub(super) fn is_black(&self) -> bool {
        let colours = if self.0.color().has_color() { 3 } else { 1 };
        if let Some(samples) = self.linear() {
            return samples.chunks_exact(self.channels()).all(|pixel| pixel[..colours].iter().all(|&v| v <= 0.0));
        }
        let bytes = usize::from(self.0.color().bytes_per_pixel());
        let colour_bytes = bytes / self.channels() * colours;
        self.0.as_bytes().chunks_exact(bytes).all(|pixel| pixel[..colour_bytes].iter().all(|&byte| byte == 0))
    }

    /// 8-bit RGB, with alpha if the file has it.
    pub fn for_screen(&self) -> DynamicImage {
        let mapped = self.linear().map(|samples| {
            let ((width, height), channels) = (self.size(), self.channels());
            DynamicImage::from(RgbaImage::from_fn(width, height, |x, y| {
                tone_map(&samples[(y * width + x) as usize * channels..][..channels])
            }))
        });
        let image = mapped.as_ref().unwrap_or(&self.0);
        if self.0.has_alpha() { image.to_rgba8().into() } else { image.to_rgb8().into() }
    }
}

/// Rolls highlights off instead of clipping them, and marks NaN and infinity in magenta.
fn tone_map(pixel: &[f32]) -> Rgba<u8> {
    if !pixel.iter().all(|sample| sample.is_finite()) {
        return Rgba([255, 0, 255, 255]);
    }
    let byte = |value: f32| (value * 255.0).round() as u8;
    let roll_off = |light: f32| if light > 0.8 { 1.0 - 0.04 / (light - 0.6) } else { light };
    let [r, g, b] = [0, 1, 2].map(|channel| byte(encode_srgb(roll_off(pixel[channel]))));
    Rgba([r, g, b, pixel.get(3).map_or(255, |&alpha| byte(alpha))])
}

fn decode(mut file: impl BufRead + Seek) -> std::result::Result<DynamicImage, Unreadable> {
    let start = file.fill_buf()?;
    if start.starts_with(b"version https://git-lfs") {
        return Err("a Git LFS pointer; `git lfs pull` fetches the image".into());
    }
    let format = image::guess_format(start).ok().filter(ImageFormat::reading_enabled);
    let format = format.ok_or("not a PNG, JPEG, OpenEXR or Radiance image")?;
    if format == ImageFormat::OpenExr {
        // `image` reports the display window, but the decoder allocates for the data window.
        for layer in exr::meta::MetaData::read_from_buffered(&mut file, false)?.headers {
            within_limits(layer.layer_size.width() as u64, layer.layer_size.height() as u64)?;
        }
        file.rewind()?;
    }
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_BYTES);
    let mut reader = ImageReader::with_format(file, format);
    reader.limits(limits);
    let decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    within_limits(width.into(), height.into())?;
    Ok(DynamicImage::from_decoder(decoder)?)
}

fn within_limits(width: u64, height: u64) -> std::result::Result<(), Unreadable> {
    if width == 0 || height == 0 {
        return Err("it has no pixels".into());
    }
    if width.max(height) > MAX_SIDE || width * height > MAX_PIXELS {
        let millions = MAX_PIXELS / 1_000_000;
        return Err(
            format!("{width}×{height} is past the limit of {millions} million pixels, {MAX_SIDE} a side").into()
        );
    }
    Ok(())
}
