//! `takim brief-check`.

use std::path::Path;
use std::process::ExitCode;

use super::{Output, output};
use crate::error::Result;
use crate::plan::brief::{Brief, Field};

pub fn run(file: &Path, out: Output) -> Result<ExitCode> {
    let brief = Brief::read(file)?;
    let fault = brief.check(file).err();
    let missing = Vec::from_iter(brief.missing().into_iter().map(Field::name));
    let fields = serde_json::Map::from_iter(Field::ALL.map(|field| (field.name().into(), brief.field(field).into())));
    let report = serde_json::json!({"ok": fault.is_none(), "missing": missing, "fields": fields});
    if out.json || fault.is_none() {
        out.report(&report, || format!("{} has all seven fields.", file.display()));
    }
    Ok(fault.map_or(ExitCode::SUCCESS, |error| output::complain(&error)))
}
