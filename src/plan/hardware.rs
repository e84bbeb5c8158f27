//! The `[hardware]` table of `takim.toml`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::paths;
use super::source::Source;
use super::values::{Filled, Time, UpTo};
use crate::engine::{Hardware, Scope, Thresholds};
use crate::error::{Error, Result};
use crate::files;
use crate::visual::is_image;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "the table [hardware]")]
pub struct HardwareTable {
    build: Option<Filled>,
    command: Filled,
    paths: Option<Spanned<Vec<Spanned<String>>>>,
    references: Option<Spanned<String>>,
    ssim: Option<UpTo<1>>,
    delta_e: Option<UpTo<100>>,
    gain: Option<UpTo<100>>,
    look: Option<bool>,
    limit: Option<Time>,
    #[serde(default)]
    images: BTreeMap<String, ImageTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [hardware.images.sky]")]
struct ImageTable {
    ssim: Option<UpTo<1>>,
    delta_e: Option<UpTo<100>>,
    gain: Option<UpTo<100>>,
}

impl ImageTable {
    fn over(&self, rest: Thresholds) -> Thresholds {
        Thresholds {
            ssim: self.ssim.map_or(rest.ssim, |ssim| ssim.0),
            delta_e: self.delta_e.map(|delta_e| delta_e.0).or(rest.delta_e),
            gain: self.gain.map_or(rest.gain, |gain| gain.0),
        }
    }
}

impl HardwareTable {
    pub fn check(self, source: &Source) -> Result<Hardware> {
        if let Some(paths) = self.paths.as_ref().filter(|paths| paths.get_ref().is_empty()) {
            return Err(source
                .error(paths.span().start, "`paths` is empty, so the hardware gate would never run")
                .hint("Leave `paths` out to run it for every change that is not documentation."));
        }
        let references = self
            .references
            .map(|folder| paths::in_repository(folder.get_ref()).map_err(|error| source.locate(&folder, error)));
        let thresholds =
            ImageTable { ssim: self.ssim, delta_e: self.delta_e, gain: self.gain }.over(Thresholds::default());
        Ok(Hardware {
            build: self.build.map(|command| command.0),
            command: self.command.0,
            paths: self.paths.map(|typed| paths::scope(typed.get_ref(), source)).transpose()?.map(at_any_depth),
            references: references.transpose()?,
            thresholds,
            image_thresholds: self
                .images
                .iter()
                .map(|(name, own)| (without_extension(name).to_owned(), own.over(thresholds)))
                .collect(),
            look: self.look.unwrap_or(true),
            limit: self.limit.map_or(Duration::from_mins(90), |time| time.0),
        })
    }
}

/// Whoever writes `*.cu` means every such file, and a hardware gate that is passed over says nothing.
fn at_any_depth(paths: Scope) -> Scope {
    let is_bare = |pattern: &str| pattern.contains(['*', '?']) && !pattern.contains('/') && pattern != "**";
    let deep = paths.patterns().iter().map(|it| if is_bare(it) { format!("**/{it}") } else { it.clone() });
    Vec::from_iter(deep).try_into().unwrap_or(paths)
}

/// Where the settings name nothing among the base's files, so that less is compared or tested than the owner thinks.
pub fn doubts(hardware: &Hardware, in_base: &[String], checkout: &Path) -> Result<Vec<String>> {
    let patterns = hardware.paths.iter().flat_map(Scope::patterns);
    let is_idle = |pattern: &&String| {
        Scope::try_from(vec![pattern.to_string()]).is_ok_and(|alone| !in_base.iter().any(|file| alone.contains(file)))
    };
    let idle = |pattern| format!("`{pattern}` in [hardware] `paths` matches no file yet. Check its spelling.");
    let mut doubts = Vec::from_iter(patterns.filter(is_idle).map(idle));

    let images = || in_base.iter().filter(|file| is_image(file));
    let Some(folder) = hardware.references.as_ref().filter(|_| !images().any(|file| hardware.is_reference(file)))
    else {
        return Ok(doubts);
    };
    let empty = format!("[hardware] `references` names {folder}, where the base has no image");
    let is_like = |other: &&str| {
        strsim::damerau_levenshtein(&other.to_lowercase(), &folder.to_lowercase()) <= 2
            && !checkout.join(folder).is_dir()
    };
    if let Some(meant) = images().flat_map(|file| file.match_indices('/').map(|(end, _)| &file[..end])).find(is_like) {
        return Err(Error::input(empty).hint(format!("Did you mean {meant}? If not, create the folder.")));
    } else if files::walk(&checkout.join(folder)).iter().any(|file| is_image(&file.to_string_lossy())) {
        return Err(Error::input(empty).hint("Commit the images that you have there: references are read from git."));
    }
    doubts.push(format!("{empty}, so no render will be compared."));
    Ok(doubts)
}

fn without_extension(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((stem, extension)) if image::ImageFormat::from_extension(extension).is_some() => stem,
        _ => name,
    }
}
