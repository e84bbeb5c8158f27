//! The images of a hardware gate: pairing them with their references, and keeping copies to look at.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use image::DynamicImage;
use rustix::fs::OFlags;
use walkdir::WalkDir;

use super::{ALL_BLACK, Picture, Verdict, is_image, write_png};
use crate::engine::{Hardware, Render};
use crate::error::Result;
use crate::{files, text};

const MAX_IMAGES: usize = 500;
/// Files and folders of any kind.
const MAX_ENTRIES: usize = 100_000;
const MAX_COPY_SIDE: u32 = 2048;

/// One `Render` for each name in either folder, in order of name. Whatever the folders hold gives at worst a fault;
/// an error means that `out` could not be written.
pub fn judge(artifacts: &Path, references: &Path, out: &Path, hardware: &Hardware) -> Result<Vec<Render>> {
    let (candidates, wanted) = match (images(artifacts, false), images(references, true)) {
        (Ok(candidates), Ok(wanted)) => (candidates, wanted),
        (Err(fault), _) => return Ok(vec![bare("$TAKIM_ARTIFACTS".into(), Some(fault))]),
        (_, Err(fault)) => return Ok(vec![bare("references".into(), Some(fault))]),
    };
    files::private_folder(out)?;
    let judge_one = |(index, name): (usize, &PathBuf)| {
        let read = |folder: &Path, names: &BTreeSet<PathBuf>| {
            let read = names.contains(name).then(|| Picture::read(&folder.join(name), OFlags::NOFOLLOW));
            read.map(|read| read.map_err(|cause| text::one_line(&cause.to_string(), 100)))
        };
        let (reference, candidate) = rayon::join(|| read(references, &wanted), || read(artifacts, &candidates));
        render(name, reference, candidate, &out.join(format!("{index:03}-{}", file_stem(name))), hardware)
    };
    candidates.union(&wanted).enumerate().map(judge_one).collect()
}

/// `None` where there is no such file.
type Read = Option<std::result::Result<Picture, String>>;

fn render(name: &Path, reference: Read, candidate: Read, copies: &Path, hardware: &Hardware) -> Result<Render> {
    let mut faults = Vec::new();
    if candidate.is_none() {
        faults.push("not rendered".to_owned());
    }
    let candidate = candidate.and_then(|read| read.map_err(|cause| faults.push(format!("unreadable: {cause}"))).ok());
    let reference = reference.and_then(|read| read.map_err(|cause| faults.push(format!("reference: {cause}"))).ok());

    let own = hardware.image_thresholds.get(&*name.with_extension("").to_string_lossy());
    let thresholds = own.unwrap_or(&hardware.thresholds);
    let verdict = candidate.as_ref().map(|candidate| Verdict::new(reference.as_ref(), candidate, thresholds, true));
    let verdict = verdict.unwrap_or_default();
    if verdict.all_black {
        faults.push(ALL_BLACK.to_owned());
    }
    faults.extend(verdict.faults);

    let keep = |kind: &str, image: DynamicImage| {
        let path = copies.with_extension(format!("{kind}.png"));
        write_png(&path, &image).map(|()| path)
    };
    let copy = |kind, picture: &Option<Picture>| picture.as_ref().map(|it| keep(kind, small_copy(it))).transpose();
    let (candidate_copy, reference_copy) =
        rayon::join(|| copy("candidate", &candidate), || copy("reference", &reference));
    let heat = verdict.heat.zip(candidate.as_ref().map(copy_size));
    Ok(Render {
        candidate: candidate_copy?,
        reference: reference_copy?,
        difference: heat.map(|(heat, (width, height))| keep("difference", heat.shrunk(width, height))).transpose()?,
        numbers: verdict.numbers,
        ..bare(name.to_string_lossy().into_owned(), (!faults.is_empty()).then(|| faults.join("; ")))
    })
}

fn bare(name: String, fault: Option<String>) -> Render {
    Render { name, candidate: None, reference: None, difference: None, numbers: None, fault }
}

fn copy_size(picture: &Picture) -> (u32, u32) {
    let (width, height) = picture.size();
    let shrink = |side: u32| (side * MAX_COPY_SIDE / width.max(height).max(MAX_COPY_SIDE)).max(1);
    (shrink(width), shrink(height))
}

fn small_copy(picture: &Picture) -> DynamicImage {
    let (image, (width, height)) = (picture.for_screen(), copy_size(picture));
    if (width, height) == picture.size() { image } else { image.thumbnail_exact(width, height) }
}

/// The job chose the name, and the copy's path goes on command lines: only plain characters carry over.
fn file_stem(name: &Path) -> String {
    let stem = name.file_stem().unwrap_or_default().to_string_lossy();
    stem.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
}

/// The relative paths of everything under `root` that is named like an image. No link is followed.
fn images(root: &Path, are_references: bool) -> std::result::Result<BTreeSet<PathBuf>, String> {
    let mut found = BTreeSet::new();
    // A trailing slash would make the kernel follow a link.
    match root.components().as_path().symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(found),
        Ok(about) if about.is_symlink() => return Err("a link, not a folder".into()),
        Ok(about) if !about.is_dir() => return Err("not a folder".into()),
        _ => {}
    }
    for (count, entry) in WalkDir::new(root).min_depth(1).into_iter().enumerate() {
        let entry = entry.map_err(|cause| text::one_line(&cause.to_string(), 200))?;
        // Passing over a linked folder of references would leave its images unchecked, so it fails as they would.
        let hides_references = are_references && entry.path_is_symlink() && entry.path().is_dir();
        if hides_references || (!entry.file_type().is_dir() && is_image(&entry.file_name().to_string_lossy())) {
            found.extend(entry.path().strip_prefix(root).map(Path::to_owned));
        }
        if found.len() > MAX_IMAGES || count >= MAX_ENTRIES {
            return Err(format!("past the limit of {MAX_IMAGES} images or {MAX_ENTRIES} files"));
        }
    }
    Ok(found)
}
